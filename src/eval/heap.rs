//! Values as machine words over a bump heap. A word means nothing without its type.
//!
//! A scalar is the word itself. Anything else is `start << 32 | low`, where `low` is a variant's tag or a
//! collection's length. A map has its keys in order, then their values. Nothing on the heap ever changes.

use crate::model::{Type, Value};
use std::cmp::Ordering;

pub type Word = i64;

#[inline]
pub fn word(start: usize, low: usize) -> Word {
    (start << 32 | low) as Word
}

#[inline]
pub fn start(word: Word) -> usize {
    (word as u64 >> 32) as usize
}

/// A variant's tag, or a collection's length.
#[inline]
pub fn low(word: Word) -> usize {
    word as u32 as usize
}

#[derive(Default)]
pub struct Heap {
    pub words: Vec<Word>,
}

impl Heap {
    /// A collection's elements, or a map's keys.
    #[inline]
    pub fn items(&self, list: Word) -> &[Word] {
        &self.words[start(list)..start(list) + low(list)]
    }

    /// One element or field.
    #[inline]
    pub fn at(&self, value: Word, index: usize) -> Word {
        self.words[start(value) + index]
    }

    #[inline]
    pub fn map_value(&self, map: Word, index: usize) -> Word {
        self.at(map, low(map) + index)
    }

    pub fn entries(&self, map: Word) -> impl Iterator<Item = (Word, Word)> {
        (0..low(map)).map(move |index| (self.at(map, index), self.map_value(map, index)))
    }

    #[inline]
    pub fn alloc(&mut self, parts: &[Word], low: usize) -> Word {
        let start = self.words.len();
        self.words.extend_from_slice(parts);
        word(start, low)
    }

    pub fn alloc_map(&mut self, entries: &[(Word, Word)]) -> Word {
        let start = self.words.len();
        self.words.extend(entries.iter().map(|entry| entry.0).chain(entries.iter().map(|entry| entry.1)));
        word(start, entries.len())
    }

    /// A copy of a value of `size` words, with one of them replaced.
    #[inline]
    pub fn replace(&mut self, value: Word, size: usize, index: usize, part: Word) -> Word {
        let copy = self.words.len();
        self.words.extend_from_within(start(value)..start(value) + size);
        self.words[copy + index] = part;
        word(copy, low(value))
    }

    #[inline]
    pub fn compare(&self, ty: &Type, a: Word, b: Word) -> Ordering {
        if a == b || ty.is_scalar() { a.cmp(&b) } else { self.compare_parts(ty, a, b) }
    }

    fn compare_parts(&self, ty: &Type, a: Word, b: Word) -> Ordering {
        let shared = 0..low(a).min(low(b));
        let at = |ty, index| self.compare(ty, self.at(a, index), self.at(b, index));
        let differs = |order: &Ordering| order.is_ne();
        let first = match ty {
            Type::Set(element) | Type::Seq(element) => shared.map(|index| at(element, index)).find(differs),
            Type::Map(entry) => shared
                .map(|i| {
                    at(&entry.0, i).then_with(|| self.compare(&entry.1, self.map_value(a, i), self.map_value(b, i)))
                })
                .find(differs),
            _ if low(a) != low(b) => None,
            _ => ty.fields(low(a)).iter().enumerate().map(|(index, field)| at(field, index)).find(differs),
        };
        first.unwrap_or(low(a).cmp(&low(b)))
    }

    /// Where an element of a set, or a key of a map, is or would go.
    #[inline]
    pub fn find(&self, element: &Type, sorted: Word, item: Word) -> Result<usize, usize> {
        if element.is_scalar() {
            self.items(sorted).binary_search(&item)
        } else {
            self.items(sorted).binary_search_by(|&other| self.compare(element, other, item))
        }
    }

    /// The set of the words from `start` to the top of the heap.
    pub fn finish_set(&mut self, element: &Type, start: usize) -> Word {
        if element.is_scalar() && self.words[start..].is_sorted_by(|a, b| a < b) {
            return word(start, self.words.len() - start);
        }
        let mut items = self.words.split_off(start);
        items.sort_by(|&a, &b| self.compare(element, a, b));
        items.dedup_by(|a, b| self.compare(element, *a, *b).is_eq());
        self.alloc(&items, items.len())
    }

    /// Writes a value as a sequence of small numbers. Equal values give equal sequences.
    #[inline]
    pub fn encode(&self, ty: &Type, value: Word, sink: &mut impl FnMut(u64)) {
        match ty {
            Type::Int | Type::Range(_) => sink((value << 1 ^ value >> 63) as u64),
            _ if ty.is_scalar() => sink(value as u64),
            _ => self.encode_parts(ty, value, sink),
        }
    }

    fn encode_parts(&self, ty: &Type, value: Word, sink: &mut impl FnMut(u64)) {
        if ty.variants().len() != 1 {
            sink(low(value) as u64);
        }
        match ty.element() {
            Some(element) => self.items(value).iter().for_each(|&item| self.encode(element, item, sink)),
            None => ty
                .fields(low(value))
                .iter()
                .enumerate()
                .for_each(|(i, field)| self.encode(field, self.at(value, i), sink)),
        }
        if let Type::Map(entry) = ty {
            self.entries(value).for_each(|(_, value)| self.encode(&entry.1, value, sink));
        }
    }

    /// Reads what `encode` wrote. A source of zeros gives some value of any type.
    #[inline]
    pub fn decode(&mut self, ty: &Type, source: &mut impl FnMut() -> u64) -> Word {
        match ty {
            Type::Int | Type::Range(_) => {
                let token = source();
                (token >> 1) as Word ^ -((token & 1) as Word)
            }
            _ if ty.is_scalar() => source() as Word,
            _ => self.decode_parts(ty, source),
        }
    }

    fn decode_parts(&mut self, ty: &Type, source: &mut impl FnMut() -> u64) -> Word {
        let low = if ty.variants().len() == 1 { 0 } else { source() as usize };
        let start = self.words.len();
        self.words.resize(start + size(ty, low), 0);
        for index in 0..size(ty, low) {
            self.words[start + index] = self.decode(part_type(ty, low, index), source);
        }
        word(start, low)
    }

    pub fn load(&mut self, value: &Value) -> Word {
        let (parts, low): (Vec<Word>, _) = match value {
            Value::Int(scalar) => return *scalar,
            Value::Variant(tag, payload) if payload.is_empty() => return *tag as Word,
            Value::Variant(tag, payload) => (payload.iter().map(|part| self.load(part)).collect(), *tag),
            Value::List(items) => (items.iter().map(|item| self.load(item)).collect(), items.len()),
            Value::Map(entries) => {
                let keys_then_values = entries.iter().map(|entry| &entry.0).chain(entries.iter().map(|entry| &entry.1));
                (keys_then_values.map(|part| self.load(part)).collect(), entries.len())
            }
        };
        self.alloc(&parts, low)
    }

    pub fn value(&self, ty: &Type, value: Word) -> Value {
        let parts = || (0..size(ty, low(value))).map(|i| self.value(part_type(ty, low(value), i), self.at(value, i)));
        match ty {
            Type::Data(_) => Value::Variant(low(value), parts().collect()),
            Type::Set(_) | Type::Seq(_) => Value::List(parts().collect()),
            Type::Map(entry) => Value::Map(
                self.entries(value).map(|(k, v)| (self.value(&entry.0, k), self.value(&entry.1, v))).collect(),
            ),
            _ => Value::Int(value),
        }
    }

    /// The first number in a value that is outside its range, with that range.
    pub fn out_of_range<'t>(&self, ty: &'t Type, value: Word) -> Option<(Word, &'t Type)> {
        match ty {
            Type::Range(bounds) => (value < bounds.ends.given().0
                || bounds.ends.given().1.is_some_and(|high| value > high))
            .then_some((value, ty)),
            _ if ty.is_scalar() => None,
            _ => (0..size(ty, low(value)))
                .find_map(|i| self.out_of_range(part_type(ty, low(value), i), self.at(value, i))),
        }
    }
}

/// How many words a value with this tag or length has on the heap.
#[inline]
pub fn size(ty: &Type, low: usize) -> usize {
    match ty {
        Type::Set(_) | Type::Seq(_) => low,
        Type::Map(_) => 2 * low,
        _ => ty.fields(low).len(),
    }
}

#[inline]
fn part_type(ty: &Type, low: usize, index: usize) -> &Type {
    match ty {
        Type::Map(entry) if index >= low => &entry.1,
        _ => ty.element().unwrap_or_else(|| &ty.fields(low)[index]),
    }
}
