//! Where a state belongs: its process and its shard, and states on their way there.

use super::hasher::Hasher;
use super::store::StateId;

pub const SHARD_BITS: u32 = 6;
pub const SHARDS: usize = 1 << SHARD_BITS;

/// Which states a store holds: on a cluster, those whose hash picks its process.
#[derive(Clone, Copy)]
pub struct Part {
    pub process: usize,
    pub count: usize,
}

impl Part {
    pub const WHOLE: Part = Part { process: 0, count: 1 };

    /// The hash is mixed again, since the store has a use for all its bits.
    #[inline(always)]
    pub fn owner(self, hash: u64) -> usize {
        (((hash.wrapping_mul(0xd6e8_feb8_6659_fd93) >> 32) * self.count as u64) >> 32) as usize
    }

    #[inline(always)]
    pub fn bits(self) -> u32 {
        self.count.next_power_of_two().trailing_zeros()
    }

    /// What a state's children keep of it: its process, and the low bits of its id.
    #[inline(always)]
    pub fn hint(self, id: StateId) -> u16 {
        (id << self.bits()) as u16 | self.process as u16
    }

    pub fn hinted(self, hint: u16) -> usize {
        usize::from(hint) % (1 << self.bits())
    }
}

/// States on their way into the store: for each shard, the hash, the hint and tag, and the key of each.
pub struct Outbox {
    pub buckets: [Vec<u64>; SHARDS],
    pub used: u64,
    pub len: usize,
}

impl Default for Outbox {
    fn default() -> Self {
        Outbox { buckets: std::array::from_fn(|_| Vec::new()), used: 0, len: 0 }
    }
}

pub fn members(mut set: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let first = set.trailing_zeros() as usize;
        set &= set.wrapping_sub(1);
        (first < SHARDS).then_some(first)
    })
}

impl Outbox {
    #[inline(always)]
    pub fn push(&mut self, hash: u64, hint: u16, tag: u32, key: &[u64]) {
        let shard = shard_of(hash);
        let meta = u64::from(hint) << 32 | u64::from(tag);
        let bucket = &mut self.buckets[shard];
        match *key {
            [a] => bucket.extend([hash, meta, a]),
            [a, b] => bucket.extend([hash, meta, a, b]),
            _ => bucket.extend([hash, meta].iter().chain(key)),
        }
        self.used |= 1 << shard;
        self.len += 1;
    }

    /// Takes out the states that belong to other processes, and adds them, without their hashes, to a list for each.
    pub fn export(&mut self, part: Part, words: usize, exports: &mut [Vec<u64>]) {
        for shard in members(self.used) {
            let bucket = &mut self.buckets[shard];
            let mut kept = 0;
            for at in (0..bucket.len()).step_by(words + 2) {
                let owner = part.owner(bucket[at]);
                if owner == part.process {
                    bucket.copy_within(at..at + words + 2, kept);
                    kept += words + 2;
                } else {
                    exports[owner].extend(&bucket[at + 1..at + words + 2]);
                    self.len -= 1;
                }
            }
            bucket.truncate(kept);
        }
    }

    pub fn import(&mut self, exported: &[u64], words: usize, hasher: &Hasher) {
        for record in exported.chunks_exact(words + 1) {
            self.push(hasher.hash(&record[1..]), (record[0] >> 32) as u16, record[0] as u32, &record[1..]);
        }
    }

    pub fn clear(&mut self) {
        members(std::mem::take(&mut self.used)).for_each(|shard| self.buckets[shard].clear());
        self.len = 0;
    }
}

#[inline(always)]
pub fn shard_of(hash: u64) -> usize {
    (hash >> (u64::BITS - SHARD_BITS)) as usize
}
