//! All that engines and reductions may read of the tables.
//!
//! A key has one *field* for each instance, then the census, the fault counters and the channels. A field holds the
//! *id* of its contents. Id 0 is an instance that does not exist yet, or an empty channel.

use super::{Channel, ChannelId, Layout, Letter, LetterId, Local, LocalStep, Move, System};
use crate::eval::{Heap, Word, bytes};
use crate::limits::Budget;
use crate::model::{Model, Type};
use std::ops::Range;

impl<'m> System<'m> {
    #[inline(always)]
    pub fn model(&self) -> &'m Model {
        self.model
    }

    #[inline(always)]
    pub fn budget(&self) -> &Budget {
        &self.budget
    }

    #[inline(always)]
    pub fn layout(&self) -> &Layout {
        &self.layout
    }

    /// The instances that take steps. The monitors come after them.
    #[inline(always)]
    pub fn actors(&self) -> Range<usize> {
        0..self.first_monitor
    }

    #[inline(always)]
    pub fn is_actor(&self, instance: usize) -> bool {
        instance < self.first_monitor
    }

    /// Whether some message has had to wait, or some instance has. Until then no state can be deadlocked.
    #[inline(always)]
    pub fn may_deadlock(&self) -> bool {
        self.may_deadlock
    }

    #[inline(always)]
    pub fn has_idle(&self) -> bool {
        self.has_idle
    }

    /// Whether each instance's moves, idle actions aside, can be found without the others'.
    #[inline(always)]
    pub fn is_separable(&self) -> bool {
        !self.world.has_say && !self.is_inline()
    }

    pub fn census_field(&self) -> usize {
        self.instances.len()
    }

    #[inline(always)]
    pub fn id(&self, key: &[u64], field: usize) -> u32 {
        debug_assert_eq!(key.len(), self.layout.words, "this key is from before the tables were filled");
        self.layout.places[field].id(key)
    }

    /// How many ids a field has so far. A fault counter has none.
    pub fn id_count(&self, field: usize) -> usize {
        match (self.instances.get(field), self.channel_in(field)) {
            (Some(tables), _) => tables.locals.len(),
            (_, Some(channel)) => channel.queues.len(),
            _ if field == self.census_field() => self.censuses.len(),
            _ => 0,
        }
    }

    #[inline(always)]
    pub fn local(&self, key: &[u64], instance: usize) -> &Local {
        &self.instances[instance].locals[self.id(key, instance) as usize]
    }

    /// An instance's local states, by id.
    pub fn locals(&self, instance: usize) -> &[Local] {
        &self.instances[instance].locals
    }

    /// The values of a local state's [`System::stored_types`].
    pub fn local_bytes(&self, instance: usize, local: u32) -> &[u8] {
        self.instances[instance].pool.get(local)
    }

    pub fn find_local(&self, instance: usize, bytes: &[u8]) -> Option<u32> {
        self.instances[instance].pool.find(bytes)
    }

    /// Gives the fields of a local state in turn.
    pub fn reader(&self, instance: usize, local: u32) -> impl FnMut(&mut Heap, usize, &Type) -> Word {
        self.read(instance, self.local_bytes(instance, local))
    }

    /// For each of an instance's fields: whether it is left out of the states.
    pub fn omitted(&self, instance: usize) -> &[bool] {
        &self.omitted[self.model.instances[instance]]
    }

    /// The types of the fields that a local state has.
    pub fn stored_types(&self, instance: usize) -> impl Iterator<Item = &'m Type> + Clone {
        let fields = self.model.actor_of(instance).fields.iter().zip(self.omitted(instance));
        fields.filter(|(_, omitted)| !**omitted).map(|(field, _)| &field.ty)
    }

    /// How many instances each actor has.
    pub fn census(&self, id: u32) -> &[u32] {
        &self.censuses[id as usize]
    }

    /// Those that have been used so far, by id.
    #[inline(always)]
    pub fn channels(&self) -> &[Channel] {
        &self.channels
    }

    /// The channel whose contents a field holds, if it is one.
    pub fn channel_in(&self, field: usize) -> Option<&Channel> {
        self.channels.get(field.checked_sub(self.first_channel)?)
    }

    /// The channels that an instance has sent on.
    #[inline(always)]
    pub fn outbound(&self, instance: usize) -> &[ChannelId] {
        &self.instances[instance].outbound
    }

    /// All that an instance has been sent, by id.
    #[inline(always)]
    pub fn letters(&self, receiver: usize) -> &[Letter] {
        &self.instances[receiver].letters
    }

    /// What a move delivers or drops.
    #[inline(always)]
    pub fn letter_of(&self, made: &Move) -> Option<Letter> {
        made.letter.map(|letter| self.letters(made.instance())[letter.index()])
    }

    /// A number that no other instance's letter has.
    pub fn letter_number(&self, receiver: usize, letter: LetterId) -> u32 {
        self.instances[receiver].letter_numbers[letter.index()]
    }

    /// A letter's sender and value, which are the same in every system.
    pub fn letter_bytes(&self, receiver: usize, letter: LetterId) -> &[u8] {
        self.instances[receiver].letter_pool.get(letter.index() as u32)
    }

    /// A letter's value.
    pub fn message(&self, receiver: usize, letter: LetterId) -> &[u8] {
        let mut rest = self.letter_bytes(receiver, letter);
        bytes::take(&mut rest);
        rest
    }

    /// The local steps that have been worked out so far, by id.
    #[inline(always)]
    pub fn steps(&self) -> &[LocalStep] {
        &self.steps
    }

    /// A drop has none, and nor has a move of a plain state machine.
    #[inline(always)]
    pub fn step_of(&self, made: &Move) -> Option<&LocalStep> {
        made.step.map(|step| &self.steps[step.index()])
    }

    /// The instances that a step sends to.
    pub fn receivers(&self, step: &LocalStep) -> impl Iterator<Item = usize> {
        self.sends_of(step).iter().map(|sent| self.channels[sent.0.index()].receiver)
    }

    pub fn sends_to_itself(&self, step: &LocalStep) -> bool {
        self.receivers(step).any(|receiver| receiver == step.instance())
    }

    /// The sites that a step runs.
    pub fn sites(&self, step: &LocalStep) -> &[u32] {
        &self.paths[step.path as usize]
    }
}
