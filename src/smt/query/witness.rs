//! From a solver's values back to a state of the model.

use super::{Encoding, Goal, Query};
use crate::eval::bytes;
use crate::model::*;
use crate::smt::exec::Exec;
use crate::smt::step::Step;
use crate::smt::term::{Sort, Term};
use crate::system::{self, Mail};
use itertools::Itertools;
use rustc_hash::FxHashMap;

/// What a model of a small query stands for.
pub struct Witness {
    pub before: system::State,
    /// Numbers that the solver chose, for `any int` to try.
    pub numbers: Vec<i64>,
    /// The values of a law's outer names, or of a function's parameters.
    pub arguments: Vec<Value>,
}

impl Encoding<'_> {
    /// What the solver's values for a small query stand for.
    pub fn interpret(&self, step: Step, goal: Goal, query: &Query, values: &[i128]) -> Option<Witness> {
        let values: Vec<i64> = values
            .iter()
            .map(|&value| value.try_into().ok())
            .collect::<Option<_>>()
            .filter(|values: &Vec<_>| values.len() == query.asked.len())?;
        let known: FxHashMap<Term, i64> = query.asked.iter().copied().zip(values.iter().copied()).collect();
        Some(self.witness(step, goal, &mut |term| known.get(&term).copied().unwrap_or(0)))
    }

    pub(super) fn witness(&self, step: Step, goal: Goal, ask: &mut dyn FnMut(Term) -> i64) -> Witness {
        let (w, t, model, exec) = (&self.w, &self.w.t, self.w.model, Exec::new(&self.w, self.before.clone()));
        let choices =
            self.taken.get(&step).and_then(|taken| taken.as_ref().ok()).into_iter().flat_map(|taken| &taken.choices);
        let numbers = choices.map(|&term| ask(term)).collect();
        let arguments = match (step, goal) {
            (Step::Call(id), _) => crate::smt::step::parameters(w, id)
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
        let mut before = system::State {
            locals: vec![Vec::new(); model.instances.len()],
            mail: Vec::new(),
            faults: vec![0; model.faults.len()],
        };
        if matches!(step, Step::Init | Step::Stay | Step::Call(_)) {
            return Witness { before, numbers, arguments };
        }
        let end = |instance: usize| (model.instances[instance], t.int(model.index_of(instance)));
        let present = (0..model.instances.len())
            .map(|instance| ask(w.is_present(&self.before, &model.actor_of(instance).sort, end(instance).1)) != 0)
            .collect_vec();
        for (instance, local) in before.locals.iter_mut().enumerate() {
            let types = model.actor_of(instance).fields.iter().map(|field| &field.ty);
            let values = types
                .clone()
                .enumerate()
                .map(|(field, ty)| w.read(&exec.field(end(instance), field), ty, ask))
                .collect_vec();
            *local = if present[instance] { bytes::of(types.zip(&values)) } else { Vec::new() };
        }
        for (receiver, sender) in (0..present.len()).cartesian_product(0..present.len()) {
            let queue = w
                .channel(&self.before, end(sender), end(receiver))
                .map(|channel| w.read(&channel, &Type::seq(model.message.clone()), ask));
            let queue = queue.iter().flat_map(Value::items).filter(|_| present[receiver] && present[sender]);
            before.mail.extend(queue.map(|message| Mail {
                receiver,
                sender,
                message: bytes::of([(&model.message, message)]),
            }));
        }
        // Mailboxes are encoded as queues for each pair, so the message that is taken must come first.
        if let (Order::Mailbox, Step::Deliver((actor, ..), _)) = (model.network.order, step) {
            let index =
                if model.sorts[actor].written_size.is_some() { ask(t.apply("sender", &[], Sort::Int)) } else { 0 };
            before.mail.sort_by_key(|mail| mail.sender as i64 - model.actors[actor].first_instance as i64 != index);
        }
        before.sort_mail(model.network.order);
        Witness { before, numbers, arguments }
    }
}
