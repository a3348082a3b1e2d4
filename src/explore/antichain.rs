//! The store under covering: of the states that differ only in what is in flight, it keeps those that no other covers.
//!
//! The hash then leaves the channels out, so such states meet in one run of slots, in one shard, in one process.

use super::records::Formats;
use super::store::{Shard, Table};
use crate::system::CoveringOrder;
use std::cmp::Ordering;

/// Past this many slots for one state, covering is given up.
const MAX_PROBES: usize = 4096;

/// What covering has saved and cost.
#[derive(Clone, Copy, Debug, Default, serde::Serialize, serde::Deserialize)]
pub struct CoveringCounts {
    /// States that were passed over for a larger one.
    pub covered: u64,
    /// Those of them that had been stored.
    pub superseded: u64,
    pub comparisons: u64,
    /// States that found no place. With any, the search is worthless.
    pub lost: u64,
}

impl std::iter::Sum for CoveringCounts {
    fn sum<I: Iterator<Item = Self>>(all: I) -> Self {
        all.fold(Self::default(), |a, b| CoveringCounts {
            covered: a.covered + b.covered,
            superseded: a.superseded + b.superseded,
            comparisons: a.comparisons + b.comparisons,
            lost: a.lost + b.lost,
        })
    }
}

impl Shard {
    /// The slot for a key, unless a stored one covers it. Those that it covers are marked, and their slots are free again.
    pub(super) fn probe_antichain(
        &mut self,
        (formats, format, table): (&Formats, Table, &[u32]),
        order: &CoveringOrder,
        hash: u64,
        key: &[u64],
    ) -> Option<usize> {
        let mut reusable = None;
        self.scratch.resize(key.len(), 0);
        let home = format.home(hash);
        for at in (home..table.len()).chain(0..home).take(MAX_PROBES) {
            if table[at] == 0 {
                return reusable.or(Some(at));
            }
            let index = format.index(table[at]);
            if format.fits(table[at], hash) && !self.covered.contains(index) {
                self.records.read(formats, index, &mut self.scratch);
                self.counts.comparisons += 1;
                match order.compare(&self.scratch, key) {
                    Some(Ordering::Equal) => return None,
                    Some(Ordering::Greater) => {
                        self.counts.covered += 1;
                        return None;
                    }
                    Some(Ordering::Less) => {
                        self.counts.covered += 1;
                        self.counts.superseded += 1;
                        self.covered.grow_and_insert(index);
                    }
                    None => {}
                }
            }
            if self.covered.contains(index) {
                reusable.get_or_insert(at);
            }
        }
        self.counts.lost += 1;
        None
    }
}
