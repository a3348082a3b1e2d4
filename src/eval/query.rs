//! Evaluates formulas: constants, and properties of a global state.

use super::compile::{Code, Compiler};
use super::heap::{Heap, Word};
use super::machine::{ABSENT, Address, Eval, Exit, Failure, Machine, Unwind};
use super::spec::Spec;
use crate::limits::{Budget, GaveUp};
use crate::model::{Expr, ExprKind, Formula, Function, Model, Type, Value};
use rustc_hash::FxHashMap;
use std::cmp::Ordering;

/// About twenty million turns of a loop.
const CONSTANT_POLLS: u32 = 5_000;

/// A value, or the fault that the model made, or the reason to give up.
pub type Answer<T> = Result<Result<T, Failure>, GaveUp>;

pub(super) fn answer<T>(m: &mut Machine, run: Eval<T>) -> Answer<T> {
    match run.map_err(|Unwind| std::mem::take(&mut m.exit)) {
        Ok(value) => Ok(Ok(value)),
        Err(Exit::Failed(failure)) => Ok(Err(failure)),
        Err(Exit::GaveUp(gave_up)) => Err(gave_up),
        Err(_) => unreachable!("the type checker keeps choices and effects out of formulas"),
    }
}

/// The value of a formula that reads no state.
pub fn constant(functions: &[Function], formula: &Formula) -> Answer<Value> {
    if let Some(value) = formula.expr.value() {
        return Ok(Ok(value.clone()));
    }
    let mut m = Machine::new(Default::default());
    m.polls_left = Some(CONSTANT_POLLS);
    let code = Compiler::run(&mut m, functions, |compiler| compiler.expr(&formula.expr));
    m.push_frame(formula.frame.len());
    let run = code.run(&mut m).map(|value| m.heap.value(&formula.expr.ty, value));
    answer(&mut m, run)
}

/// A compiled formula. It works only with the evaluator that made it.
pub struct Query {
    code: Code,
    slots: usize,
    ty: Type,
    /// For `refines`: its spec. The code then gives a tuple of the mapped states, which has the type `ty`.
    spec: Option<usize>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Era {
    Now,
    /// What `old` reads.
    Before,
}

/// Evaluates formulas on the parts of a state that have been loaded into it.
pub struct Evaluator<'m> {
    pub(super) model: &'m Model,
    pub(super) machine: Machine,
    loaded: Vec<(Era, usize)>,
    mail_sorted: bool,
    /// Those of the model's specs that have been needed.
    specs: FxHashMap<usize, Spec<'m>>,
}

impl<'m> Evaluator<'m> {
    pub fn new(model: &'m Model, budget: Budget) -> Self {
        let mut machine = Machine::new(budget);
        for snapshot in &mut machine.snapshots {
            snapshot.bases = model.actors.iter().map(|actor| vec![ABSENT; actor.sort.count()]).collect();
        }
        Evaluator { model, machine, loaded: Vec::new(), mail_sorted: true, specs: FxHashMap::default() }
    }

    /// Forgets what was loaded.
    pub fn compile(&mut self, formula: &Formula) -> Query {
        self.clear();
        let code = Compiler::run(&mut self.machine, &self.model.functions, |compiler| compiler.expr(&formula.expr));
        let Expr { kind, args, ty, .. } = &formula.expr;
        let (spec, ty) = match *kind {
            ExprKind::Refines(spec) => (Some(spec), Type::tuple(args.iter().map(|state| state.ty.clone()))),
            _ => (None, ty.clone()),
        };
        Query { code, slots: formula.frame.len(), ty, spec }
    }

    pub fn clear(&mut self) {
        self.machine.reset();
        while let Some((era, instance)) = self.loaded.pop() {
            *self.base(era, instance) = ABSENT;
        }
        for snapshot in &mut self.machine.snapshots {
            snapshot.mail.clear();
            snapshot.census.clear();
        }
    }

    fn base(&mut self, era: Era, instance: usize) -> &mut usize {
        &mut self.machine.snapshots[era as usize].bases[self.model.instances[instance]][self.model.index_of(instance)]
    }

    /// Loads an instance. `field` gives the value of each of its fields in turn.
    #[inline]
    pub fn load_instance(&mut self, era: Era, instance: usize, mut field: impl FnMut(&mut Heap, usize, &Type) -> Word) {
        *self.base(era, instance) = self.machine.stack.len();
        self.loaded.push((era, instance));
        for (at, declared) in self.model.actor_of(instance).fields.iter().enumerate() {
            self.machine.stack.push(field(&mut self.machine.heap, at, &declared.ty));
        }
    }

    /// Loads a message in flight, behind those already loaded for its queue.
    pub fn load_message(&mut self, era: Era, sender: usize, receiver: usize, mut bytes: &[u8]) {
        let address = |instance| (self.model.instances[instance] as u32, self.model.index_of(instance) as u32);
        let message = self.machine.heap.read(&self.model.message, &mut bytes);
        self.machine.snapshots[era as usize].mail.push((address(receiver), address(sender), message));
        self.mail_sorted = false;
    }

    pub fn load_census(&mut self, era: Era, census: &[u32]) {
        census.clone_into(&mut self.machine.snapshots[era as usize].census);
    }

    /// Starts a frame, with each inbox in the order in which it is walked.
    pub(super) fn begin(&mut self, slots: usize) {
        let m = &mut self.machine;
        let model = self.model;
        if !std::mem::replace(&mut self.mail_sorted, true) {
            for snapshot in &mut m.snapshots {
                snapshot.mail.sort_by(|a, b| {
                    let link = |(receiver, sender, _): &(Address, Address, Word)| {
                        model.network.link(sender.0 as usize, receiver.0 as usize)
                    };
                    let queue = |mail: &(Address, Address, Word)| (mail.0, (!link(mail).is_shared()).then_some(mail.1));
                    let within = || {
                        if link(a).keeps_order() { Ordering::Equal } else { m.heap.compare(&model.message, a.2, b.2) }
                    };
                    queue(a).cmp(&queue(b)).then_with(within)
                });
            }
        }
        m.push_frame(slots);
        m.iterations = 0;
    }

    fn evaluate<T>(
        &mut self,
        query: &Query,
        given: &[(usize, Word)],
        read: impl FnOnce(&Heap, Word) -> T,
    ) -> Answer<T> {
        self.begin(query.slots);
        let m = &mut self.machine;
        let frame = m.frame;
        let heap = m.heap.words.len();
        given.iter().for_each(|&(slot, value)| *m.local(slot) = value);
        let run = query.code.run(m).map(|value| read(&m.heap, value));
        m.stack.truncate(frame);
        m.heap.words.truncate(heap);
        answer(m, run)
    }

    pub fn holds(&mut self, query: &Query) -> Answer<bool> {
        if query.spec.is_none() {
            return self.evaluate(query, &[], |_, value| value != 0);
        }
        self.ask_spec(query, Spec::allows)
    }

    /// For a `refines` formula: puts a question about the mapped state now, and the one before if there is one.
    pub fn ask_spec<T>(
        &mut self,
        query: &Query,
        ask: impl FnOnce(&mut Spec<'m>, &Value, Option<&Value>) -> Result<T, GaveUp>,
    ) -> Answer<T> {
        let states = match self.evaluate(query, &[], |heap, value| heap.value(&query.ty, value))? {
            Ok(states) => states,
            Err(failure) => return Ok(Err(failure)),
        };
        let id = query.spec.unwrap_or_default();
        let spec = self.specs.entry(id).or_insert_with(|| Spec::new(&self.model.specs[id], &self.machine.budget));
        ask(spec, &states.items()[0], states.items().get(1)).map(Ok)
    }

    /// Whether a condition holds, with `self` bound to an instance.
    pub(super) fn holds_of(&mut self, query: &Query, this: usize) -> Answer<bool> {
        self.enter(this);
        self.holds(query)
    }

    fn enter(&mut self, this: usize) {
        self.machine.this = (self.model.instances[this] as u32, self.model.index_of(this) as u32);
        self.machine.base = *self.base(Era::Now, this);
    }

    /// Appends the value to `bytes`, with scalars `given` for some variables, and `self` bound to an instance.
    pub fn write(&mut self, query: &Query, given: &[(usize, Word)], this: usize, bytes: &mut Vec<u8>) -> Answer<()> {
        self.enter(this);
        self.evaluate(query, given, |heap, value| heap.write(&query.ty, value, bytes))
    }
}
