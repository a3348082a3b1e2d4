//! The two containers that the step tables are made of.

use hashbrown::HashTable;
use rustc_hash::{FxBuildHasher, FxHashMap};
use std::hash::BuildHasher;

/// Byte strings, numbered densely in the order in which they were first seen.
#[derive(Default)]
pub struct Pool {
    bytes: Vec<u8>,
    ends: Vec<usize>,
    /// Each id with half of its hash, so that growing reads no strings.
    index: HashTable<(u32, u32)>,
    /// Of all the strings, in order.
    pub digest: u64,
}

fn spread(hash: u32) -> u64 {
    u64::from(hash) << 32 | u64::from(hash)
}

impl Pool {
    /// A pool in which the empty string is number 0.
    pub fn with_empty() -> Pool {
        let mut pool = Pool::default();
        pool.intern(&[]);
        pool
    }

    pub fn len(&self) -> usize {
        self.ends.len()
    }

    /// About how much memory it takes.
    pub fn size(&self) -> usize {
        self.bytes.len() + 24 * self.len()
    }

    #[inline]
    pub fn get(&self, id: u32) -> &[u8] {
        &self.bytes[id.checked_sub(1).map_or(0, |before| self.ends[before as usize])..self.ends[id as usize]]
    }

    pub fn find(&self, item: &[u8]) -> Option<u32> {
        self.probe(item, FxBuildHasher.hash_one(item) as u32)
    }

    fn probe(&self, item: &[u8], hash: u32) -> Option<u32> {
        self.index.find(spread(hash), |&(id, own)| own == hash && self.get(id) == item).map(|found| found.0)
    }

    /// The item's number, and whether it is new.
    pub fn intern(&mut self, item: &[u8]) -> (u32, bool) {
        let hash = FxBuildHasher.hash_one(item) as u32;
        if let Some(id) = self.probe(item, hash) {
            return (id, false);
        }
        let id = self.ends.len() as u32;
        self.digest = FxBuildHasher.hash_one((self.digest, hash));
        self.bytes.extend_from_slice(item);
        self.ends.push(self.bytes.len());
        self.index.insert_unique(spread(hash), (id, hash), |&(_, hash)| spread(hash));
        (id, true)
    }
}

/// A cell of a [`Grid`] that has not been filled in.
pub const MISSING: u32 = u32::MAX;

/// A table of two small numbers. It is an array until that would be mostly empty.
#[derive(Default)]
pub struct Grid {
    cells: Vec<u32>,
    columns: u32,
    filled: usize,
    sparse: FxHashMap<u64, u32>,
}

impl Grid {
    #[inline(always)]
    pub fn get(&self, row: u32, column: u32) -> u32 {
        if column < self.columns {
            *self.cells.get(row as usize * self.columns as usize + column as usize).unwrap_or(&MISSING)
        } else {
            *self.sparse.get(&(u64::from(row) << 32 | u64::from(column))).unwrap_or(&MISSING)
        }
    }

    pub fn set(&mut self, row: u32, column: u32, value: u32) {
        self.filled += 1;
        let columns = self.columns.max((column + 1).next_power_of_two());
        let size = (self.cells.len() / self.columns.max(1) as usize).max(row as usize + 1) * columns as usize;
        if !self.sparse.is_empty() || size > 16 * self.filled + (1 << 14) {
            if self.sparse.is_empty() {
                self.sparse = self
                    .entries()
                    .map(|(row, column, value)| (u64::from(row) << 32 | u64::from(column), value))
                    .collect();
                self.cells = Vec::new();
                self.columns = 0;
            }
            self.sparse.insert(u64::from(row) << 32 | u64::from(column), value);
            return;
        }
        if columns > self.columns {
            let mut wider = vec![MISSING; size];
            self.entries()
                .for_each(|(row, column, value)| wider[row as usize * columns as usize + column as usize] = value);
            self.cells = wider;
            self.columns = columns;
        }
        self.cells.resize(size, MISSING);
        self.cells[row as usize * columns as usize + column as usize] = value;
    }

    /// Every filled cell: its row, its column and its value.
    pub fn entries(&self) -> impl Iterator<Item = (u32, u32, u32)> {
        let dense = self.cells.iter().enumerate().filter(|(_, value)| **value != MISSING);
        let dense =
            dense.map(|(at, &value)| ((at / self.columns as usize) as u32, (at % self.columns as usize) as u32, value));
        dense.chain(self.sparse.iter().map(|(&cell, &value)| ((cell >> 32) as u32, cell as u32, value)))
    }
}
