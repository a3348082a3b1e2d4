//! From a solver's values back to a state of the model.

use super::{Encoding, Goal, Query};

use crate::model::*;
use crate::smt::exec::Exec;
use crate::smt::step::StepCase;
use crate::smt::term::Term;
use itertools::Itertools;
use rustc_hash::FxHashMap;

/// An actor, and the index of one of its instances.
pub type Address = (usize, usize);

/// A state, as values.
#[derive(Default)]
pub struct Snapshot {
    /// The fields of each instance that exists.
    pub locals: Vec<(Address, Vec<Value>)>,
    /// The sender, the receiver and the message of all that is in flight, in the order of each queue.
    pub mail: Vec<(Address, Address, Value)>,
}

/// What a model of a small query stands for.
pub struct Witness {
    pub before: Snapshot,
    /// Numbers that the solver chose, for `any int` to try.
    pub numbers: Vec<i64>,
    /// The values of a law's outer names, or of a function's parameters.
    pub arguments: Vec<Value>,
}

impl Encoding<'_> {
    /// What the solver's values for a small query stand for.
    pub fn interpret(&self, step: StepCase, goal: Goal, query: &Query, values: &[i128]) -> Option<Witness> {
        let values: Vec<i64> = values
            .iter()
            .map(|&value| value.try_into().ok())
            .collect::<Option<_>>()
            .filter(|values: &Vec<_>| values.len() == query.asked.len())?;
        let known: FxHashMap<Term, i64> = query.asked.iter().copied().zip(values.iter().copied()).collect();
        Some(self.witness(step, goal, &mut |term| known.get(&term).copied().unwrap_or(0)))
    }

    pub(super) fn witness(&self, step: StepCase, goal: Goal, ask: &mut dyn FnMut(Term) -> i64) -> Witness {
        let w = &self.w;
        let t = &self.w.t;
        let model = self.w.model;
        let exec = Exec::new(&self.w, self.before.clone());
        let taken = self.taken.get(&step).and_then(|taken| taken.as_ref().ok());
        let numbers = taken.iter().flat_map(|taken| &taken.choices).map(|&term| ask(term)).collect();
        let arguments = match (step, goal) {
            (StepCase::Call(id), _) => crate::smt::step::parameters(w, id)
                .iter()
                .zip(&model.functions[id].params)
                .map(|(sym, ty)| w.read(sym, ty, ask))
                .collect(),
            (_, Goal::Property(id)) => self
                .arguments
                .get(&model.properties[id].formula.expr.span)
                .into_iter()
                .flatten()
                .map(|(sym, ty)| w.read(sym, ty, ask))
                .collect(),
            _ => Vec::new(),
        };
        let mut before = Snapshot::default();
        if matches!(step, StepCase::Init | StepCase::Stay | StepCase::Laws | StepCase::Call(_)) {
            return Witness { before, numbers, arguments };
        }
        let end = |(actor, index): Address| (actor, t.int(index));
        let of_actor = |actor: &Actor| {
            let id = actor.sort.id;
            (0..w.written_out(&actor.sort).unwrap_or(0)).map(move |index| (id, index))
        };
        // Every term is asked for, whatever the answers are, since the first call only gathers them.
        let instances =
            model.actors.iter().flat_map(of_actor).map(|address| {
                (address, ask(w.is_present(&self.before, &model.sorts[address.0], end(address).1)) != 0)
            });
        let instances = instances.collect_vec();
        for &(address, is_present) in &instances {
            let fields = model.actors[address.0].fields.iter().enumerate();
            let values = fields.map(|(at, field)| w.read(&exec.field(end(address), at), &field.ty, ask)).collect();
            before.locals.extend(is_present.then_some((address, values)));
        }
        for (&(receiver, can_receive), &(sender, can_send)) in instances.iter().cartesian_product(&instances) {
            let Ok(channel) = w.channel(&self.before, end(sender), end(receiver)) else { continue };
            let queue = w.read(&channel, &Type::seq(model.message.clone()), ask);
            let queue = queue.items().iter().filter(|_| can_receive && can_send);
            before.mail.extend(queue.map(|message| (sender, receiver, message.clone())));
        }
        // Mailboxes are encoded as queues for each pair, so the message that is taken must come first.
        if let (StepCase::Deliver((actor, ..), _), Some(sender)) = (step, taken.and_then(|taken| taken.sender)) {
            let sender = (actor, ask(sender) as usize);
            before.mail.sort_by_key(|mail| mail.0 != sender);
        }
        Witness { before, numbers, arguments }
    }
}
