//! The state of one evaluation, and the ways in which it can end early.

use super::heap::{Heap, Word};
use crate::limits::{Budget, GaveUp};
use crate::source::Span;
use std::ops::Range;
use std::sync::Arc;

/// The language's own limits on one branch: past them, it "does not end".
pub const MAX_ITERATIONS: u32 = 1_000_000;
pub const MAX_CALL_DEPTH: u32 = 10_000;
pub const MAX_CHOICES: usize = 1_000;

/// The explorer's limits: past them, nothing is decided.
pub const MAX_BRANCHES: u64 = 1_000_000;
pub const MAX_ELEMENTS: usize = 10_000_000;
const MAX_HEAP_WORDS: usize = 1 << 26;

/// One that is larger must fit in the budget before it is built: on the heap, and on the stack on its way there.
const LARGE_COLLECTION: u128 = 1 << 14;
const BYTES_PER_ELEMENT: u64 = 16;

const TICKS_PER_POLL: u32 = 1 << 12;

/// The four checks that every model gets.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize)]
pub enum Builtin {
    Assertion,
    Unhandled,
    Runtime,
    Deadlock,
}

impl Builtin {
    pub const ALL: [Builtin; 4] = [Builtin::Assertion, Builtin::Unhandled, Builtin::Runtime, Builtin::Deadlock];

    pub fn name(self) -> &'static str {
        ["assertion", "unhandled", "runtime", "deadlock"][self as usize]
    }
}

/// The model did something wrong.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Failure {
    pub check: Builtin,
    pub cause: Cause,
    pub span: Span,
    pub message: String,
}

/// Whether `prove`, whose integers and steps have no limits, would see a failure too.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    /// It would: the failure is the model's.
    Model,
    /// A result does not fit in 64 bits.
    Overflow,
    /// A branch passed the limit on iterations, calls or choices. It may or may not have ended later.
    Endless,
}

#[derive(Clone, Debug, Default)]
pub enum Exit {
    Return,
    /// `stop`.
    Halt,
    /// `assume false`, or `any` of nothing.
    #[default]
    Blocked,
    /// A `spawn` past the limit.
    Cut(Span),
    Failed(Failure),
    GaveUp(GaveUp),
}

/// An early end. Its reason is in [`Machine::exit`], so that an [`Eval`] fits in two registers.
pub struct Unwind;

pub type Eval<T = Word> = Result<T, Unwind>;

/// An instance, as its actor and its index.
pub type Address = (u32, u32);

/// The global state, as far as a property reads it.
#[derive(Default)]
pub struct Snapshot {
    /// For each actor and index, where that instance's fields are on the stack.
    pub bases: Vec<Vec<usize>>,
    /// Receiver, sender and message, sorted by receiver.
    pub mail: Vec<(Address, Address, Word)>,
    /// How many instances each spawned actor has so far. Empty in a law, which covers them all.
    pub census: Vec<u32>,
}

/// The base of an instance that does not exist.
pub const ABSENT: usize = usize::MAX / 2;

/// What a step does besides changing its own fields. The ranges are into `bytes`.
#[derive(Default)]
pub struct Effects {
    pub bytes: Vec<u8>,
    /// Sender, receiver and message.
    pub sends: Vec<(Address, Address, Range<usize>)>,
    pub emits: Vec<(Address, Range<usize>)>,
    /// The arguments of each new instance and, once it is set up, its state.
    pub spawns: Vec<(Address, Range<usize>)>,
    pub became: bool,
    /// The sites of the arms that have run.
    pub arms: Vec<u32>,
}

impl Effects {
    #[inline]
    pub fn clear(&mut self) {
        self.bytes.clear();
        self.sends.clear();
        self.emits.clear();
        self.spawns.clear();
        self.arms.clear();
        self.became = false;
    }
}

#[derive(Default)]
pub struct Machine {
    pub heap: Heap,
    /// Instances' fields, frames, and the parts of values being built.
    pub stack: Vec<Word>,
    /// Where the current frame, `self`'s fields, and their values for `old` are on the stack.
    pub frame: usize,
    pub base: usize,
    pub old_base: usize,
    pub this: Address,
    pub exit: Exit,
    pub result: Word,
    /// The state now, and before the step. `era` says which is being read.
    pub snapshots: [Snapshot; 2],
    pub era: usize,
    pub effects: Effects,
    /// The arms that are noted when they run.
    pub sites: crate::model::Sites,
    pub functions: Vec<Option<Arc<super::call::Callee>>>,
    /// The `decreases` value of each call in progress, with its function.
    pub measures: Vec<(usize, Vec<Word>)>,
    pub depth: u32,
    pub iterations: u32,
    /// The choices of this branch so far: which element, of how many. A step is run once for each branch.
    trail: Vec<(u64, u64)>,
    chosen: usize,
    /// Below this, the heap holds constants.
    pub floor: usize,
    ticks: u32,
    /// How many more polls may pass, where there is no stop flag to end a long evaluation.
    pub polls_left: Option<u32>,
    pub budget: Budget,
}

impl Machine {
    pub fn new(budget: Budget) -> Self {
        Machine { budget, base: ABSENT, ..Machine::default() }
    }

    /// Forgets all but the constants.
    #[inline]
    pub fn reset(&mut self) {
        self.heap.words.truncate(self.floor);
        self.stack.clear();
        self.base = ABSENT;
    }

    #[inline]
    pub fn local(&mut self, slot: usize) -> &mut Word {
        &mut self.stack[self.frame + slot]
    }

    #[inline]
    pub fn push_frame(&mut self, slots: usize) {
        self.frame = self.stack.len();
        self.stack.resize(self.frame + slots, 0);
    }

    #[inline]
    pub fn unwind<T>(&mut self, exit: Exit) -> Eval<T> {
        self.exit = exit;
        Err(Unwind)
    }

    #[cold]
    pub fn fail<T>(&mut self, check: Builtin, span: Span, message: impl Into<String>) -> Eval<T> {
        self.unwind(Exit::Failed(Failure { check, cause: Cause::Model, span, message: message.into() }))
    }

    #[cold]
    pub fn overflow<T>(&mut self, span: Span) -> Eval<T> {
        let message = "overflow: the result does not fit in 64 bits".into();
        self.unwind(Exit::Failed(Failure { check: Builtin::Runtime, cause: Cause::Overflow, span, message }))
    }

    /// The branch has used up its `limit` of `what`.
    #[cold]
    pub fn endless<T>(&mut self, span: Span, limit: u32, what: &str) -> Eval<T> {
        let message = format!("the step does not end: more than {limit} {what}");
        self.unwind(Exit::Failed(Failure { check: Builtin::Runtime, cause: Cause::Endless, span, message }))
    }

    #[cold]
    pub fn fault<T>(&mut self, span: Span, message: impl Into<String>) -> Eval<T> {
        self.fail(Builtin::Runtime, span, message)
    }

    #[cold]
    pub fn too_large<T>(&mut self, span: Span, message: String) -> Eval<T> {
        self.unwind(Exit::GaveUp(GaveUp::TooLarge(Some(span), message)))
    }

    /// Makes sure that a collection of `size` elements may be built.
    #[inline]
    pub fn reserve(&mut self, span: Span, size: u128) -> Eval<()> {
        if size > MAX_ELEMENTS as u128 || self.heap.words.len() > MAX_HEAP_WORDS {
            return self.too_large(span, format!("this needs a collection of more than {MAX_ELEMENTS} elements"));
        }
        if size > LARGE_COLLECTION
            && let Err(gave_up) =
                self.budget.check().and_then(|()| self.budget.reserve(BYTES_PER_ELEMENT * size as u64))
        {
            return self.unwind(Exit::GaveUp(gave_up));
        }
        Ok(())
    }

    /// Called on every turn of a loop and every call, so that a long evaluation can be stopped.
    #[inline]
    pub fn tick(&mut self, span: Span) -> Eval<()> {
        self.ticks = self.ticks.wrapping_add(1);
        if self.ticks.is_multiple_of(TICKS_PER_POLL) { self.poll(span) } else { Ok(()) }
    }

    #[cold]
    fn poll(&mut self, span: Span) -> Eval<()> {
        if self.budget.is_spent() {
            return self.unwind(Exit::GaveUp(GaveUp::Stopped));
        }
        if self.polls_left == Some(0) {
            return self.too_large(span, "this takes too long to work out".into());
        }
        self.polls_left = self.polls_left.map(|left| left - 1);
        self.reserve(span, 0)
    }

    /// Which of `count` elements this branch takes.
    pub fn choose(&mut self, span: Span, count: u128) -> Eval<u64> {
        if count == 0 {
            return self.unwind(Exit::Blocked);
        }
        if count > u128::from(MAX_BRANCHES) {
            return self.too_large(span, format!("this chooses among {count} values; the limit is {MAX_BRANCHES}"));
        }
        if self.chosen == MAX_CHOICES {
            return self.endless(span, MAX_CHOICES as u32, "choices");
        }
        if self.chosen == self.trail.len() {
            self.trail.push((0, count as u64));
        }
        self.chosen += 1;
        Ok(self.trail[self.chosen - 1].0)
    }

    /// Moves on to the next branch, if there is one.
    #[inline]
    pub fn next_branch(&mut self) -> bool {
        self.chosen = 0;
        while let Some((taken, count)) = self.trail.pop() {
            if taken + 1 < count {
                self.trail.push((taken + 1, count));
                return true;
            }
        }
        false
    }

    pub fn abandon_branches(&mut self) {
        self.trail.clear();
        self.chosen = 0;
    }
}
