//! The set of states found: exact keys, in shards that different threads fill without locks.
//!
//! A shard is a list of [`Records`], and a table of indices into it. The hash does not depend on the layout, so
//! nothing moves when fields widen.

use super::antichain::CoveringCounts;
use super::hasher::Hasher;
use super::outbox::{Outbox, Part, SHARD_BITS, SHARDS, members, shard_of};
use super::records::{Formats, Records};
use crate::limits::{Budget, GaveUp};
use crate::system::{CoveringOrder, Layout};
use fixedbitset::FixedBitSet;
use memmap2::MmapMut;
use rayon::prelude::*;
use std::collections::VecDeque;

/// How many layouts may have records before all are rewritten. Each costs a little at every change.
const MAX_ERAS: usize = 256;

/// Below this much work, starting other threads costs more than it saves.
pub const PARALLEL: usize = 1 << 11;

/// A state's index in its shard, then its shard. Shards fill evenly, so ids are nearly dense.
pub type StateId = u32;

/// The highest ids are left for the graph's own use.
const MAX_PER_SHARD: usize = (1 << (StateId::BITS - SHARD_BITS)) - 1;

#[derive(Default)]
pub(super) struct Shard {
    pub records: Records,
    /// Under covering: the records that a later one covers, its counts, and room for a key.
    pub covered: FixedBitSet,
    pub counts: CoveringCounts,
    pub scratch: Vec<u64>,
    /// One for each of the last records: those that have not been handed out for expansion.
    tags: Vec<u32>,
    /// For each outbox that brought some of those: its number, and how many.
    arrivals: VecDeque<(u32, u32)>,
}

/// The shape of every shard's table.
#[derive(Clone, Copy)]
pub(super) struct Table {
    slots: usize,
    /// The low bits of a slot hold an index plus one, and the rest hold more of the hash.
    index_mask: u32,
}

impl Table {
    fn new(slots: usize) -> Table {
        Table { slots, index_mask: (slots + 1).next_power_of_two() as u32 - 1 }
    }

    #[inline(always)]
    pub fn home(self, hash: u64) -> usize {
        ((u64::from(hash as u32) * self.slots as u64) >> 32) as usize
    }

    #[inline(always)]
    fn check_bits(self, hash: u64) -> u32 {
        (hash >> (32 - SHARD_BITS)) as u32 & !self.index_mask
    }

    /// Whether a slot could hold a key with this hash.
    #[inline(always)]
    pub fn fits(self, slot: u32, hash: u64) -> bool {
        slot & !self.index_mask == self.check_bits(hash)
    }

    #[inline(always)]
    pub fn index(self, slot: u32) -> usize {
        (slot & self.index_mask) as usize - 1
    }
}

impl Shard {
    /// A key's index, or else the free slot for it.
    #[inline(always)]
    fn probe(&self, formats: &Formats, format: Table, table: &[u32], hash: u64, key: &[u64]) -> Result<usize, usize> {
        let mut at = format.home(hash);
        let check = format.check_bits(hash);
        loop {
            let slot = table[at];
            if slot == 0 {
                return Err(at);
            }
            if slot & !format.index_mask == check {
                let index = (slot & format.index_mask) as usize - 1;
                if self.records.has(formats, index, key) {
                    return Ok(index);
                }
            }
            at = if at + 1 == table.len() { 0 } else { at + 1 };
        }
    }

    fn insert<'p>(
        &mut self,
        formats: &Formats,
        format: Table,
        table: &mut [u32],
        buckets: impl Iterator<Item = &'p [u64]> + Clone,
        order: Option<&CoveringOrder>,
        first_outbox: u32,
    ) {
        let records = buckets.map(|bucket| bucket.chunks_exact(formats.now.words + 2));
        // These loads do not depend on each other, so their cache misses overlap.
        std::hint::black_box(
            records
                .clone()
                .map(|bucket| bucket.fold(0, |sum, record| sum ^ table[format.home(record[0])]))
                .fold(0, |a, b| a ^ b),
        );
        for (bucket, outbox) in records.zip(first_outbox..) {
            let before = self.records.len;
            for record in bucket {
                let hash = record[0];
                let hint = record[1] >> 32;
                let tag = record[1] as u32;
                let key = &record[2..];
                let found = match order {
                    None => self.probe(formats, format, table, hash, key),
                    Some(order) => {
                        let Some(free) = self.probe_antichain((formats, format, table), order, hash, key) else {
                            continue;
                        };
                        Err(free)
                    }
                };
                match found {
                    Ok(index) => {
                        if let Some(waiting) = (index + self.tags.len()).checked_sub(self.records.len) {
                            self.tags[waiting] = super::skip::tag::merge(self.tags[waiting], tag);
                        }
                    }
                    Err(free) => {
                        self.records.append(formats.now, hint as u16, key);
                        self.tags.push(tag);
                        table[free] = format.check_bits(hash) | self.records.len as u32;
                    }
                }
            }
            if self.records.len > before {
                self.arrivals.push_back((outbox, (self.records.len - before) as u32));
            }
        }
    }
}

pub struct Store {
    formats: Formats,
    format: Table,
    pub hasher: Hasher,
    hashed_fields: usize,
    pub part: Part,
    shards: Vec<Shard>,
    /// Every shard's table, end to end.
    tables: Option<MmapMut>,
    /// The shards with tags.
    waiting: u64,
    /// How many outboxes have come since states were last handed out.
    outboxes: u32,
    pub len: u64,
}

impl Store {
    /// The hash reads only the first `hashed_fields`.
    pub fn new(layout: &Layout, part: Part, hashed_fields: usize) -> Store {
        let shards = (0..SHARDS).map(|_| Shard::default()).collect();
        Store {
            formats: Formats::new(layout),
            format: Table::new(0),
            hasher: Hasher::new(layout, hashed_fields),
            hashed_fields,
            part,
            shards,
            tables: None,
            waiting: 0,
            outboxes: 0,
            len: 0,
        }
    }

    /// Above every id.
    pub fn id_limit(&self) -> usize {
        self.shards.iter().map(|shard| shard.records.len).max().unwrap_or(0) << SHARD_BITS
    }

    /// Every id, in rising order, which is nearly the order in which the states were found.
    pub fn ids(&self) -> impl Iterator<Item = StateId> + use<> {
        let lengths: Vec<usize> = self.shards.iter().map(|shard| shard.records.len).collect();
        (0..self.id_limit()).filter(move |id| id >> SHARD_BITS < lengths[id % SHARDS]).map(|id| id as StateId)
    }

    pub fn contains(&self, id: StateId) -> bool {
        (id as usize >> SHARD_BITS) < self.shards[id as usize % SHARDS].records.len
    }

    #[inline(always)]
    pub fn read(&self, id: StateId, key: &mut Vec<u64>) {
        key.resize(self.formats.now.words, 0);
        self.shards[id as usize % SHARDS].records.read(&self.formats, id as usize >> SHARD_BITS, key);
    }

    #[inline(always)]
    pub fn is_covered(&self, id: StateId) -> bool {
        self.shards[id as usize % SHARDS].covered.contains(id as usize >> SHARD_BITS)
    }

    pub fn covering_counts(&self) -> CoveringCounts {
        self.shards.iter().map(|shard| shard.counts).sum()
    }

    pub fn key(&self, id: StateId) -> Vec<u64> {
        let mut key = Vec::new();
        self.read(id, &mut key);
        key
    }

    pub fn hint(&self, id: StateId) -> u16 {
        self.shards[id as usize % SHARDS].records.hint(&self.formats, id as usize >> SHARD_BITS)
    }

    /// The states here that a hint fits, oldest first.
    pub fn hinted(&self, hint: u16) -> impl Iterator<Item = StateId> + use<> {
        let first = usize::from(hint) >> self.part.bits();
        let bits = u16::BITS - self.part.bits();
        (first..self.shards[first % SHARDS].records.len << SHARD_BITS).step_by(1 << bits).map(|id| id as StateId)
    }

    /// Looks up keys that lie end to end, in stages, so that their cache misses overlap.
    pub fn find_all(&self, keys: &[u64], mut found: impl FnMut(Option<StateId>)) {
        let format = self.format;
        let tables = bytemuck::cast_slice::<u8, u32>(self.tables.as_deref().unwrap_or_default());
        for batch in keys.chunks(self.formats.now.words * 256) {
            let hashes: Vec<u64> =
                batch.chunks_exact(self.formats.now.words).map(|key| self.hasher.hash(key)).collect();
            std::hint::black_box(
                hashes.iter().fold(0, |sum, &hash| sum ^ tables[shard_of(hash) * format.slots + format.home(hash)]),
            );
            let likely = |&hash: &u64| {
                let run = tables[shard_of(hash) * format.slots..][..format.slots][format.home(hash)..]
                    .iter()
                    .take_while(|slot| **slot != 0);
                let slot = run.into_iter().find(|slot| *slot & !format.index_mask == format.check_bits(hash))?;
                Some(self.shards[shard_of(hash)].records.bytes(&self.formats, (slot & format.index_mask) as usize - 1))
            };
            let records: Vec<&[u8]> = hashes.iter().filter_map(likely).collect();
            std::hint::black_box(records.iter().fold(0, |sum, record| sum ^ record[0] ^ record[record.len() - 1]));
            for (hash, key) in hashes.into_iter().zip(batch.chunks_exact(self.formats.now.words)) {
                let shard = shard_of(hash);
                found(
                    self.shards[shard]
                        .probe(&self.formats, format, &tables[shard * format.slots..][..format.slots], hash, key)
                        .ok()
                        .map(|index| (index << SHARD_BITS | shard) as StateId),
                );
            }
        }
    }

    pub fn find(&self, key: &[u64]) -> Option<StateId> {
        let mut found = None;
        self.find_all(key, |id| found = id);
        found
    }

    /// Adds the states that are new, in order. A state that arrives again before it is handed out gets its tags merged.
    /// With an `order`, one that is covered is not new.
    pub fn insert(
        &mut self,
        outboxes: &[&Outbox],
        order: Option<&CoveringOrder>,
        budget: &Budget,
    ) -> Result<(), GaveUp> {
        let used = outboxes.iter().fold(0, |used, outbox| used | outbox.used);
        let words = self.formats.now.words;
        if used == 0 {
            return Ok(());
        }
        let buckets = |shard: usize| outboxes.iter().map(move |outbox| &outbox.buckets[shard][..]);
        let needed = members(used)
            .map(|shard| self.shards[shard].records.len + buckets(shard).map(<[u64]>::len).sum::<usize>() / (words + 2))
            .max();
        self.reserve(needed.unwrap_or(0), budget)?;
        let format = self.format;
        let tables = bytemuck::cast_slice_mut::<u8, u32>(self.tables.as_deref_mut().unwrap_or_default());
        let first_outbox = self.outboxes;
        self.outboxes += outboxes.len() as u32;
        let insert = |at: usize, shard: &mut Shard, table: &mut [u32]| {
            let before = shard.records.len;
            shard.insert(&self.formats, format, table, buckets(at), order, first_outbox);
            (shard.records.len - before) as u64
        };
        self.len += if outboxes.iter().map(|outbox| outbox.len).sum::<usize>() < PARALLEL {
            members(used)
                .map(|at| insert(at, &mut self.shards[at], &mut tables[at * format.slots..][..format.slots]))
                .sum::<u64>()
        } else {
            self.shards
                .par_iter_mut()
                .zip(tables.par_chunks_mut(format.slots))
                .enumerate()
                .map(|(at, (shard, table))| insert(at, shard, table))
                .sum()
        };
        self.waiting |= used;
        Ok(())
    }

    /// Hands out the states added since the last call, with their tags, outbox by outbox. Relatives thus stay together,
    /// and find in the cache the table rows and the records that they share.
    pub fn take_new(&mut self, into: &mut Vec<(StateId, u32)>) {
        into.reserve_exact(members(self.waiting).map(|at| self.shards[at].tags.len()).sum());
        let mut handed = [0; SHARDS];
        let mut left = std::mem::take(&mut self.waiting);
        for outbox in 0..std::mem::take(&mut self.outboxes) {
            for at in members(left) {
                let shard = &mut self.shards[at];
                let Some(&(_, count)) = shard.arrivals.front().filter(|arrival| arrival.0 == outbox) else {
                    left &= !(u64::from(shard.arrivals.is_empty()) << at);
                    continue;
                };
                shard.arrivals.pop_front();
                let tags = &shard.tags[handed[at]..][..count as usize];
                let first = shard.records.len - shard.tags.len() + handed[at];
                into.extend(tags.iter().zip(first..).map(|(&tag, index)| ((index << SHARD_BITS | at) as StateId, tag)));
                handed[at] += count as usize;
                if shard.arrivals.is_empty() {
                    shard.tags.clear();
                    left &= !(1 << at);
                }
            }
        }
    }

    /// Makes each table large enough for `states`, by building it anew from the records.
    fn reserve(&mut self, states: usize, budget: &Budget) -> Result<(), GaveUp> {
        if states * 20 < self.format.slots * 17 || states == 0 {
            return Ok(());
        }
        if states > MAX_PER_SHARD {
            return Err(GaveUp::TooLarge(None, "one process can hold about 4.2 billion states".into()));
        }
        let slots = if states < 1 << 14 { 4 * states + 16 } else { 7 * states / 4 };
        let bytes = |slots| SHARDS * slots * size_of::<u32>();
        budget.reserve((bytes(slots) - bytes(self.format.slots)) as u64)?;
        // The new pages cost nothing until they are written, and by then the old ones are gone.
        let per_task = self.shards_per_task();
        let tables = self.tables.insert(
            MmapMut::map_anon(bytes(slots))
                .map_err(|error| GaveUp::TooLarge(None, format!("no more memory: {error}")))?,
        );
        #[cfg(target_os = "linux")]
        let _only_advice = tables.advise(memmap2::Advice::HugePage);
        self.format = Table::new(slots);
        let format = self.format;
        let hasher = &self.hasher;
        let rebuild = |(shard, table): (&Shard, &mut [u32])| {
            let mut key = vec![0; self.formats.now.words];
            let mut hashes = Vec::new();
            for first in (0..shard.records.len).step_by(256) {
                hashes.clear();
                hashes.extend((first..shard.records.len.min(first + 256)).map(|index| {
                    shard.records.read(&self.formats, index, &mut key);
                    hasher.hash(&key)
                }));
                std::hint::black_box(hashes.iter().fold(0, |sum, &hash| sum ^ table[format.home(hash)]));
                for (&hash, number) in hashes.iter().zip(first as u32 + 1..) {
                    if shard.covered.contains(number as usize - 1) {
                        continue;
                    }
                    let mut at = format.home(hash);
                    while table[at] != 0 {
                        at = if at + 1 == table.len() { 0 } else { at + 1 };
                    }
                    table[at] = format.check_bits(hash) | number;
                }
            }
        };
        let tables = bytemuck::cast_slice_mut::<u8, u32>(tables);
        // A page that is read before it is written faults twice.
        tables
            .par_chunks_mut(1 << 19)
            .for_each(|part| part.iter_mut().step_by(1024).for_each(|slot| *slot = std::hint::black_box(0)));
        self.shards.par_iter().zip(tables.par_chunks_mut(slots)).with_min_len(per_task).for_each(rebuild);
        Ok(())
    }

    fn shards_per_task(&self) -> usize {
        if self.len < 8 * PARALLEL as u64 { SHARDS } else { 1 }
    }

    pub fn assert_current(&self, layout: &Layout) {
        debug_assert_eq!(self.formats.layout.version, layout.version, "the store has missed a change of layout");
    }

    /// Takes a newer layout.
    pub fn adopt(&mut self, layout: &Layout) {
        if layout.version == self.formats.layout.version {
            return;
        }
        self.formats.adopt(layout);
        self.hasher = Hasher::new(layout, self.hashed_fields);
        let per_task = self.shards_per_task();
        self.shards.par_iter_mut().with_min_len(per_task).for_each(|shard| shard.records.catch_up(&self.formats));
        if self.len < 64 * PARALLEL as u64 || self.formats.eras() == MAX_ERAS {
            self.unify();
        }
    }

    /// Brings all records into today's layout, in which they are quickest to read.
    pub fn unify(&mut self) {
        let per_task = self.shards_per_task();
        let stale = self.shards.par_iter_mut().with_min_len(per_task).filter(|shard| shard.records.has_past());
        stale.for_each(|shard| shard.records.rewrite(&self.formats, 0));
        self.formats.forget();
    }
}
