//! Building sets, sequences and maps on the heap.

use super::compile::pop_all;
use super::fold::Items;
use super::heap::{Word, low, start, word};
use super::machine::{Eval, Machine};
use crate::model::{SortKind, Type};
use crate::source::Span;
use itertools::Itertools;

/// The collection of what is on the stack from `from` on. In a map the later of two equal keys wins,
/// unless this is the `comprehension` at some place, where their values must be equal.
pub fn collect(m: &mut Machine, ty: &Type, from: usize, comprehension: Option<Span>) -> Eval {
    let Type::Map(entry) = ty else {
        let list = pop_all(m, from, m.stack.len() - from);
        return Ok(if let Type::Set(element) = ty { m.heap.finish_set(element, start(list)) } else { list });
    };
    let mut entries: Vec<(Word, Word)> = m.stack.drain(from..).tuples().collect();
    entries.reverse();
    entries.sort_by(|a, b| m.heap.compare(&entry.0, a.0, b.0));
    let mut clash = None;
    entries.dedup_by(|a, b| {
        let same_key = m.heap.compare(&entry.0, a.0, b.0).is_eq();
        if same_key && m.heap.compare(&entry.1, a.1, b.1).is_ne() {
            clash = Some(a.0);
        }
        same_key
    });
    match comprehension.zip(clash) {
        Some((span, key)) => {
            m.fault(span, format!("two different values for the key {}", m.heap.value(&entry.0, key).show(&entry.0)))
        }
        None => Ok(m.heap.alloc_map(&entries)),
    }
}

pub fn concat(m: &mut Machine, span: Span, a: Word, b: Word) -> Eval {
    m.reserve(span, (low(a) + low(b)) as u128)?;
    let joined = m.heap.words.len();
    for part in [a, b] {
        m.heap.words.extend_from_within(start(part)..start(part) + low(part));
    }
    Ok(word(joined, low(a) + low(b)))
}

pub fn union(m: &mut Machine, element: &Type, a: Word, b: Word) -> Word {
    let from = m.stack.len();
    let merged = m.heap.items(a).iter().merge_join_by(m.heap.items(b), |x, y| m.heap.compare(element, **x, **y));
    m.stack.extend(merged.map(|either| *either.into_left()));
    pop_all(m, from, m.stack.len() - from)
}

pub fn override_map(m: &mut Machine, key: &Type, a: Word, b: Word) -> Word {
    let merged = m.heap.entries(a).merge_join_by(m.heap.entries(b), |x, y| m.heap.compare(key, x.0, y.0));
    let entries: Vec<_> = merged.map(|either| either.into_right()).collect();
    m.heap.alloc_map(&entries)
}

/// The part of a set or map whose elements are (`keep`) or are not in another set.
pub fn filter(m: &mut Machine, element: &Type, (a, is_map): (Word, bool), other: Word, keep: bool) -> Word {
    let from = m.stack.len();
    let kept = (0..low(a)).filter(|&at| m.heap.find(element, other, m.heap.at(a, at)).is_ok() == keep);
    m.stack.extend(kept.clone().map(|at| m.heap.at(a, at)));
    let len = m.stack.len() - from;
    if is_map {
        m.stack.extend(kept.map(|at| m.heap.map_value(a, at)));
    }
    pop_all(m, from, len)
}

fn power(base: usize, exponent: usize) -> u128 {
    (base as u128).saturating_pow(exponent as u32)
}

pub fn subsets(m: &mut Machine, span: Span, set: Word) -> Eval {
    m.reserve(span, power(2, low(set)).saturating_mul(low(set) as u128 / 4 + 1))?;
    // Each subset, then those that extend it: that is their order as sorted sequences.
    let from = m.stack.len();
    let mut chosen = Vec::new();
    let mut next = 0;
    m.stack.push(0);
    loop {
        if next < low(set) {
            chosen.push(next);
            let items: Vec<Word> = chosen.iter().map(|&at| m.heap.at(set, at)).collect();
            m.stack.push(m.heap.alloc(&items, items.len()));
        } else if let Some(last) = chosen.pop() {
            next = last;
        } else {
            return Ok(pop_all(m, from, m.stack.len() - from));
        }
        next += 1;
    }
}

/// The values of a scalar type, which need no heap.
pub fn scalar_values(m: &Machine, ty: &Type) -> Option<Items> {
    let count = match ty {
        Type::Range(bounds) => return Some(Items::Between(bounds.ends.given().0, bounds.ends.given().1?)),
        Type::Bool => 2,
        Type::Never => 0,
        Type::Ref(sort) if sort.kind == SortKind::Spawned => {
            m.snapshots[m.era].census.get(sort.id).map_or(sort.count(), |&count| count as usize)
        }
        Type::Ref(sort) => sort.count(),
        Type::Data(data) if data.plain => data.variants.len(),
        _ => return None,
    };
    Some(Items::Between(0, count as Word - 1))
}

/// Every way to take one element from each list, in order.
fn product(m: &mut Machine, span: Span, lists: &[Word]) -> Eval<Vec<Vec<Word>>> {
    m.reserve(span, lists.iter().fold(lists.len() as u128, |size, &list| size.saturating_mul(low(list) as u128)))?;
    Ok(lists.iter().map(|&list| m.heap.items(list).iter().copied()).multi_cartesian_product().collect())
}

/// The set of all values of a type.
pub fn all_values(m: &mut Machine, ty: &Type, span: Span) -> Eval {
    if let Some(items) = scalar_values(m, ty) {
        return items.to_list(m, span);
    }
    let mut values = Vec::new();
    match ty {
        Type::Set(element) => return all_values(m, element, span).and_then(|all| subsets(m, span, all)),
        Type::Map(entry) => {
            let keys = all_values(m, &entry.0, span)?;
            let range = all_values(m, &entry.1, span)?;
            m.reserve(span, power(low(range) + 1, low(keys)).saturating_mul(low(keys) as u128))?;
            let key_sets = subsets(m, span, keys)?;
            for keys in m.heap.items(key_sets).to_vec() {
                for row in product(m, span, &vec![range; low(keys)])? {
                    let entries: Vec<_> = m.heap.items(keys).iter().copied().zip(row).collect();
                    values.push(m.heap.alloc_map(&entries));
                }
            }
        }
        Type::Data(data) => {
            for (tag, variant) in data.variants.iter().enumerate() {
                let fields: Vec<Word> = variant.fields.iter().map(|field| all_values(m, field, span)).try_collect()?;
                values.extend(product(m, span, &fields)?.iter().map(|payload| m.heap.alloc(payload, tag)));
            }
        }
        _ => return m.too_large(span, format!("`{ty}` has infinitely many values")),
    }
    let list = m.heap.alloc(&values, values.len());
    Ok(m.heap.finish_set(ty, start(list)))
}
