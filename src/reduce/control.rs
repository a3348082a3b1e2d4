//! Control states: the coarse view of local states on which facts are learnt, so that they carry over to new ones.

use super::Symmetry;
use crate::eval::bytes;
use crate::model::{BEHAVIOR, Type, Value};
use crate::system::System;
use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;
use std::ops::Range;

/// How many bool and plain enum variables count.
const MAX_FLAGS: usize = 4;

/// A control state is an instance's status, its behavior and its first flags. Symmetric instances share theirs.
pub struct Controls {
    /// For each instance: those that it can trade names with, itself included.
    pub orbits: Vec<Range<usize>>,
    known: IndexSet<(usize, Vec<Value>), FxBuildHasher>,
    /// By instance and local state.
    of: Vec<Vec<u32>>,
}

impl Controls {
    pub fn new(system: &System, symmetry: &Symmetry) -> Controls {
        let model = system.model();
        let orbit = |instance| {
            let actor = model.actor_of(instance);
            let part = symmetry.parts(&actor.sort).into_iter().find(|part| part.contains(&model.index_of(instance)));
            part.map_or(instance..instance + 1, |part| {
                actor.first_instance() + part.start..actor.first_instance() + part.end
            })
        };
        Controls {
            orbits: system.actors().map(orbit).collect(),
            known: IndexSet::default(),
            of: vec![Vec::new(); system.actors().end],
        }
    }

    pub fn len(&self) -> usize {
        self.known.len()
    }

    #[inline]
    pub fn of(&self, instance: usize, local: u32) -> usize {
        self.of[instance][local as usize] as usize
    }

    pub fn update(&mut self, system: &System) {
        for (instance, of) in self.of.iter_mut().enumerate() {
            for (id, local) in system.locals(instance).iter().enumerate().skip(of.len()) {
                let is_flag = |ty: &Type| matches!(ty, Type::Bool | Type::Data(_)) && ty.is_scalar();
                let mut control = vec![Value::Int(local.status as i64), Value::Int(local.behavior.into())];
                if system.stored_types(instance).skip(BEHAVIOR + 1).any(is_flag) {
                    let fields = system
                        .stored_types(instance)
                        .zip(bytes::values(system.stored_types(instance), system.local_bytes(instance, id as u32)));
                    control.extend(
                        fields.skip(BEHAVIOR + 1).filter(|(ty, _)| is_flag(ty)).map(|(_, value)| value).take(MAX_FLAGS),
                    );
                }
                of.push(self.known.insert_full((self.orbits[instance].start, control)).0 as u32);
            }
        }
    }
}
