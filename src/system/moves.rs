//! The steps from one packed state.

use super::{FailureId, Layout, LetterId, Miss, StepId, System};
use crate::eval::Builtin;
use crate::semantics::StepKind;

/// One step from a global state.
#[derive(Clone, Copy, Debug)]
pub struct Move {
    pub kind: StepKind,
    /// Who takes it. A drop belongs to the receiver.
    pub instance: u32,
    pub step: Option<StepId>,
    /// The letter that is delivered or dropped.
    pub letter: Option<LetterId>,
    pub is_fair: bool,
    /// Whether it changes more than monitors. A failing step counts as a change.
    pub changes: bool,
    /// Whether it changes nothing at all.
    pub is_loop: bool,
    /// Whether time waits for it: a timeout, or the delivery of an overdue message.
    pub is_urgent: bool,
    /// It fails or spawns past the limit, and so leads to no state.
    pub is_dead_end: bool,
    pub fails: Option<Builtin>,
    pub failure: Option<FailureId>,
    /// It touches more than its instance and the ends of its channels.
    pub is_coupled: bool,
    /// It sends to an instance with a lower number.
    pub sends_down: bool,
    /// The bits that differ in the marks of some field that it changes.
    pub seen: u64,
}

impl Move {
    #[inline(always)]
    pub(super) fn new(kind: StepKind, instance: usize, letter: Option<LetterId>) -> Move {
        Move {
            kind,
            instance: instance as u32,
            step: None,
            letter,
            is_fair: kind == StepKind::Deliver,
            changes: true,
            is_loop: false,
            is_urgent: false,
            is_dead_end: false,
            fails: None,
            failure: None,
            is_coupled: false,
            sends_down: false,
            seen: 0,
        }
    }

    #[inline(always)]
    pub fn instance(&self) -> usize {
        self.instance as usize
    }

    /// Whether it keeps its state from being at rest.
    #[inline]
    pub fn stirs(&self) -> bool {
        self.is_fair && self.changes
    }

    /// Whether idle actions wait for it.
    pub fn is_busy(&self) -> bool {
        self.stirs() && !self.kind.is_global()
    }

    /// Whether it keeps its state from being deadlocked.
    #[inline]
    pub fn progresses(&self) -> bool {
        self.changes && self.kind.is_progress()
    }
}

/// Which moves the caller has a use for.
#[derive(Clone, Copy)]
pub struct Wanted {
    pub loops: bool,
    pub drops: bool,
}

impl Wanted {
    pub const ALL: Wanted = Wanted { loops: true, drops: true };
}

/// The moves of one state. They are all there only if no miss was added.
pub struct Moves {
    pub wanted: Wanted,
    pub list: Vec<Move>,
    /// A target for each move, then room for more.
    pub keys: Vec<u64>,
    pub words: usize,
    /// Of the layout that the keys have.
    version: u32,
    /// The branches that capacity holds up.
    pub blocked: Vec<StepId>,
    /// For each move that an assumption has blocked: which assumption, and the instance's step if it has one.
    pub assumed_away: Vec<(usize, Option<StepId>)>,
    /// These two gather over many states.
    pub misses: Vec<Miss>,
    /// Which of `System::paths` have run.
    pub ran: Vec<bool>,
}

impl Moves {
    pub fn new(system: &System, wanted: Wanted) -> Moves {
        let ran = vec![false; system.paths.len()];
        Moves {
            wanted,
            list: Vec::new(),
            keys: Vec::new(),
            words: 1,
            version: 0,
            blocked: Vec::new(),
            assumed_away: Vec::new(),
            misses: Vec::new(),
            ran,
        }
    }

    #[inline]
    pub fn clear(&mut self, layout: &Layout) {
        self.list.clear();
        self.blocked.clear();
        self.assumed_away.clear();
        self.words = layout.words;
        self.version = layout.version;
    }

    #[inline(always)]
    pub fn assert_current(&self, layout: &Layout) {
        debug_assert_eq!(self.version, layout.version, "these moves are from before the tables were filled");
    }

    #[inline(always)]
    pub fn target(&self, at: usize) -> &[u64] {
        &self.keys[at * self.words..][..self.words]
    }

    pub fn retain(&mut self, mut keep: impl FnMut(&Move) -> bool) {
        let mut kept = 0;
        for at in 0..self.list.len() {
            if keep(&self.list[at]) {
                self.list[kept] = self.list[at];
                self.keys.copy_within(at * self.words..(at + 1) * self.words, kept * self.words);
                kept += 1;
            }
        }
        self.list.truncate(kept);
    }

    /// A copy of `key`, which becomes the target of the next move to be pushed.
    #[inline(always)]
    pub(super) fn draft<'k>(keys: &'k mut Vec<u64>, moves: usize, key: &[u64]) -> &'k mut [u64] {
        let at = moves * key.len();
        if keys.len() < at + key.len() {
            keys.resize(2 * (at + key.len()), 0);
        }
        let draft = &mut keys[at..at + key.len()];
        // A call to `memcpy` would cost more than the rest of the move.
        match (&mut *draft, key) {
            ([a], [x]) => *a = *x,
            ([a, b], [x, y]) => (*a, *b) = (*x, *y),
            (draft, _) => draft.copy_from_slice(key),
        }
        draft
    }
}
