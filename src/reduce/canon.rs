//! One representative for each orbit of states, by colour refinement and individualisation (as in McKay's nauty).
//!
//! Each symmetric value gets a colour from the roles that it plays in the state, and values are renamed in order of
//! colour. Values of one colour that can be swapped without changing the state need no choice. Otherwise each is
//! tried first in turn, and the least result is taken.

use super::rename::{Permutation, Renaming};
use super::{Gap, Symmetry};
use crate::eval::bytes;
use crate::model::{Model, Type, Value};
use crate::system::{Pool, System};
use rustc_hash::FxHashMap;
use std::ops::Range;

/// Past this many orders for one state, the best so far will do, unless the form must be exact.
const MAX_LEAVES: usize = 64;
const MAX_REMEMBERED: usize = 1 << 20;

/// With no more renamings than this, what each makes of each id is kept in arrays.
const MAX_TABULATED: usize = 24;

/// A field and an id.
type Contents = (u32, u32);
const UNKNOWN: Contents = (u32::MAX, 0);

/// A value that may be renamed, numbered across all sorts.
type Name = u16;

fn mix(a: u64, b: u64) -> u64 {
    let product = u128::from(a ^ 0x243f_6a88_85a3_08d3) * u128::from(b ^ 0x1319_8a2e_0370_7344);
    (product >> 64) as u64 ^ product as u64
}

#[derive(Clone, Copy, PartialEq)]
pub enum Form {
    /// Now and then an orbit has more than one.
    Quick,
    /// Likewise, and what is in flight only breaks ties, so that states which cover each other get the same names.
    LocalsFirst,
    /// Liveness follows concrete states through the quotient, so it needs exactly one form for each orbit.
    Exact,
}

pub struct Canon {
    /// For each sort: the indices that may be renamed, and the name of the first.
    free: Vec<(Range<usize>, Name)>,
    /// For each name: the first of the part that it may move within.
    parts: Vec<Name>,
    /// For each field and id: its part of `roles`.
    mentions: Vec<Vec<Range<u32>>>,
    /// A name that some contents mention, and a hash of those contents that marks this name and hides all others.
    roles: Vec<(Name, u64)>,
    form: Form,
    is_tabulated: bool,
}

#[derive(Default)]
pub struct Scratch {
    /// The fields of the state that mention names: each with its id and its roles.
    fields: Vec<(usize, u32, Range<u32>)>,
    images: Vec<Name>,
    order: Vec<Name>,
    colours: Vec<u64>,
    /// The colours that count before those.
    first_colours: Vec<u64>,
    /// The images that gave `best`, for an exact form.
    chosen: Vec<Name>,
    /// The field and id that contents become, by where their roles start and a number for the images of their names.
    renamed: FxHashMap<(u32, u64), (u32, u32)>,
    /// The same where there are few renamings: for each, by where the contents' roles start. Also the one in `images`.
    tabulated: Vec<Vec<Contents>>,
    numbers: FxHashMap<Vec<Name>, usize>,
    number: Option<usize>,
    /// The same for a swap of two names.
    swapped: FxHashMap<(u32, Name, Name), Contents>,
    /// For each name: which of `fields` mention it. It is made when a swap is first tried.
    uses: Vec<Vec<u32>>,
    has_uses: bool,
    /// Numbers the lists of images that do not fit in one word.
    long_images: Pool,
    lookup: Vec<Name>,
    best: Vec<u64>,
    leaf: Vec<u64>,
    leaves: usize,
}

impl Scratch {
    pub fn chosen(&self) -> Permutation {
        Permutation(self.chosen.clone())
    }
}

impl Canon {
    pub fn new(model: &Model, symmetry: &Symmetry, form: Form) -> Canon {
        let mut parts = Vec::new();
        let free = model.sorts.iter().map(|sort| {
            let own = symmetry.parts(sort);
            let first = parts.len() as Name;
            let free = own.first().zip(own.last()).map_or(0..0, |(first, last)| first.start..last.end);
            let free = if parts.len() + free.len() > Name::MAX.into() { 0..0 } else { free };
            let start = |index| own.iter().find(|part| part.contains(&index)).map_or(index, |part| part.start);
            parts.extend(free.clone().map(|index| first + (start(index) - free.start) as Name));
            (free, first)
        });
        let free = free.collect();
        let factors = parts.iter().enumerate().map(|(name, &first)| name - usize::from(first) + 1);
        let is_tabulated = factors.fold(1, usize::saturating_mul) <= MAX_TABULATED;
        Canon { free, parts, mentions: Vec::new(), roles: Vec::new(), form, is_tabulated }
    }

    pub fn names(&self) -> Range<Name> {
        0..self.parts.len() as Name
    }

    fn name(&self, sort: usize, index: usize) -> Option<Name> {
        let (free, first) = &self.free[sort];
        free.contains(&index).then(|| first + (index - free.start) as Name)
    }

    /// A hash that no renaming changes. `show` stands in for each name.
    fn hash(&self, value: &Value, ty: &Type, show: &mut impl FnMut(Name) -> u64) -> u64 {
        match (value, ty) {
            (Value::Int(index), Type::Ref(sort)) => {
                self.name(sort.id, *index as usize).map_or(*index as u64, |name| mix(show(name), 7))
            }
            (Value::Int(number), _) => *number as u64,
            (Value::Variant(tag, payload), _) => payload
                .iter()
                .zip(ty.fields(*tag))
                .fold(*tag as u64, |sum, (part, ty)| mix(sum, self.hash(part, ty, show))),
            (Value::List(items), Type::Set(element)) => {
                items.iter().fold(0, |sum, item| sum.wrapping_add(mix(self.hash(item, element, show), 1)))
            }
            (Value::List(items), _) => {
                items.iter().fold(1, |sum, item| mix(sum, self.hash(item, ty.element().unwrap_or(ty), show)))
            }
            (Value::Map(entries), Type::Map(entry)) => entries.iter().fold(0, |sum, (key, value)| {
                sum.wrapping_add(mix(self.hash(key, &entry.0, show), self.hash(value, &entry.1, show)))
            }),
            (Value::Map(_), _) => 0,
        }
    }

    /// Works out the roles in the ids that are new since the last call.
    pub fn update(&mut self, system: &System) {
        let model = system.model();
        let reference =
            |instance| (Value::Int(model.index_of(instance) as i64), Type::Ref(model.actor_of(instance).sort.clone()));
        self.mentions.resize_with(system.layout().places.len(), || vec![Range::default()]);
        for field in (0..model.instances.len()).chain(system.channels().iter().map(|channel| channel.field)) {
            for id in self.mentions[field].len() as u32..system.id_count(field) as u32 {
                // Records of typed values: the first says whose the field is. A bag's records have no order.
                let mut records = Vec::new();
                let owner = system.channel_in(field).map_or(field, |channel| channel.receiver);
                match system.channel_in(field) {
                    Some(channel) => records.extend(channel.runs(id).iter().map(|run| {
                        let message =
                            (bytes::value(&model.message, system.message(owner, run.letter.id)), model.message.clone());
                        let sender = run.letter.sender();
                        vec![
                            (Value::Int(i64::from(run.count) << 32 | model.instances[sender] as i64), Type::Int),
                            (Value::Int(run.letter.age.into()), Type::Int),
                            reference(sender),
                            message,
                        ]
                    })),
                    None => {
                        let values = bytes::values(system.stored_types(field), system.local_bytes(field, id));
                        records.push(values.into_iter().zip(system.stored_types(field).cloned()).collect());
                    }
                }
                let head = reference(owner);
                let is_bag = system.channel_in(field).is_some_and(|channel| !channel.link.keeps_order());
                let hash = |show: &mut dyn FnMut(Name) -> u64| {
                    let mut show = |name| show(name);
                    let start = mix(self.hash(&head.0, &head.1, &mut show), model.instances[owner] as u64);
                    let records = records.iter().map(|record| {
                        record.iter().fold(start, |sum, (value, ty)| mix(sum, self.hash(value, ty, &mut show)))
                    });
                    records.fold(0, |sum: u64, record| if is_bag { sum.wrapping_add(record) } else { mix(sum, record) })
                };
                let mut names = Vec::new();
                hash(&mut |name| {
                    names.push(name);
                    0
                });
                names.sort_unstable();
                names.dedup();
                let roles: Vec<_> =
                    names.into_iter().map(|marked| (marked, hash(&mut |name| u64::from(name == marked)))).collect();
                self.mentions[field].push(self.roles.len() as u32..(self.roles.len() + roles.len()) as u32);
                self.roles.extend(roles);
            }
        }
    }

    fn roles(&self, range: &Range<u32>) -> &[(Name, u64)] {
        &self.roles[range.start as usize..range.end as usize]
    }

    pub fn renaming(&self, images: &[Name]) -> Renaming {
        let of_sort = |(free, first): &(Range<usize>, Name)| {
            let image = |index: usize| {
                if free.contains(&index) {
                    free.start + usize::from(images[usize::from(*first) + index - free.start] - first)
                } else {
                    index
                }
            };
            (0..free.end).map(|index| image(index) as u8).collect()
        };
        Renaming(self.free.iter().map(of_sort).collect())
    }

    /// What one of the state's fields becomes under `scratch.images`. `None` if the tables lack it.
    #[inline(always)]
    fn rename(&self, system: &System, scratch: &mut Scratch, at: usize) -> Option<(usize, u32)> {
        let Some(number) = scratch.number else { return self.rename_by_roles(system, scratch, at) };
        let start = scratch.fields[at].2.start as usize;
        if let Some(&(field, id)) = scratch.tabulated[number].get(start).filter(|known| **known != UNKNOWN) {
            return Some((field as usize, id));
        }
        let (field, id, _) = scratch.fields[at];
        let (field, id) = self.renaming(&scratch.images).contents(system, field, id).find(system)?;
        let table = &mut scratch.tabulated[number];
        table.resize(table.len().max(start + 1), UNKNOWN);
        table[start] = (field as u32, id);
        Some((field, id))
    }

    fn rename_by_roles(&self, system: &System, scratch: &mut Scratch, at: usize) -> Option<(usize, u32)> {
        let field = scratch.fields[at].0;
        let id = scratch.fields[at].1;
        let roles = self.roles(&scratch.fields[at].2);
        let bits = usize::BITS - self.parts.len().leading_zeros();
        let mut packed = 0u64;
        let mut moved = 0;
        for &(name, _) in roles {
            let image = scratch.images[usize::from(name)];
            packed = packed << bits | u64::from(image);
            moved |= image ^ name;
        }
        if moved == 0 {
            return Some((field, id));
        }
        if scratch.renamed.len() == MAX_REMEMBERED {
            scratch.renamed.clear();
            scratch.long_images = Pool::default();
        }
        if roles.len() * bits as usize > u64::BITS as usize {
            scratch.lookup.clear();
            scratch.lookup.extend(roles.iter().map(|&(name, _)| scratch.images[usize::from(name)]));
            packed = scratch.long_images.intern(bytemuck::cast_slice(&scratch.lookup)).0.into();
        }
        let lookup = (scratch.fields[at].2.start, packed);
        if let Some(&(field, id)) = scratch.renamed.get(&lookup) {
            return Some((field as usize, id));
        }
        let (field, id) = self.renaming(&scratch.images).contents(system, field, id).find(system)?;
        scratch.renamed.insert(lookup, (field as u32, id));
        Some((field, id))
    }

    /// Replaces a key by its orbit's representative. If that adds to the gaps, the key is of no use.
    pub fn canonicalize(&self, system: &System, key: &mut [u64], scratch: &mut Scratch, gaps: &mut Vec<Gap>) {
        scratch.fields.clear();
        scratch.colours.clear();
        scratch.colours.resize(self.parts.len(), 0);
        scratch.first_colours.clear();
        scratch.has_uses = false;
        let places = system.layout().places.len();
        let split = if self.form == Form::LocalsFirst { system.first_channel_field().min(places) } else { 0 };
        if split > 0 {
            self.colour(system, key, scratch, 0..split);
            for _ in 0..2 {
                if self.has_ties(&scratch.colours) {
                    self.refine(scratch);
                }
            }
        }
        scratch.first_colours.extend_from_slice(&scratch.colours);
        self.colour(system, key, scratch, split..places);
        scratch.leaves = 0;
        self.search(system, key, scratch, gaps, 0);
        key.copy_from_slice(&scratch.best);
    }

    fn has_ties(&self, colours: &[u64]) -> bool {
        colours
            .iter()
            .zip(&self.parts)
            .enumerate()
            .any(|(name, (colour, &first))| colours[first.into()..name].contains(colour))
    }

    /// Adds to the colours the roles that names play in these fields.
    #[inline]
    fn colour(&self, system: &System, key: &[u64], scratch: &mut Scratch, fields: Range<usize>) {
        for field in fields {
            let id = system.id(key, field);
            let Some(range) = self.mentions[field].get(id as usize).filter(|range| !range.is_empty()) else { continue };
            for &(name, role) in self.roles(range) {
                scratch.colours[usize::from(name)] = scratch.colours[usize::from(name)].wrapping_add(role);
            }
            scratch.fields.push((field, id, range.clone()));
        }
    }

    /// Mixes into each of the last colours those of the names that it shares fields with.
    fn refine(&self, scratch: &mut Scratch) {
        let start = scratch.colours.len() - self.parts.len();
        scratch.colours.extend_from_within(start..);
        let (new, old) = scratch.colours[start..].split_at_mut(self.parts.len());
        for roles in scratch.fields.iter().map(|field| self.roles(&field.2)).filter(|roles| roles.len() > 1) {
            let company =
                roles.iter().fold(0u64, |sum, &(name, role)| sum.wrapping_add(mix(role, old[usize::from(name)])));
            roles.iter().for_each(|&(name, role)| {
                new[usize::from(name)] = new[usize::from(name)].wrapping_add(mix(role, company))
            });
        }
        scratch.colours.truncate(start + self.parts.len());
    }

    fn can_swap(&self, system: &System, key: &[u64], scratch: &mut Scratch, a: Name, b: Name) -> bool {
        if !std::mem::replace(&mut scratch.has_uses, true) {
            scratch.uses.resize(self.parts.len(), Vec::new());
            scratch.uses.iter_mut().for_each(Vec::clear);
            for (field, at) in scratch.fields.iter().zip(0..) {
                self.roles(&field.2).iter().for_each(|&(name, _)| scratch.uses[usize::from(name)].push(at));
            }
        }
        if scratch.swapped.len() >= MAX_REMEMBERED {
            scratch.swapped.clear();
        }
        // A swap takes the fields that mention one name to those that mention the other, so those of one are enough.
        let [own, others] = [a, b].map(|name| &scratch.uses[usize::from(name)]);
        own.len() == others.len()
            && own.iter().all(|&at| {
                let (field, id, roles) = &scratch.fields[at as usize];
                let image = scratch.swapped.get(&(roles.start, a, b)).copied().or_else(|| {
                    let mut images = Vec::from_iter(self.names());
                    images.swap(a.into(), b.into());
                    let (field, id) = self.renaming(&images).contents(system, *field, *id).find(system)?;
                    scratch.swapped.insert((roles.start, a, b), (field as u32, id));
                    Some((field as u32, id))
                });
                image.is_some_and(|(field, id)| system.id(key, field as usize) == id)
            })
    }

    /// Sorts the names by the last colours, and gives the first run of equal ones whose order matters.
    fn first_choice(&self, system: &System, key: &[u64], scratch: &mut Scratch) -> Option<Range<usize>> {
        let names = self.parts.len();
        let start = scratch.colours.len() - self.parts.len();
        let class = |scratch: &Scratch, at: usize| {
            Some(usize::from(scratch.order[at]))
                .map(|name| (self.parts[name], scratch.first_colours[name], scratch.colours[start + name]))
        };
        scratch.order.clear();
        scratch.order.extend(0..names as Name);
        scratch.order.sort_unstable_by_key(|&name| {
            (
                self.parts[usize::from(name)],
                scratch.first_colours[usize::from(name)],
                scratch.colours[start + usize::from(name)],
                name,
            )
        });
        let mut first = 0;
        while first < names {
            let end = (first + 1..names).find(|&at| class(scratch, at) != class(scratch, first)).unwrap_or(names);
            if !(first + 1..end).all(|at| self.can_swap(system, key, scratch, scratch.order[at - 1], scratch.order[at]))
            {
                return Some(first..end);
            }
            first = end;
        }
        None
    }

    fn search(&self, system: &System, key: &[u64], scratch: &mut Scratch, gaps: &mut Vec<Gap>, depth: u64) {
        let mut choice = self.first_choice(system, key, scratch);
        for _ in 0..2 {
            if choice.is_some() {
                self.refine(scratch);
                choice = self.first_choice(system, key, scratch);
            }
        }
        let Some(tied) = choice else { return self.leaf(system, key, scratch, gaps) };
        let tied = scratch.order[tied].to_vec();
        let start = scratch.colours.len() - self.parts.len();
        for (at, &name) in tied.iter().enumerate() {
            let is_enough = scratch.leaves >= MAX_LEAVES && self.form != Form::Exact
                || scratch.leaves > 0 && system.budget().is_spent();
            if !is_enough && !tied[..at].iter().any(|&earlier| self.can_swap(system, key, scratch, earlier, name)) {
                scratch.colours.extend_from_within(start..);
                let colour = &mut scratch.colours[start + self.parts.len() + usize::from(name)];
                *colour = mix(*colour, depth);
                self.search(system, key, scratch, gaps, depth + 1);
                scratch.colours.truncate(start + self.parts.len());
            }
        }
    }

    fn leaf(&self, system: &System, key: &[u64], scratch: &mut Scratch, gaps: &mut Vec<Gap>) {
        let places = &system.layout().places;
        scratch.images.resize(self.parts.len(), 0);
        scratch.order.iter().zip(0..).for_each(|(&name, image)| scratch.images[usize::from(name)] = image);
        key.clone_into(&mut scratch.leaf);
        let moved = if scratch.images.is_sorted() { 0 } else { scratch.fields.len() };
        if self.is_tabulated && moved > 0 {
            scratch.number = Some(scratch.numbers.get(&scratch.images).copied().unwrap_or_else(|| {
                scratch.numbers.insert(scratch.images.clone(), scratch.tabulated.len());
                scratch.tabulated.push(Vec::new());
                scratch.tabulated.len() - 1
            }));
        }
        scratch.fields[..moved].iter().for_each(|field| places[field.0].set(&mut scratch.leaf, 0u32));
        for at in 0..moved {
            match self.rename(system, scratch, at) {
                Some((field, id)) => places[field].set(&mut scratch.leaf, id),
                None => gaps.push(Gap::Renamed {
                    field: scratch.fields[at].0,
                    id: scratch.fields[at].1,
                    renaming: self.renaming(&scratch.images),
                }),
            }
        }
        // Field by field, because the order of packed words changes with the layout.
        if scratch.leaves == 0
            || places
                .iter()
                .map(|place| place.get(&scratch.leaf))
                .lt(places.iter().map(|place| place.get(&scratch.best)))
        {
            std::mem::swap(&mut scratch.best, &mut scratch.leaf);
            if self.form == Form::Exact {
                scratch.chosen.clone_from(&scratch.images);
            }
        }
        scratch.leaves += 1;
    }
}
