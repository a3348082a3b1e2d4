//! The hash of a key, which stays the same when the layout changes.

use crate::system::Layout;

/// Hashes a key by tabulation. Each bit of each field has its own random word, wherever the layout puts it.
pub struct Hasher(Vec<[u64; 256]>);

fn scramble(value: u64) -> u64 {
    let value = (value ^ value >> 32).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    (value ^ value >> 29).wrapping_mul(0xbf58_476d_1ce4_e5b9)
}

impl Hasher {
    /// Only the first `fields` count.
    pub fn new(layout: &Layout, fields: usize) -> Hasher {
        let mut tables = vec![[0; 256]; 8 * layout.words];
        for (field, place) in layout.places.iter().enumerate().take(fields) {
            for bit in 0..place.mask.count_ones() {
                let at = (place.word * 64 + place.shift + bit) as usize;
                tables[at / 8][1 << (at % 8)] =
                    scramble(scramble(((field as u64) << 6 | u64::from(bit)) + 1)).rotate_left(29);
            }
        }
        for table in &mut tables[..layout.bytes] {
            (1..256usize).for_each(|byte| table[byte] = table[byte & (byte - 1)] ^ table[byte & byte.wrapping_neg()]);
        }
        Hasher(tables)
    }

    #[inline(always)]
    fn word(&self, at: usize, word: u64) -> u64 {
        self.0[8 * at..][..8]
            .iter()
            .zip(word.to_le_bytes())
            .fold(0, |sum, (table, byte)| sum ^ table[usize::from(byte)])
    }

    /// The hash before its last, non-linear step.
    #[inline(always)]
    pub fn sum(&self, key: &[u64]) -> u64 {
        key.iter().enumerate().fold(0, |sum, (at, &word)| sum ^ self.word(at, word))
    }

    #[inline(always)]
    pub fn hash(&self, key: &[u64]) -> u64 {
        scramble(self.sum(key))
    }

    /// The hash of a key that is much like another, whose `sum` is known.
    #[inline(always)]
    pub fn hash_near(&self, key: &[u64], other: &[u64], sum: u64) -> u64 {
        if key.len() <= 2 {
            return self.hash(key);
        }
        scramble(
            key.iter()
                .zip(other)
                .enumerate()
                .filter(|(_, (a, b))| a != b)
                .fold(sum, |sum, (at, (a, b))| sum ^ self.word(at, a ^ b)),
        )
    }
}
