//! Permutations of symmetric sorts, applied to values, local states and channels.

use crate::eval::bytes;
use crate::model::{Model, Sort, Type, Value};
use crate::semantics::Mail;
use crate::system::System;
use rustc_hash::FxHashMap;
use std::ops::Range;

/// The largest sort that is treated as symmetric.
pub const MAX_VALUES: usize = 256;

/// For each sort, the new index of each of its values. A sort with none keeps its names.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
pub struct Renaming(pub Vec<Vec<u8>>);

/// The contents of a field, by value.
pub enum Contents {
    Local(usize, Vec<u8>),
    /// In order, and not empty.
    Queue(Vec<Mail>),
}

impl Renaming {
    /// A swap and a rotation, which together make every permutation of these values.
    pub fn generators(model: &Model, sort: &Sort, values: Range<usize>) -> Vec<Renaming> {
        let ends = [values.start + 2, values.end].into_iter().take(values.len().saturating_sub(1));
        let rotation = |end| {
            let mut images = vec![Vec::new(); model.sorts.len()];
            images[sort.id] = (0..sort.count()).map(|index| index as u8).collect();
            images[sort.id][values.start..end].rotate_left(1);
            Renaming(images)
        };
        ends.map(rotation).collect()
    }

    /// Swaps a value with the one before it.
    pub fn swap(model: &Model, sort: &Sort, second: usize) -> Renaming {
        Renaming::generators(model, sort, second - 1..second + 1).swap_remove(0)
    }

    fn index(&self, sort: usize, index: usize) -> usize {
        self.0[sort].get(index).map_or(index, |&image| image.into())
    }

    pub fn instance(&self, model: &Model, instance: usize) -> usize {
        model.actor_of(instance).first_instance() + self.index(model.instances[instance], model.index_of(instance))
    }

    fn scalar(&self, value: i64, ty: &Type) -> i64 {
        ty.sort().map_or(value, |sort| self.index(sort.id, value as usize) as i64)
    }

    pub fn value(&self, value: &Value, ty: &Type) -> Value {
        value.mapped(ty, &|value, ty| self.scalar(value, ty))
    }

    fn stored<'t>(&self, types: impl Iterator<Item = &'t Type> + Clone, stored: &[u8]) -> Vec<u8> {
        bytes::mapped(types, stored, &|value, ty| self.scalar(value, ty))
    }

    pub fn mail(&self, model: &Model, mail: &Mail) -> Mail {
        let message = self.stored([&model.message].into_iter(), &mail.message);
        Mail {
            receiver: self.instance(model, mail.receiver),
            sender: self.instance(model, mail.sender),
            message,
            age: mail.age,
        }
    }

    pub fn local(&self, system: &System, instance: usize, local: u32) -> (usize, Vec<u8>) {
        (
            self.instance(system.model(), instance),
            self.stored(system.stored_types(instance), system.local_bytes(instance, local)),
        )
    }

    /// What the contents of a field become. The id is not 0.
    pub fn contents(&self, system: &System, field: usize, id: u32) -> Contents {
        match system.channel_in(field) {
            Some(channel) => Contents::Queue(
                channel
                    .letters(id)
                    .map(|letter| self.mail(system.model(), &system.mail_in_flight(channel.receiver, letter)))
                    .collect(),
            ),
            None => {
                let (instance, state) = self.local(system, field, id);
                Contents::Local(instance, state)
            }
        }
    }
}

impl Contents {
    /// Its field and id, if the tables have it.
    pub fn find(&self, system: &System) -> Option<(usize, u32)> {
        match self {
            Contents::Local(instance, state) => Some((*instance, system.find_local(*instance, state)?)),
            Contents::Queue(queue) => system.find_queue(queue),
        }
    }

    pub fn intern(&self, system: &mut System) {
        match self {
            Contents::Local(instance, state) => _ = system.intern_local(*instance, state),
            Contents::Queue(queue) => _ = system.intern_queue(queue),
        }
    }
}

/// A renaming of all the values that may trade names, numbered across their sorts.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Permutation(pub(super) Vec<u16>);

impl Permutation {
    pub fn inverse(&self) -> Permutation {
        let mut inverse = self.0.clone();
        for (&image, name) in self.0.iter().zip(0..) {
            inverse[usize::from(image)] = name;
        }
        Permutation(inverse)
    }

    pub fn then(&self, next: &Permutation) -> Permutation {
        Permutation(self.0.iter().map(|&image| next.0[usize::from(image)]).collect())
    }

    /// Sims's filter: adds it to the generators of a group, which keeps one for each first moved name and its image.
    pub fn sift_into(mut self, generators: &mut FxHashMap<(u16, u16), Permutation>) {
        while let Some(moved) = (0..).zip(self.0.iter().copied()).find(|(name, image)| name != image) {
            match generators.get(&moved) {
                Some(known) => self = self.then(&known.inverse()),
                None => {
                    generators.insert(moved, self);
                    return;
                }
            }
        }
    }
}
