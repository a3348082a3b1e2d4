//! Values as bytes, which is how states and messages are stored and compared.

use super::heap::{Heap, Word};
use crate::model::{Type, Value};

/// Appends a number in LEB128.
#[inline]
pub fn put(bytes: &mut Vec<u8>, mut token: u64) {
    while token >= 0x80 {
        bytes.push(token as u8 | 0x80);
        token >>= 7;
    }
    bytes.push(token as u8);
}

/// Takes a number off the front. Past the end there are zeros.
#[inline]
pub fn take(bytes: &mut &[u8]) -> u64 {
    let mut token = 0;
    let mut shift = 0;
    while let Some((&byte, rest)) = bytes.split_first() {
        *bytes = rest;
        token |= u64::from(byte & 0x7f) << shift;
        shift += 7;
        if byte < 0x80 {
            break;
        }
    }
    token
}

impl Heap {
    pub fn write(&self, ty: &Type, value: Word, bytes: &mut Vec<u8>) {
        self.encode(ty, value, &mut |token| put(bytes, token));
    }

    pub fn read(&mut self, ty: &Type, bytes: &mut &[u8]) -> Word {
        self.decode(ty, &mut || take(bytes))
    }
}

/// Values that were stored one after the other.
pub fn values<'t>(types: impl IntoIterator<Item = &'t Type>, mut bytes: &[u8]) -> Vec<Value> {
    let mut heap = Heap::default();
    let mut next = |ty| {
        let word = heap.read(ty, &mut bytes);
        heap.value(ty, word)
    };
    types.into_iter().map(&mut next).collect()
}

pub fn value(ty: &Type, bytes: &[u8]) -> Value {
    values([ty], bytes).remove(0)
}

pub fn of<'t, 'v>(values: impl IntoIterator<Item = (&'t Type, &'v Value)>) -> Vec<u8> {
    let mut heap = Heap::default();
    let mut bytes = Vec::new();
    for (ty, value) in values {
        let word = heap.load(value);
        heap.write(ty, word, &mut bytes);
    }
    bytes
}

/// Stored values, each [`Value::mapped`].
pub fn mapped<'t>(
    types: impl Iterator<Item = &'t Type> + Clone,
    stored: &[u8],
    change: &impl Fn(i64, &Type) -> i64,
) -> Vec<u8> {
    let values: Vec<Value> =
        values(types.clone(), stored).iter().zip(types.clone()).map(|(value, ty)| value.mapped(ty, change)).collect();
    of(types.zip(&values))
}
