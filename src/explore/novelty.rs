//! What is new in a random run: a local state, a pair of them, or a whole vector of them.

use crate::system::System;
use rustc_hash::{FxBuildHasher, FxHashSet};
use std::hash::BuildHasher;

/// Hashes of what has been met. They depend on values alone, so they mean the same to every walker.
pub type Seen = FxHashSet<u64>;

#[derive(Clone, Copy)]
pub struct Discovery {
    /// 0 for a local state, 1 for a pair, 2 for a vector, and 3 for what the monitors have seen.
    pub class: usize,
    pub hash: u64,
    /// How far into its run it is.
    pub steps: u32,
}

impl Discovery {
    pub const CLASSES: usize = 4;
}

/// For each instance: the hash of each of its local states. Instances of one actor hash alike.
#[derive(Default)]
pub struct LocalHashes(Vec<Vec<u64>>);

impl LocalHashes {
    pub fn update(&mut self, system: &System) {
        self.0.resize(system.model().instances.len(), Vec::new());
        for (instance, hashes) in self.0.iter_mut().enumerate() {
            let hash = |local| {
                FxBuildHasher.hash_one((system.model().instances[instance], system.local_bytes(instance, local)))
            };
            hashes.extend((hashes.len() as u32..system.locals(instance).len() as u32).map(hash));
        }
    }

    /// Calls `found` with the class and the hash of each thing that a step of `mover` has led to.
    pub fn visit(&self, system: &System, key: &[u64], mover: usize, mut found: impl FnMut(usize, u64)) {
        let hash = |instance: usize| self.0[instance][system.id(key, instance) as usize];
        let own = hash(mover);
        found(0, own);
        for other in system.actors().filter(|&other| other != mover) {
            found(1, own.wrapping_add(hash(other)));
        }
        found(2, (0..self.0.len()).map(hash).fold(1, u64::wrapping_add));
        if let Some(watched) = (system.actors().end..self.0.len()).map(hash).reduce(u64::wrapping_add) {
            found(3, watched);
        }
    }
}
