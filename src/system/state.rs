//! Between keys and moves, and the language's own states and steps.

use super::{Letter, LetterId, Move, Moves, System, Wanted};
use crate::eval::{Heap, Word, bytes};
use crate::limits::GaveUp;
use crate::model::Type;
use crate::semantics::{Label, Mail, State, Target, Transition};

impl System<'_> {
    pub fn mail(&self, receiver: usize, letter: LetterId) -> Mail {
        let sender = self.letters(receiver)[letter.index()].sender();
        Mail::new(sender, receiver, self.message(receiver, letter).to_vec())
    }

    /// The same with its age, for a letter in a channel.
    pub fn mail_in_flight(&self, receiver: usize, letter: Letter) -> Mail {
        Mail { age: letter.age, ..self.mail(receiver, letter.id) }
    }

    /// A local state with all its fields, as `field` gives them.
    fn whole(&self, instance: usize, mut field: impl FnMut(&mut Heap, usize, &Type) -> Word) -> Vec<u8> {
        let mut heap = Heap::default();
        let mut state = Vec::new();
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
        let letters = queue
            .iter()
            .map(|mail| (Letter { age: mail.age, ..self.letter(mail.sender, mail.receiver, &mail.message) }, 1))
            .collect();
        self.change_channel(channel, |channel, _| (channel.field, channel.intern(letters)))
    }

    /// The same, if the tables have them.
    pub fn find_queue(&self, queue: &[Mail]) -> Option<(usize, u32)> {
        let channel = &self.channels[self.find_channel(queue[0].sender, queue[0].receiver)?.index()];
        let letters = queue.iter().map(|mail| {
            Some((Letter { age: mail.age, ..self.find_letter(mail.sender, mail.receiver, &mail.message)? }, 1))
        });
        Some((channel.field, channel.find(letters.collect::<Option<_>>()?)?))
    }

    pub fn decode(&self, key: &[u64]) -> State {
        let local = |instance| match self.id(key, instance) {
            _ if self.is_inline() => self.whole(instance, self.inline_reader(key)),
            0 => Vec::new(),
            local => self.whole(instance, self.reader(instance, local)),
        };
        let mail = self.channels.iter().flat_map(|channel| {
            channel.letters(self.id(key, channel.field)).map(|letter| self.mail_in_flight(channel.receiver, letter))
        });
        let counters = &self.layout.places[self.counter_field(0)..self.first_channel];
        let mut state = State {
            locals: (0..self.instances.len()).map(local).collect(),
            mail: mail.collect(),
            counters: counters.iter().map(|counter| counter.get(key)).collect(),
        };
        state.sort_mail(self.model);
        state
    }

    /// The key of a state. Keys made before this may be out of date after it.
    pub fn encode(&mut self, state: &State) -> Vec<u64> {
        let mut fields = Vec::new();
        if self.is_inline() {
            fields = self.encode_inline(&state.locals[0]);
        } else {
            for (instance, local) in state.locals.iter().enumerate() {
                fields.push(self.intern_whole(instance, local).into());
            }
            fields.push(self.intern_census(state.census(self.model)).into());
            fields.extend(&state.counters);
        }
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
            out.clear(&self.layout);
            expand(self, &key, out)?;
            if out.misses.is_empty() {
                return Ok(key);
            }
            let fields = self.layout.unpack(&key);
            self.fill(&mut out.misses)?;
            key = self.layout.pack(&fields);
        }
    }

    /// Every step of a state, by the tables.
    pub fn transitions(&mut self, state: &State) -> Result<Vec<Transition>, GaveUp> {
        let key = self.encode(state);
        let mut moves = Moves::new(self, Wanted::ALL);
        self.expand_filling(&key, &mut moves, Self::expand)?;
        (0..moves.list.len()).map(|at| self.budget.check().map(|()| self.transition(&moves, at))).collect()
    }

    pub fn label(&self, made: &Move) -> Label {
        let step = self.step_of(made);
        let class = step.and_then(|step| step.class).map(|class| &self.classes[class.index()]);
        Label {
            kind: made.kind,
            instance: made.instance(),
            rule: step.and_then(|step| step.rule()),
            arguments: class.map_or(Vec::new(), |class| class.arguments.clone()),
            mail: made.letter.map(|letter| self.mail(made.instance(), letter)),
        }
    }

    /// One of some moves. The tables do not know which sends are lost.
    pub fn transition(&self, moves: &Moves, at: usize) -> Transition {
        moves.assert_current(&self.layout);
        let made = &moves.list[at];
        let step = self.step_of(made);
        let bursts = step.map_or(&[][..], |step| self.sends_of(step));
        let sends = bursts.iter().flat_map(|&(channel, burst)| {
            let channel = &self.channels[channel.index()];
            channel.burst_letters(burst).map(|letter| self.mail(channel.receiver, letter))
        });
        let target = match (made.failure, step.and_then(|step| step.cut())) {
            (Some(failure), _) => Target::Failure(self.failures[failure.index()].clone()),
            (None, Some(span)) => Target::Cut(span),
            (None, None) => {
                let state = self.decode(moves.target(at));
                let fault = made.fails.and_then(|_| self.fault_of_assumption(&state));
                fault.map_or(Target::State(state), Target::Failure)
            }
        };
        let emits = step.and_then(|step| step.rare.as_ref()?.emits);
        Transition {
            label: self.label(made),
            is_fair: made.is_fair,
            changes: made.changes,
            is_urgent: made.is_urgent,
            sites: step.map_or(Vec::new(), |step| self.sites(step).to_vec()),
            sends: sends.collect(),
            lost: Vec::new(),
            emits: emits.map_or(Vec::new(), |emits| self.emissions[emits as usize].clone()),
            target,
        }
    }
}
