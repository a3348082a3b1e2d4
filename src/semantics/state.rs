//! Global states.

use crate::eval::{Era, Evaluator, Heap, bytes};
use crate::model::{Actor, Age, BEHAVIOR, Delivery, LIVE, Model, Partition, STATUS, Type, Value};
use std::cmp::Ordering;

/// A message with its two ends.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Mail {
    pub receiver: usize,
    pub sender: usize,
    pub message: Vec<u8>,
    /// 0 but in a state, on a `within` line.
    pub age: Age,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct State {
    /// Each instance's fields. Empty for one that does not exist yet.
    pub locals: Vec<Vec<u8>>,
    /// In flight, by channel, then in queue order or by bytes, the oldest first.
    pub mail: Vec<Mail>,
    /// How much of each fault declaration and each loss budget is used. See [`Model::counters`].
    pub counters: Vec<u64>,
}

impl Mail {
    pub fn new(sender: usize, receiver: usize, message: Vec<u8>) -> Mail {
        Mail { receiver, sender, message, age: 0 }
    }

    /// As a step names it.
    pub fn ageless(&self) -> Mail {
        Mail { age: 0, ..self.clone() }
    }

    /// Whether the two differ at most in age.
    pub fn is_like(&self, other: &Mail) -> bool {
        (self.receiver, self.sender, &self.message) == (other.receiver, other.sender, &other.message)
    }

    /// The queue or bag that it is in: its receiver, and its sender unless all senders share one.
    pub fn channel(&self, model: &Model) -> (usize, Option<usize>) {
        let is_shared = model.link(self.sender, self.receiver).is_shared();
        (self.receiver, (!is_shared).then_some(self.sender))
    }

    pub fn value(&self, model: &Model) -> Value {
        bytes::value(&model.message, &self.message)
    }

    pub fn is_reliable(&self, model: &Model) -> bool {
        model.reliable.contains(&true) && model.reliable[self.value(model).tag()]
    }

    pub fn delivery(&self, model: &Model) -> Delivery {
        model.link(self.sender, self.receiver).delivery(self.is_reliable(model))
    }
}

impl State {
    /// The state in which nothing exists yet.
    pub fn blank(model: &Model) -> State {
        State {
            locals: vec![Vec::new(); model.instances.len()],
            mail: Vec::new(),
            counters: vec![0; model.counters().count()],
        }
    }

    /// Restores the order of `mail`.
    pub fn sort_mail(&mut self, model: &Model) {
        self.mail.sort_by(|a, b| {
            let is_queue = model.link(a.sender, a.receiver).keeps_order();
            let within = || if is_queue { Ordering::Equal } else { a.message.cmp(&b.message).then(b.age.cmp(&a.age)) };
            a.channel(model).cmp(&b.channel(model)).then_with(within)
        });
    }

    /// The contents of each channel that is not empty.
    pub fn queues<'s>(&'s self, model: &'s Model) -> impl Iterator<Item = &'s [Mail]> {
        self.mail.chunk_by(|a, b| a.channel(model) == b.channel(model))
    }

    /// The contents of the channel that some mail would travel in.
    pub fn queue_for(&self, model: &Model, mail: &Mail) -> &[Mail] {
        let channel = mail.channel(model);
        let start = self.mail.partition_point(|other| other.channel(model) < channel);
        let end = self.mail.partition_point(|other| other.channel(model) <= channel);
        &self.mail[start..end]
    }

    pub fn census(&self, model: &Model) -> Vec<u32> {
        let exists = |actor: &Actor, instance: usize| !actor.is_spawned() || !self.locals[instance].is_empty();
        let count = |actor: &Actor| actor.instances().filter(|&instance| exists(actor, instance)).count() as u32;
        model.actors.iter().map(count).collect()
    }

    /// An instance's fields, if it exists.
    pub fn fields(&self, model: &Model, instance: usize) -> Option<Vec<Value>> {
        self.first_fields(model, instance, usize::MAX)
    }

    fn first_fields(&self, model: &Model, instance: usize, count: usize) -> Option<Vec<Value>> {
        let local = Some(&self.locals[instance]).filter(|local| !local.is_empty())?;
        Some(bytes::values(model.actor_of(instance).fields.iter().take(count).map(|field| &field.ty), local))
    }

    /// `LIVE`, `STOPPED` or `CRASHED`, if the instance exists.
    pub fn status(&self, model: &Model, instance: usize) -> Option<i64> {
        self.first_fields(model, instance, STATUS + 1)?[STATUS].as_int()
    }

    pub fn is_live(&self, model: &Model, instance: usize) -> bool {
        self.status(model, instance) == Some(LIVE)
    }

    /// The partition that has the two ends of some mail on different sides, if one does.
    pub fn parting<'m>(&self, model: &'m Model, mail: &Mail) -> Option<&'m Partition> {
        let partition = model.partition_between(model.instances[mail.sender], model.instances[mail.receiver])?;
        let keeper = self.fields(model, model.actors[partition.keeper].first_instance())?;
        let is_on = |end| Partition::one_side(&keeper[Partition::SIDES]).any(|index| index == model.index_of(end));
        (is_on(mail.sender) != is_on(mail.receiver)).then_some(partition)
    }

    /// Whether a `lossy` partition does away with this mail.
    pub fn severs(&self, model: &Model, mail: &Mail) -> bool {
        self.parting(model, mail).is_some_and(|partition| partition.is_lossy) && !mail.is_reliable(model)
    }

    /// The number of an instance's behavior.
    pub fn behavior(&self, model: &Model, instance: usize) -> usize {
        self.first_fields(model, instance, BEHAVIOR + 1).map_or(0, |fields| fields[BEHAVIOR].tag())
    }

    pub fn load(&self, model: &Model, evaluator: &mut Evaluator, era: Era) {
        for (instance, local) in self.locals.iter().enumerate().filter(|(_, local)| !local.is_empty()) {
            let mut rest = &local[..];
            evaluator.load_instance(era, instance, |heap: &mut Heap, _, ty: &Type| heap.read(ty, &mut rest));
        }
        for mail in &self.mail {
            evaluator.load_message(era, mail.sender, mail.receiver, &mail.message);
        }
        evaluator.load_census(era, &self.census(model));
    }
}
