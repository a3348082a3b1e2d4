//! The set of states found: exact keys, in shards that different threads fill without locks.
//!
//! A shard is an append-only list of records, and a table of indices into it. A record is a key and 16 bits of its
//! parent's id, from which a trace can be rebuilt. The hash does not depend on the layout, so when fields widen the
//! records are rewritten and nothing moves.

use crate::eval::GaveUp;
use crate::limits::Watchdog;
use crate::system::Layout;
use memmap2::MmapMut;
use rayon::prelude::*;

const SHARD_BITS: u32 = 6;
pub const SHARDS: usize = 1 << SHARD_BITS;
const BLOCK: usize = 1 << 11;
const HINT_BYTES: usize = 2;

/// Lets the last key in a block be read as whole words.
const PADDING: usize = 8;

/// Below this much work, starting other threads costs more than it saves.
pub const PARALLEL: usize = 1 << 11;

/// A state's index in its shard, then its shard. Shards fill evenly, so ids are nearly dense.
pub type StateId = u32;

/// The highest ids are left for the graph's own use.
const MAX_PER_SHARD: usize = (1 << (StateId::BITS - SHARD_BITS)) - 1;

/// States on their way into the store: for each shard, the hash, the parent and tag, and the key of each.
pub struct Parcel {
    buckets: [Vec<u64>; SHARDS],
    used: u64,
    pub len: usize,
}

impl Default for Parcel {
    fn default() -> Self {
        Parcel { buckets: std::array::from_fn(|_| Vec::new()), used: 0, len: 0 }
    }
}

fn members(mut set: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let first = set.trailing_zeros() as usize;
        set &= set.wrapping_sub(1);
        (first < SHARDS).then_some(first)
    })
}

impl Parcel {
    #[inline(always)]
    pub fn push(&mut self, hash: u64, parent: StateId, tag: u32, key: &[u64]) {
        let (shard, meta) = (shard_of(hash), u64::from(parent) << 32 | u64::from(tag));
        let bucket = &mut self.buckets[shard];
        match *key {
            [a] => bucket.extend([hash, meta, a]),
            [a, b] => bucket.extend([hash, meta, a, b]),
            _ => bucket.extend([hash, meta].iter().chain(key)),
        }
        self.used |= 1 << shard;
        self.len += 1;
    }

    pub fn clear(&mut self) {
        members(std::mem::take(&mut self.used)).for_each(|shard| self.buckets[shard].clear());
        self.len = 0;
    }
}

#[derive(Default)]
struct Shard {
    blocks: Vec<Vec<u8>>,
    len: usize,
    /// One for each of the last records: those that have not been handed out for expansion.
    tags: Vec<u32>,
}

/// The sizes that all shards share.
#[derive(Clone, Copy)]
struct Format {
    words: usize,
    stride: usize,
    last_word: u64,
    slots: usize,
    /// The low bits of a slot hold an index plus one, and the rest hold more of the hash.
    index_mask: u32,
}

impl Format {
    fn new(layout: &Layout, slots: usize) -> Format {
        let (last_word, index_mask) =
            (u64::MAX >> (8 * (8 * layout.words - layout.bytes)), (slots + 1).next_power_of_two() as u32 - 1);
        Format { words: layout.words, stride: HINT_BYTES + layout.bytes, last_word, slots, index_mask }
    }

    #[inline(always)]
    fn home(self, hash: u64) -> usize {
        ((u64::from(hash as u32) * self.slots as u64) >> 32) as usize
    }

    #[inline(always)]
    fn check_bits(self, hash: u64) -> u32 {
        (hash >> (32 - SHARD_BITS)) as u32 & !self.index_mask
    }

    #[inline(always)]
    fn word(self, record: &[u8], at: usize) -> u64 {
        let word = u64::from_le_bytes(bytemuck::pod_read_unaligned(&record[HINT_BYTES + 8 * at..][..8]));
        if at + 1 == self.words { word & self.last_word } else { word }
    }
}

#[inline(always)]
fn shard_of(hash: u64) -> usize {
    (hash >> (u64::BITS - SHARD_BITS)) as usize
}

impl Shard {
    #[inline(always)]
    fn record(&self, format: Format, index: usize) -> &[u8] {
        &self.blocks[index / BLOCK][index % BLOCK * format.stride..]
    }

    #[inline(always)]
    fn read(&self, format: Format, index: usize, key: &mut [u64]) {
        let record = self.record(format, index);
        key.iter_mut().enumerate().for_each(|(at, word)| *word = format.word(record, at));
    }

    #[inline(always)]
    fn append(&mut self, format: Format, hint: u16, key: &[u64]) {
        if self.len.is_multiple_of(BLOCK) {
            self.blocks.push(vec![0; if self.len == 0 { 0 } else { BLOCK * format.stride + PADDING }]);
        }
        let (block, at) = (&mut self.blocks[self.len / BLOCK], self.len % BLOCK * format.stride);
        if block.len() < at + format.stride + PADDING {
            block.resize((2 * (at + format.stride)).min(BLOCK * format.stride) + PADDING, 0);
        }
        block[at..at + HINT_BYTES].copy_from_slice(&hint.to_le_bytes());
        for (word, value) in key.iter().enumerate() {
            block[at + HINT_BYTES + 8 * word..][..8].copy_from_slice(&value.to_le_bytes());
        }
        self.len += 1;
    }

    /// A key's index, or else the free slot for it.
    #[inline(always)]
    fn probe(&self, format: Format, table: &[u32], hash: u64, key: &[u64]) -> Result<usize, usize> {
        let (mut at, check) = (format.home(hash), format.check_bits(hash));
        loop {
            let slot = table[at];
            if slot == 0 {
                return Err(at);
            }
            if slot & !format.index_mask == check {
                let index = (slot & format.index_mask) as usize - 1;
                let record = self.record(format, index);
                if key.iter().enumerate().all(|(at, &word)| word == format.word(record, at)) {
                    return Ok(index);
                }
            }
            at = if at + 1 == table.len() { 0 } else { at + 1 };
        }
    }

    fn insert<'p>(
        &mut self,
        format: Format,
        table: &mut [u32],
        buckets: impl Iterator<Item = &'p [u64]> + Clone,
        merge: fn(u32, u32) -> u32,
    ) {
        let records = buckets.map(|bucket| bucket.chunks_exact(format.words + 2));
        // These loads do not depend on each other, so their cache misses overlap.
        std::hint::black_box(
            records
                .clone()
                .map(|bucket| bucket.fold(0, |sum, record| sum ^ table[format.home(record[0])]))
                .fold(0, |a, b| a ^ b),
        );
        for bucket in records {
            for record in bucket {
                let (hash, parent, tag, key) = (record[0], record[1] >> 32, record[1] as u32, &record[2..]);
                match self.probe(format, table, hash, key) {
                    Ok(index) => {
                        if let Some(waiting) = (index + self.tags.len()).checked_sub(self.len) {
                            self.tags[waiting] = merge(self.tags[waiting], tag);
                        }
                    }
                    Err(free) => {
                        self.append(format, parent as u16, key);
                        self.tags.push(tag);
                        table[free] = format.check_bits(hash) | self.len as u32;
                    }
                }
            }
        }
    }
}

/// Hashes a key by tabulation. Each bit of each field has its own random word, wherever the layout puts it.
pub struct Hasher(Vec<[u64; 256]>);

fn scramble(value: u64) -> u64 {
    let value = (value ^ value >> 32).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    (value ^ value >> 29).wrapping_mul(0xbf58_476d_1ce4_e5b9)
}

impl Hasher {
    fn new(layout: &Layout) -> Hasher {
        let mut tables = vec![[0; 256]; 8 * layout.words];
        for (field, place) in layout.places.iter().enumerate() {
            for bit in 0..place.mask.count_ones() {
                let at = (place.word * 64 + place.shift + bit) as usize;
                tables[at / 8][1 << (at % 8)] =
                    scramble(scramble(((field as u64) << 6 | u64::from(bit)) + 1)).rotate_left(29);
            }
        }
        for table in &mut tables[..layout.bytes] {
            (1..256usize).for_each(|byte| table[byte] = table[byte & (byte - 1)] ^ table[byte & byte.wrapping_neg()]);
        }
        Hasher(tables)
    }

    #[inline(always)]
    fn word(&self, at: usize, word: u64) -> u64 {
        self.0[8 * at..][..8]
            .iter()
            .zip(word.to_le_bytes())
            .fold(0, |sum, (table, byte)| sum ^ table[usize::from(byte)])
    }

    /// The hash before its last, non-linear step.
    #[inline(always)]
    pub fn sum(&self, key: &[u64]) -> u64 {
        key.iter().enumerate().fold(0, |sum, (at, &word)| sum ^ self.word(at, word))
    }

    #[inline(always)]
    pub fn hash(&self, key: &[u64]) -> u64 {
        scramble(self.sum(key))
    }

    /// The hash of a key that is much like another, whose `sum` is known.
    #[inline(always)]
    pub fn hash_near(&self, key: &[u64], other: &[u64], sum: u64) -> u64 {
        if key.len() <= 2 {
            return self.hash(key);
        }
        scramble(
            key.iter()
                .zip(other)
                .enumerate()
                .filter(|(_, (a, b))| a != b)
                .fold(sum, |sum, (at, (a, b))| sum ^ self.word(at, a ^ b)),
        )
    }
}

pub struct Store {
    layout: Layout,
    format: Format,
    pub hasher: Hasher,
    shards: Vec<Shard>,
    /// Every shard's table, end to end.
    tables: Option<MmapMut>,
    /// The shards with tags.
    waiting: u64,
    pub len: u64,
}

impl Store {
    pub fn new(layout: &Layout) -> Store {
        let shards = (0..SHARDS).map(|_| Shard::default()).collect();
        Store {
            layout: layout.clone(),
            format: Format::new(layout, 0),
            hasher: Hasher::new(layout),
            shards,
            tables: None,
            waiting: 0,
            len: 0,
        }
    }

    /// Above every id.
    pub fn id_limit(&self) -> usize {
        self.shards.iter().map(|shard| shard.len).max().unwrap_or(0) << SHARD_BITS
    }

    /// Every id, in rising order, which is nearly the order in which the states were found.
    pub fn ids(&self) -> impl Iterator<Item = StateId> + use<> {
        let lengths: Vec<usize> = self.shards.iter().map(|shard| shard.len).collect();
        (0..self.id_limit()).filter(move |id| id >> SHARD_BITS < lengths[id % SHARDS]).map(|id| id as StateId)
    }

    pub fn contains(&self, id: StateId) -> bool {
        (id as usize >> SHARD_BITS) < self.shards[id as usize % SHARDS].len
    }

    #[inline(always)]
    pub fn read(&self, id: StateId, key: &mut Vec<u64>) {
        key.resize(self.format.words, 0);
        self.shards[id as usize % SHARDS].read(self.format, id as usize >> SHARD_BITS, key);
    }

    pub fn key(&self, id: StateId) -> Vec<u64> {
        let mut key = Vec::new();
        self.read(id, &mut key);
        key
    }

    /// The states among which this one's parent is, oldest first.
    pub fn possible_parents(&self, id: StateId) -> impl Iterator<Item = StateId> + use<> {
        let record = self.shards[id as usize % SHARDS].record(self.format, id as usize >> SHARD_BITS);
        let hint = u16::from_le_bytes([record[0], record[1]]);
        let end = self.shards[usize::from(hint) % SHARDS].len << SHARD_BITS;
        (usize::from(hint)..end).step_by(1 << u16::BITS).map(|id| id as StateId)
    }

    /// Looks up keys that lie end to end, in stages, so that their cache misses overlap.
    pub fn find_all(&self, keys: &[u64], mut found: impl FnMut(Option<StateId>)) {
        let (format, tables) =
            (self.format, bytemuck::cast_slice::<u8, u32>(self.tables.as_deref().unwrap_or_default()));
        for batch in keys.chunks(format.words * 256) {
            let hashes: Vec<u64> = batch.chunks_exact(format.words).map(|key| self.hasher.hash(key)).collect();
            std::hint::black_box(
                hashes.iter().fold(0, |sum, &hash| sum ^ tables[shard_of(hash) * format.slots + format.home(hash)]),
            );
            let likely = |&hash: &u64| {
                let run = tables[shard_of(hash) * format.slots..][..format.slots][format.home(hash)..]
                    .iter()
                    .take_while(|slot| **slot != 0);
                let slot = run.into_iter().find(|slot| *slot & !format.index_mask == format.check_bits(hash))?;
                Some(self.shards[shard_of(hash)].record(format, (slot & format.index_mask) as usize - 1))
            };
            let records: Vec<&[u8]> = hashes.iter().filter_map(likely).collect();
            std::hint::black_box(records.iter().fold(0, |sum, record| sum ^ record[0] ^ record[format.stride - 1]));
            for (hash, key) in hashes.into_iter().zip(batch.chunks_exact(format.words)) {
                let shard = shard_of(hash);
                found(
                    self.shards[shard]
                        .probe(format, &tables[shard * format.slots..][..format.slots], hash, key)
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

    /// Adds the states that are new, in order. A state that arrives again before it is handed out gets the `merge` of its tags.
    pub fn insert(
        &mut self,
        parcels: &[&Parcel],
        merge: fn(u32, u32) -> u32,
        watchdog: &Watchdog,
    ) -> Result<(), GaveUp> {
        let (used, words) = (parcels.iter().fold(0, |used, parcel| used | parcel.used), self.format.words);
        let buckets = |shard: usize| parcels.iter().map(move |parcel| &parcel.buckets[shard][..]);
        let needed = members(used)
            .map(|shard| self.shards[shard].len + buckets(shard).map(<[u64]>::len).sum::<usize>() / (words + 2))
            .max();
        self.reserve(needed.unwrap_or(0), watchdog)?;
        let (format, tables) =
            (self.format, bytemuck::cast_slice_mut::<u8, u32>(self.tables.as_deref_mut().unwrap_or_default()));
        let insert = |at: usize, shard: &mut Shard, table: &mut [u32]| {
            let before = shard.len;
            shard.insert(format, table, buckets(at), merge);
            (shard.len - before) as u64
        };
        self.len += if parcels.iter().map(|parcel| parcel.len).sum::<usize>() < PARALLEL {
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

    /// Hands out the states added since the last call, with their tags.
    pub fn take_new(&mut self, into: &mut Vec<(StateId, u32)>) {
        into.reserve_exact(members(self.waiting).map(|at| self.shards[at].tags.len()).sum());
        for at in members(std::mem::take(&mut self.waiting)) {
            let shard = &mut self.shards[at];
            let first = shard.len - shard.tags.len();
            into.extend(
                shard.tags.drain(..).zip(first..).map(|(tag, index)| ((index << SHARD_BITS | at) as StateId, tag)),
            );
        }
    }

    /// Makes each table large enough for `states`, by building it anew from the records.
    fn reserve(&mut self, states: usize, watchdog: &Watchdog) -> Result<(), GaveUp> {
        if states * 5 < self.format.slots * 4 || states == 0 {
            return Ok(());
        }
        if states > MAX_PER_SHARD {
            return Err(GaveUp::TooLarge(None, "one process can hold about 4.2 billion states".into()));
        }
        let slots = if states < 1 << 14 { 4 * states + 16 } else { 9 * states / 4 };
        let bytes = |slots| SHARDS * slots * size_of::<u32>();
        if !watchdog.has_room((bytes(slots) - bytes(self.format.slots)) as u64) {
            return Err(GaveUp::Stopped);
        }
        // The new pages cost nothing until they are written, and by then the old ones are gone.
        let per_task = self.shards_per_task();
        let tables = self.tables.insert(
            MmapMut::map_anon(bytes(slots))
                .map_err(|error| GaveUp::TooLarge(None, format!("no more memory: {error}")))?,
        );
        #[cfg(target_os = "linux")]
        let _only_advice = tables.advise(memmap2::Advice::HugePage);
        self.format = Format::new(&self.layout, slots);
        let (format, hasher) = (self.format, &self.hasher);
        let rebuild = |(shard, table): (&Shard, &mut [u32])| {
            let (mut key, mut hashes) = (vec![0; format.words], Vec::new());
            for first in (0..shard.len).step_by(256) {
                hashes.clear();
                hashes.extend(
                    (first..shard.len.min(first + 256))
                        .map(|index| (shard.read(format, index, &mut key), hasher.hash(&key)).1),
                );
                std::hint::black_box(hashes.iter().fold(0, |sum, &hash| sum ^ table[format.home(hash)]));
                for (&hash, number) in hashes.iter().zip(first as u32 + 1..) {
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

    /// Rewrites the records for a newer layout.
    pub fn adopt(&mut self, layout: &Layout) {
        if layout.version == self.layout.version {
            return;
        }
        let (moves, old, new, per_task) = (
            layout.moves_from(&self.layout),
            self.format,
            Format::new(layout, self.format.slots),
            self.shards_per_task(),
        );
        self.shards.par_iter_mut().with_min_len(per_task).for_each(|shard| {
            let (blocks, len) = (std::mem::take(&mut shard.blocks), std::mem::take(&mut shard.len));
            let (mut before, mut after) = (vec![0; old.words], vec![0; new.words]);
            for block in blocks {
                for at in 0..BLOCK.min(len - shard.len) {
                    let record = &block[at * old.stride..];
                    before.iter_mut().enumerate().for_each(|(at, word)| *word = old.word(record, at));
                    moves.iter().for_each(|(from, to)| to.set(&mut after, from.get(&before)));
                    shard.append(new, u16::from_le_bytes([record[0], record[1]]), &after);
                }
            }
        });
        (self.layout, self.format, self.hasher) = (layout.clone(), new, Hasher::new(layout));
    }
}
