//! States and steps by value, which mean the same in every [`System`] of a model. Slow, and simple.

use super::{Kind, Move, Moves, NONE, System, Wanted};
use crate::eval::{Era, Evaluator, Failure, GaveUp, Heap, Word, bytes};
use crate::model::{Model, Type, Value};
use crate::source::Span;

/// A message with its two ends.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Mail {
    pub receiver: usize,
    pub sender: usize,
    pub message: Vec<u8>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct State {
    /// Each instance's fields. Empty for one that does not exist yet.
    pub locals: Vec<Vec<u8>>,
    /// In flight, by receiver, then by sender unless queues are mailboxes, then in queue or byte order.
    pub mail: Vec<Mail>,
    /// How much of each fault declaration is used.
    pub faults: Vec<u64>,
}

impl Mail {
    /// The queue or bag that it is in: its receiver, and its sender unless all senders share one.
    pub fn channel(&self, model: &Model) -> (usize, Option<usize>) {
        (self.receiver, (!model.link(self.sender, self.receiver).is_shared()).then_some(self.sender))
    }

    pub fn is_reliable(&self, model: &Model) -> bool {
        model.reliable[bytes::value(&model.message, &self.message).tag()]
    }

    pub fn delivery(&self, model: &Model) -> crate::model::Delivery {
        model.link(self.sender, self.receiver).delivery(self.is_reliable(model))
    }
}

impl State {
    /// Restores the order of `mail`.
    pub fn sort_mail(&mut self, model: &Model) {
        self.mail.sort_by(|a, b| {
            let is_bag = !model.link(a.sender, a.receiver).keeps_order();
            let within = || if is_bag { a.message.cmp(&b.message) } else { std::cmp::Ordering::Equal };
            a.channel(model).cmp(&b.channel(model)).then_with(within)
        });
    }

    /// The contents of each channel that is not empty.
    pub fn queues<'s>(&'s self, model: &'s Model) -> impl Iterator<Item = &'s [Mail]> {
        self.mail.chunk_by(|a, b| a.channel(model) == b.channel(model))
    }

    pub fn census(&self, model: &Model) -> Vec<u32> {
        let count = |actor: &crate::model::Actor| {
            actor.instances().filter(|&instance| !actor.is_spawned() || !self.locals[instance].is_empty()).count()
        };
        model.actors.iter().map(|actor| count(actor) as u32).collect()
    }

    /// An instance's fields, if it exists.
    pub fn fields(&self, model: &Model, instance: usize) -> Option<Vec<Value>> {
        let local = Some(&self.locals[instance]).filter(|local| !local.is_empty())?;
        Some(bytes::values(model.actor_of(instance).fields.iter().map(|field| &field.ty), local))
    }

    pub fn load(&self, model: &Model, evaluator: &mut Evaluator, era: Era) {
        for (instance, local) in self.locals.iter().enumerate().filter(|(_, local)| !local.is_empty()) {
            let mut rest = &local[..];
            evaluator.load_instance(era, instance, |heap: &mut Heap, _, ty: &Type| heap.read(ty, &mut rest));
        }
        self.mail.iter().for_each(|mail| evaluator.load_message(era, mail.sender, mail.receiver, &mail.message));
        evaluator.load_census(era, &self.census(model));
    }
}

/// Which step a move is.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Label {
    pub kind: Kind,
    pub instance: usize,
    pub rule: Option<usize>,
    pub arguments: Vec<Value>,
    /// What is delivered or dropped.
    pub mail: Option<Mail>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Target {
    State(State),
    Failure(Failure),
    /// A `spawn` past the limit.
    Cut(Span),
}

#[derive(Clone, Debug)]
pub struct Transition {
    pub label: Label,
    pub made: Move,
    /// The sites that it runs.
    pub sites: Vec<u32>,
    pub sends: Vec<Mail>,
    /// Emitters and messages.
    pub emits: Vec<(usize, Vec<u8>)>,
    pub target: Target,
}

impl Transition {
    pub fn state(&self) -> Option<&State> {
        if let Target::State(state) = &self.target { Some(state) } else { None }
    }
}

impl System<'_> {
    pub fn mail(&self, receiver: usize, letter: u32) -> Mail {
        Mail {
            receiver,
            sender: self.instances[receiver].letters[letter as usize].sender as usize,
            message: self.message(receiver, letter).to_vec(),
        }
    }

    /// A local state with all its fields, as `field` gives them.
    fn whole(&self, instance: usize, mut field: impl FnMut(&mut Heap, usize, &Type) -> Word) -> Vec<u8> {
        let (mut heap, mut state) = (Heap::default(), Vec::new());
        for (at, declared) in self.model.actor_of(instance).fields.iter().enumerate() {
            let value = field(&mut heap, at, &declared.ty);
            heap.write(&declared.ty, value, &mut state);
        }
        state
    }

    /// The id of a local state that has all its fields.
    pub(super) fn intern_whole(&mut self, instance: usize, whole: &[u8]) -> u32 {
        if whole.is_empty() || !self.omitted(instance).contains(&true) {
            return self.intern_local(instance, whole);
        }
        let values = bytes::values(self.model.actor_of(instance).fields.iter().map(|field| &field.ty), whole);
        let stored =
            values.iter().zip(self.omitted(instance)).filter(|(_, omitted)| !**omitted).map(|(value, _)| value);
        self.intern_local(instance, &bytes::of(self.stored_types(instance).zip(stored)))
    }

    /// The field and id of one channel's contents, which are not empty.
    pub fn intern_queue(&mut self, queue: &[Mail]) -> (usize, u32) {
        let channel = self.channel(queue[0].sender, queue[0].receiver);
        let letters = queue.iter().map(|mail| (self.letter(mail.sender, mail.receiver, &mail.message), 1)).collect();
        self.change_channel(channel, |channel, _| (channel.field, channel.intern(letters)))
    }

    pub fn decode(&self, key: &[u64]) -> State {
        let local = |instance| match self.id(key, instance) {
            _ if self.is_inline() => self.whole(instance, self.inline_reader(key)),
            0 => Vec::new(),
            local => self.whole(instance, self.reader(instance, local)),
        };
        let letters = self.channels.iter().flat_map(|channel| {
            channel.letters(self.id(key, channel.field)).map(|letter| self.mail(channel.receiver, letter.id))
        });
        let mut state = State {
            locals: (0..self.instances.len()).map(local).collect(),
            mail: letters.collect(),
            faults: (0..self.model.faults.len())
                .map(|fault| self.layout.places[self.fault_field(fault)].get(key))
                .collect(),
        };
        state.sort_mail(self.model);
        state
    }

    /// The key of a state. Keys made before this may be out of date after it.
    pub fn encode(&mut self, state: &State) -> Vec<u64> {
        let mut fields = if self.is_inline() {
            self.encode_inline(&state.locals[0])
        } else {
            let mut fields: Vec<u64> = state
                .locals
                .iter()
                .enumerate()
                .map(|(instance, local)| self.intern_whole(instance, local).into())
                .collect();
            fields.push(self.intern_census(state.census(self.model)).into());
            fields.extend(&state.faults);
            fields
        };
        for queue in state.queues(self.model) {
            let (field, id) = self.intern_queue(queue);
            fields.resize(self.layout.places.len(), 0);
            fields[field] = id.into();
        }
        self.settle();
        self.layout.pack(&fields)
    }

    /// Runs an expansion until the tables have all that it needs. Returns the key as it is then.
    pub fn expand_filling(
        &mut self,
        key: &[u64],
        out: &mut Moves,
        expand: impl Fn(&Self, &[u64], &mut Moves) -> Result<(), GaveUp>,
    ) -> Result<Vec<u64>, GaveUp> {
        let mut key = key.to_vec();
        loop {
            out.clear(key.len());
            expand(self, &key, out)?;
            if out.misses.is_empty() {
                return Ok(key);
            }
            let fields = self.layout.unpack(&key);
            self.fill(&mut out.misses)?;
            key = self.layout.pack(&fields);
        }
    }

    /// Every step of a state.
    pub fn transitions(&mut self, state: &State) -> Result<Vec<Transition>, GaveUp> {
        let (key, mut moves) = (self.encode(state), Moves::new(self, Wanted::ALL));
        self.expand_filling(&key, &mut moves, Self::expand)?;
        Ok((0..moves.list.len()).map(|at| self.transition(&moves, at)).collect())
    }

    pub fn label(&self, made: &Move) -> Label {
        let (instance, step) = (made.instance as usize, self.steps.get(made.step as usize));
        Label {
            kind: made.kind,
            instance,
            rule: step.filter(|step| step.rule != NONE).map(|step| step.rule as usize),
            arguments: step
                .and_then(|step| self.classes.get_index(step.class as usize))
                .map_or(Vec::new(), |class| class.arguments.clone()),
            mail: (made.letter != NONE).then(|| self.mail(instance, made.letter)),
        }
    }

    pub fn transition(&self, moves: &Moves, at: usize) -> Transition {
        let (made, step) = (moves.list[at], self.steps.get(moves.list[at].step as usize));
        let rare = step.and_then(|step| step.rare.as_deref());
        let parcels = step.map_or(&[][..], |step| self.sends_of(step));
        let sends = parcels.iter().flat_map(|&(channel, parcel)| {
            let channel = &self.channels[channel as usize];
            channel.parcel_letters(parcel).map(|letter| self.mail(channel.receiver, letter))
        });
        let target = match (self.failures.get(made.failure as usize), rare.and_then(|rare| rare.cut)) {
            (Some(failure), _) => Target::Failure(failure.clone()),
            (None, Some(span)) => Target::Cut(span),
            (None, None) => Target::State(self.decode(moves.target(at))),
        };
        let emits = rare.and_then(|rare| rare.emits).map_or(Vec::new(), |emits| self.emissions[emits as usize].clone());
        let sites = step.map_or(Vec::new(), |step| self.paths[step.path as usize].clone());
        Transition { label: self.label(&made), made, sites, sends: sends.collect(), emits, target }
    }
}
