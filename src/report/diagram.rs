//! Follows each message of a run from its send to its end, for a sequence diagram.

use crate::describe;
use crate::load::Loaded;
use crate::model::{Delivery, Style};
use crate::semantics::{Mail, Run, State, StepKind, Transition};
use rustc_hash::FxHashMap;
use serde::Serialize;
use std::collections::VecDeque;

/// One message that was sent. Rows count steps, and row 0 is the start.
#[derive(Serialize)]
pub struct Flight {
    pub message: String,
    pub from: usize,
    pub to: usize,
    pub sent: usize,
    /// The rows in which it is delivered.
    pub delivered: Vec<usize>,
    /// The row in which it is dropped, finds no room, or finds its receiver dead.
    pub lost: Option<usize>,
}

pub struct Diagram {
    pub flights: Vec<Flight>,
    /// For each row: the flights that are under way after it, in the order of their queues.
    pub in_flight: Vec<Vec<usize>>,
}

/// Whether an instance gets a line of its own, given the last state.
pub fn has_lane(model: &Loaded, last: &State, instance: usize) -> bool {
    let is_keeper = model.typed.partition_kept_by(model.typed.instances[instance]).is_some();
    !model.typed.actor_of(instance).is_monitor() && !is_keeper && !last.locals[instance].is_empty()
}

impl Diagram {
    /// The run from step `first` on.
    pub fn of(model: &Loaded, run: &Run, first: usize) -> Diagram {
        let mut diagram = Diagram { flights: Vec::new(), in_flight: Vec::new() };
        let states = run.states();
        let Some(start) = states.get(first) else { return diagram };
        let at_start = start.mail.iter().map(|mail| diagram.launch(model, mail)).collect();
        diagram.in_flight.push(at_start);
        for (step, before) in run.steps.iter().zip(states).skip(first) {
            let under_way = diagram.in_flight[diagram.in_flight.len() - 1].clone();
            let after = step.as_ref().map_or(under_way.clone(), |step| diagram.follow(model, before, step, under_way));
            diagram.in_flight.push(after);
        }
        diagram
    }

    fn launch(&mut self, model: &Loaded, mail: &Mail) -> usize {
        let message = describe::message_text(Style::Readable, model, &mail.message);
        let sent = self.in_flight.len();
        self.flights.push(Flight {
            message,
            from: mail.sender,
            to: mail.receiver,
            sent,
            delivered: Vec::new(),
            lost: None,
        });
        self.flights.len() - 1
    }

    fn follow(&mut self, model: &Loaded, before: &State, step: &Transition, under_way: Vec<usize>) -> Vec<usize> {
        let typed = &model.typed;
        let row = self.in_flight.len();
        let after = step.state().unwrap_or(before);
        let is_in_set = |mail: &Mail| mail.delivery(typed) == Delivery::Keeps;
        let mut used = None;
        if let Some(mail) = &step.label.mail {
            // Of equal messages in a queue, the one that is dropped is the one that the state after lacks.
            let is_it =
                |at: usize| step.label.kind != StepKind::Drop || after.mail.get(at..) == Some(&before.mail[at + 1..]);
            let at = (0..before.mail.len()).find(|&at| before.mail[at].is_like(mail) && is_it(at)).unwrap_or(0);
            match step.label.kind {
                StepKind::Drop => self.flights[under_way[at]].lost = Some(row),
                _ => self.flights[under_way[at]].delivered.push(row),
            }
            used = Some(at).filter(|_| {
                step.label.kind == StepKind::Drop || step.label.kind == StepKind::Deliver && !is_in_set(mail)
            });
        }
        if step.state().is_none() {
            return under_way;
        }
        let mut waiting: FxHashMap<Mail, VecDeque<usize>> = FxHashMap::default();
        for (at, mail) in before.mail.iter().enumerate().filter(|(at, _)| Some(*at) != used) {
            waiting.entry(mail.ageless()).or_default().push_back(under_way[at]);
        }
        for mail in &step.sends {
            let same = waiting.entry(mail.clone()).or_default();
            if same.is_empty() || !is_in_set(mail) {
                same.push_back(self.launch(model, mail));
            }
        }
        let still = after.mail.iter().filter_map(|mail| waiting.get_mut(&mail.ageless())?.pop_front()).collect();
        waiting.into_values().flatten().for_each(|flight| self.flights[flight].lost = Some(row));
        still
    }
}
