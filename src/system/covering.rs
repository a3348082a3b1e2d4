//! What covering and eager sends need of the tables. V1 to V4 and E1 to E3 name their arguments in docs/reductions.md.

use super::channel::{Copies, Sent};
use super::{Cell, Channel, ChannelId, LocalStep, Miss, Moves, Place, Status, System, column};
use crate::model::Delivery;
use std::cmp::Ordering;

/// Eager sends give up on a channel with more messages than this, since there may be no end to them.
const MAX_EAGER_MESSAGES: usize = 256;

/// One state covers another if they differ only in what is in flight, and it has all that the other has.
pub struct CoveringOrder<'s> {
    /// The bits of a key that are not channels'.
    control: Vec<u64>,
    channels: Vec<(Place, &'s Channel)>,
}

impl CoveringOrder<'_> {
    /// `Greater` if `a` covers `b`, and `None` if neither covers the other.
    #[inline]
    pub fn compare(&self, a: &[u64], b: &[u64]) -> Option<Ordering> {
        if a.iter().zip(b).zip(&self.control).any(|((a, b), control)| (a ^ b) & control != 0) {
            return None;
        }
        let mut order = Ordering::Equal;
        for (place, channel) in self.channels.iter().filter(|(place, _)| place.id(a) != place.id(b)) {
            let [a, b] = [a, b].map(|key| channel.runs(place.id(key)));
            let includes = if channel.link.keeps_order() { queue_includes } else { bag_includes };
            order = match order {
                Ordering::Equal | Ordering::Greater if includes(a, b) => Ordering::Greater,
                Ordering::Equal | Ordering::Less if includes(b, a) => Ordering::Less,
                _ => return None,
            };
        }
        Some(order)
    }
}

/// A bag's letters are in order of id.
fn bag_includes(large: &[Copies], small: &[Copies]) -> bool {
    let mut rest = large.iter();
    let is_there = |wanted: &Copies| {
        let found = rest.find(|run| run.letter.id >= wanted.letter.id);
        found.is_some_and(|run| run.letter.id == wanted.letter.id && run.count >= wanted.count)
    };
    small.len() <= large.len() && small.iter().all(is_there)
}

/// V2: whether losses can turn one queue into the other.
fn queue_includes(large: &[Copies], small: &[Copies]) -> bool {
    let letters = |run: &Copies| std::iter::repeat_n(run.letter, run.count as usize);
    let mut wanted = small.iter().flat_map(letters).peekable();
    let mut is_explained =
        |letter: super::Letter| wanted.next_if(|next| next.id == letter.id).is_some() || !letter.reliable;
    large.iter().flat_map(letters).all(&mut is_explained) && wanted.peek().is_none()
}

/// Eager sends have met a channel that may grow for ever.
pub struct Flooded;

impl System<'_> {
    /// The fields from this one on are channels.
    pub fn first_channel_field(&self) -> usize {
        if self.is_inline() { usize::MAX } else { self.first_channel }
    }

    pub fn covering_order(&self) -> CoveringOrder<'_> {
        let channels: Vec<_> =
            self.channels.iter().map(|channel| (self.layout.places[channel.field], channel)).collect();
        let mut control = vec![u64::MAX; self.layout.words];
        for (place, _) in &channels {
            place.set(&mut control, 0u32);
        }
        CoveringOrder { control, channels }
    }

    /// V2: appends the deliveries that a queue allows once the messages ahead of them are lost.
    pub fn expand_past_losses(&self, key: &[u64], out: &mut Moves) {
        for (id, channel) in self.channels.iter().enumerate().filter(|(_, channel)| channel.link.keeps_order()) {
            let id = ChannelId::new(id);
            let local = self.id(key, channel.receiver);
            let mut queue = self.id(key, channel.field);
            let mut shortened = Vec::new();
            loop {
                let runs = channel.runs(queue);
                let is_head = |run: &Copies| {
                    !self.are_apart(key, run.letter.sender(), channel.receiver)
                        && self.cell(key, channel.receiver, local, column::of(run.letter.id), &mut out.misses)
                            != Cell::Deferred
                };
                let head = runs.iter().position(is_head).filter(|&head| !runs[head].letter.reliable);
                let Some(rest) = head.and_then(|head| channel.rest(id, queue, head, &mut out.misses)) else { break };
                queue = rest;
                key.clone_into(&mut shortened);
                self.layout.places[channel.field].set(&mut shortened, queue);
                self.expand_channel(&shortened, id, out);
            }
        }
    }

    /// Takes every step that only adds to sets, until none adds anything. Only the `pending` instances can have such a
    /// step at first. The key is finished only if this adds no miss.
    pub fn send_eagerly(
        &self,
        key: &mut [u64],
        pending: &mut Vec<usize>,
        misses: &mut Vec<Miss>,
    ) -> Result<(), Flooded> {
        while let Some(instance) = pending.pop() {
            let tables = &self.instances[instance];
            let local = self.id(key, instance);
            if tables.locals[local as usize].status != Status::Live {
                continue;
            }
            let actions = self.cell(key, instance, local, column::ACTIONS, misses);
            self.send_from(key, actions, pending, misses)?;
            for channel in tables.inbound.iter().map(|channel| &self.channels[channel.index()]) {
                // E1: a delivery that uses its message up gives no state that covers this one.
                for run in
                    channel.runs(self.id(key, channel.field)).iter().filter(|run| is_kept(channel, run.letter.reliable))
                {
                    let deliveries = self.cell(key, instance, local, column::of(run.letter.id), misses);
                    self.send_from(key, deliveries, pending, misses)?;
                }
            }
        }
        Ok(())
    }

    #[inline]
    fn send_from(
        &self,
        key: &mut [u64],
        cell: Cell,
        pending: &mut Vec<usize>,
        misses: &mut Vec<Miss>,
    ) -> Result<(), Flooded> {
        let Cell::First(first) = cell else { return Ok(()) };
        for step in &self.steps[first as usize..] {
            if step.only_adds {
                self.send_all(key, step, pending, misses)?;
            }
            if step.is_last {
                break;
            }
        }
        Ok(())
    }

    fn send_all(
        &self,
        key: &mut [u64],
        step: &LocalStep,
        pending: &mut Vec<usize>,
        misses: &mut Vec<Miss>,
    ) -> Result<(), Flooded> {
        for &(id, burst) in self.sends_of(step) {
            let channel = &self.channels[id.index()];
            let queue = self.id(key, channel.field);
            match channel.after_send(queue, burst) {
                _ if self.local(key, channel.receiver).status != Status::Live => {}
                Sent::Missing => misses.push(Miss::Send { channel: id, queue, burst }),
                Sent::Gives(after) if after != queue => {
                    if channel.runs(after).len() > MAX_EAGER_MESSAGES {
                        return Err(Flooded);
                    }
                    self.layout.places[channel.field].set(key, after);
                    if !pending.contains(&channel.receiver) {
                        pending.push(channel.receiver);
                    }
                }
                Sent::Gives(_) | Sent::Waits => {}
            }
        }
        Ok(())
    }

    /// The instances that may have gained an eager send on the way from `parent`, which had none left.
    pub fn disturbed(&self, key: &[u64], parent: Option<&[u64]>, out: &mut Vec<usize>) {
        out.clear();
        let Some(parent) = parent else { return out.extend(self.actors()) };
        let differs = |field| self.id(key, field) != self.id(parent, field);
        // One that comes to life can be sent to by all.
        let is_new = |instance| self.local(key, instance).status != self.local(parent, instance).status;
        if self.actors().any(is_new) {
            return out.extend(self.actors());
        }
        out.extend(self.actors().filter(|&instance| {
            differs(instance)
                || self.instances[instance].inbound.iter().any(|id| differs(self.channels[id.index()].field))
        }));
    }
}

pub(super) fn is_kept(channel: &Channel, is_reliable: bool) -> bool {
    channel.link.delivery(is_reliable) == Delivery::Keeps
}
