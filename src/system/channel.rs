//! One queue or bag: its contents as ids, and what sending and removing do to them.

use super::tables::{Grid, MISSING, Pool};
use super::{ChannelId, LetterId};
use crate::eval::bytes;
use crate::model::{Age, Delivery, Link, Overflow};
use std::sync::Arc;

/// A message with its sender, numbered per receiver.
#[derive(Clone, Copy)]
pub struct Letter {
    pub id: LetterId,
    pub(super) sender: u32,
    pub reliable: bool,
    /// 0 but in a channel's contents, on a `within` line. It has no part in the id.
    pub age: Age,
}

impl Letter {
    #[inline(always)]
    pub fn sender(self) -> usize {
        self.sender as usize
    }
}

/// Equal letters side by side. Removing any one of them has the same result.
#[derive(Clone, Copy)]
pub struct Copies {
    pub letter: Letter,
    pub count: u32,
    /// The contents with one of them removed, or `MISSING`.
    rest: u32,
    /// Whether it may be lost while its sender is down.
    pub orphan_drops: bool,
}

#[derive(Clone, Copy, Default)]
pub struct Queue {
    start: u32,
    len: u32,
    pub marks: u64,
}

/// What comes of one step's sends on a channel.
pub(super) enum Sent {
    /// It has not been worked out yet.
    Missing,
    /// The step must wait for room.
    Waits,
    Gives(u32),
}

/// [`Sent::Waits`], as it is stored.
const FULL: u32 = MISSING - 1;

pub struct Channel {
    pub field: usize,
    /// `None` for a mailbox.
    pub sender: Option<usize>,
    pub receiver: usize,
    pub link: Arc<Link>,
    contents: Pool,
    pub(super) queues: Vec<Queue>,
    runs: Vec<Copies>,
    /// What one step sends here: whether capacity may hold it up, then its letters.
    bursts: Pool,
    /// By contents and burst.
    after_send: Grid,
    /// By contents: what a tick makes of them.
    after_tick: Grid,
    /// By burst: the part of it that gets past a `lossy` partition.
    severed: Grid,
}

impl Channel {
    pub fn new(field: usize, sender: Option<usize>, receiver: usize, link: Arc<Link>) -> Channel {
        let contents = Pool::with_empty();
        let queues = vec![Queue::default()];
        Channel {
            field,
            sender,
            receiver,
            link,
            contents,
            queues,
            runs: Vec::new(),
            bursts: Pool::default(),
            after_send: Grid::default(),
            after_tick: Grid::default(),
            severed: Grid::default(),
        }
    }

    #[inline(always)]
    pub fn runs(&self, queue: u32) -> &[Copies] {
        let Queue { start, len, .. } = self.queues[queue as usize];
        &self.runs[start as usize..(start + len) as usize]
    }

    #[inline(always)]
    pub(super) fn after_send(&self, queue: u32, burst: u32) -> Sent {
        match self.after_send.get(queue, burst) {
            MISSING => Sent::Missing,
            FULL => Sent::Waits,
            after => Sent::Gives(after),
        }
    }

    /// The contents with one letter of a run removed. `own` is this channel's number, for the miss.
    #[inline(always)]
    pub fn rest(&self, own: ChannelId, queue: u32, run: usize, misses: &mut Vec<super::Miss>) -> Option<u32> {
        let rest = self.runs(queue)[run].rest;
        if rest == MISSING {
            misses.push(super::Miss::Rest { channel: own, queue, run: run as u32 });
        }
        Some(rest).filter(|&rest| rest != MISSING)
    }

    pub(super) fn after_tick(&self, queue: u32) -> Option<u32> {
        Some(self.after_tick.get(queue, 0)).filter(|&after| after != MISSING)
    }

    pub(super) fn severed(&self, burst: u32) -> u32 {
        self.severed.get(burst, 0)
    }

    pub(super) fn set_severed(&mut self, burst: u32, left: u32) {
        self.severed.set(burst, 0, left);
    }

    pub(super) fn fill_tick(&mut self, queue: u32) {
        let mut letters = self.counted(queue);
        letters.iter_mut().for_each(|(letter, _)| letter.age = self.link.older(letter.age));
        let after = self.intern(letters);
        self.after_tick.set(queue, 0, after);
    }

    /// Whether a run is in a bag, behind older copies of its message, which must go first.
    #[inline(always)]
    pub(super) fn has_elder(&self, runs: &[Copies], at: usize) -> bool {
        at > 0 && runs[at - 1].letter.id == runs[at].letter.id && !self.link.keeps_order()
    }

    pub fn digest(&self) -> u64 {
        self.contents.digest
    }

    /// About how much memory it takes.
    pub fn size(&self) -> usize {
        self.contents.size() + size_of_val(&self.runs[..]) + 64 * self.queues.len()
    }

    /// Every letter, in order, with repeats.
    pub fn letters(&self, queue: u32) -> impl Iterator<Item = Letter> {
        self.runs(queue).iter().flat_map(|run| std::iter::repeat_n(run.letter, run.count as usize))
    }

    pub fn counted(&self, queue: u32) -> Vec<(Letter, u32)> {
        self.runs(queue).iter().map(|run| (run.letter, run.count)).collect()
    }

    /// Brings letters and their counts into the one form that equal contents have, and gives it as bytes.
    fn normalize(&self, letters: &mut Vec<(Letter, u32)>) -> Vec<u8> {
        letters.retain(|(_, count)| *count > 0);
        if !self.link.keeps_order() {
            letters.sort_by_key(|(letter, _)| (letter.id, std::cmp::Reverse(letter.age)));
        }
        letters.dedup_by(|next, run| {
            let is_same = (next.0.id, next.0.age) == (run.0.id, run.0.age);
            run.1 += if is_same { next.1 } else { 0 };
            is_same
        });
        let mut key = Vec::new();
        for (letter, count) in letters {
            if self.link.delivery(letter.reliable) == Delivery::Keeps {
                *count = 1;
            }
            bytes::put(&mut key, letter.id.index() as u64);
            bytes::put(&mut key, u64::from(letter.age) << 32 | u64::from(*count));
        }
        key
    }

    pub fn find(&self, mut letters: Vec<(Letter, u32)>) -> Option<u32> {
        self.contents.find(&self.normalize(&mut letters))
    }

    pub fn intern(&mut self, mut letters: Vec<(Letter, u32)>) -> u32 {
        let key = self.normalize(&mut letters);
        let (id, is_new) = self.contents.intern(&key);
        if is_new {
            let start = self.runs.len();
            self.queues.push(Queue { start: start as u32, len: letters.len() as u32, marks: 0 });
            self.runs.extend(letters.iter().map(|&(letter, count)| Copies {
                letter,
                count,
                rest: MISSING,
                orphan_drops: false,
            }));
            let mut later_senders = Vec::new();
            for run in self.runs[start..].iter_mut().rev().filter(|run| !run.letter.reliable) {
                run.orphan_drops = !later_senders.contains(&run.letter.sender);
                if run.orphan_drops && self.link.keeps_order() {
                    later_senders.push(run.letter.sender);
                }
            }
        }
        id
    }

    pub fn burst(&mut self, may_wait: bool, letters: impl Iterator<Item = LetterId>) -> u32 {
        let mut key = vec![may_wait.into()];
        letters.for_each(|letter| bytes::put(&mut key, letter.index() as u64));
        self.bursts.intern(&key).0
    }

    pub fn burst_letters(&self, burst: u32) -> impl Iterator<Item = LetterId> {
        let mut rest = &self.bursts.get(burst)[1..];
        std::iter::from_fn(move || (!rest.is_empty()).then(|| LetterId::new(bytes::take(&mut rest) as usize)))
    }

    pub fn fill_rest(&mut self, queue: u32, run: u32) {
        let mut letters = self.counted(queue);
        letters[run as usize].1 -= 1;
        let at = self.queues[queue as usize].start + run;
        self.runs[at as usize].rest = self.intern(letters);
    }

    pub fn fill_send(&mut self, queue: u32, burst: u32, known: &[Letter]) {
        let mut letters = self.counted(queue);
        let may_wait = self.bursts.get(burst)[0] == 1;
        let mut load: usize =
            letters.iter().filter(|(letter, _)| !letter.reliable).map(|(_, count)| *count as usize).sum();
        for letter in self.burst_letters(burst).map(|id| known[id.index()]).collect::<Vec<_>>() {
            if !letter.reliable {
                let is_there = self.link.is_set() && letters.iter().any(|(other, _)| other.id == letter.id);
                let full = self.link.capacity().filter(|(capacity, _)| load >= *capacity.most.given());
                let overflow = full.map(|(_, overflow)| overflow);
                if is_there || overflow == Some(Overflow::Loses) {
                    continue;
                }
                if overflow == Some(Overflow::Waits) && may_wait {
                    return self.after_send.set(queue, burst, FULL);
                }
                load += 1;
            }
            letters.push((letter, 1));
        }
        let after = self.intern(letters);
        self.after_send.set(queue, burst, after);
    }
}
