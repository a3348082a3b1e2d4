//! How a global state's fields are packed into words.

/// Where one field is. No field straddles two words.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Place {
    pub word: u32,
    pub shift: u32,
    pub mask: u64,
}

impl Place {
    #[inline(always)]
    pub fn get(self, key: &[u64]) -> u64 {
        key[self.word as usize] >> self.shift & self.mask
    }

    #[inline(always)]
    pub fn id(self, key: &[u64]) -> u32 {
        self.get(key) as u32
    }

    #[inline(always)]
    pub fn set(self, key: &mut [u64], value: impl Into<u64>) {
        let word = &mut key[self.word as usize];
        *word = *word & !(self.mask << self.shift) | value.into() << self.shift;
    }
}

/// Each field has just the bits that its values so far need, so fields widen as the search goes on.
#[derive(Clone, Debug)]
pub struct Layout {
    pub places: Vec<Place>,
    pub words: usize,
    /// How many bytes of those words are in use.
    pub bytes: usize,
    /// Changes whenever keys do.
    pub version: u32,
    widths: Vec<u32>,
    outgrown: bool,
}

impl Layout {
    pub fn new(fields: usize) -> Layout {
        Layout {
            places: vec![Place::default(); fields],
            words: 1,
            bytes: 1,
            version: 0,
            widths: vec![0; fields],
            outgrown: false,
        }
    }

    /// A new field, which is 0 in every state so far.
    pub fn add_field(&mut self) -> usize {
        self.places.push(Place::default());
        self.widths.push(0);
        self.places.len() - 1
    }

    /// Asks for room for a value. It is there after the next `settle`.
    pub fn admit(&mut self, field: usize, value: u64) {
        let width = u64::BITS - value.leading_zeros();
        if width > self.widths[field] {
            self.widths[field] = width;
            self.outgrown = true;
        }
    }

    /// Whether keys have changed.
    pub fn settle(&mut self) -> bool {
        if !std::mem::take(&mut self.outgrown) {
            return false;
        }
        let mut used = vec![0];
        for (place, &width) in self.places.iter_mut().zip(&self.widths).filter(|(_, width)| **width > 0) {
            let word = (used.len().saturating_sub(2)..used.len())
                .find(|&word| used[word] + width <= u64::BITS)
                .unwrap_or(used.len());
            used.resize(used.len().max(word + 1), 0);
            *place = Place { word: word as u32, shift: used[word], mask: u64::MAX >> (u64::BITS - width) };
            used[word] += width;
        }
        self.words = used.len();
        self.bytes = 8 * (self.words - 1) + used[self.words - 1].div_ceil(8) as usize;
        self.version += 1;
        true
    }

    /// The runs of bits to copy, from and to, that turn a key of an `older` layout into one of this.
    pub fn moves_from(&self, older: &Layout) -> Vec<(Place, Place)> {
        let mut moves: Vec<(Place, Place)> = Vec::new();
        for (&from, &to) in older.places.iter().zip(&self.places).filter(|(from, _)| from.mask != 0) {
            let follows =
                |run: &Place, next: Place| run.word == next.word && run.shift + run.mask.count_ones() == next.shift;
            match moves.last_mut() {
                Some((source, target)) if follows(source, from) && follows(target, to) => {
                    source.mask |= from.mask << (from.shift - source.shift);
                    target.mask = source.mask;
                }
                _ => moves.push((from, Place { mask: from.mask, ..to })),
            }
        }
        moves
    }

    /// The fields' values, which stay good when the layout changes. Zeros at the end are left off.
    pub fn unpack(&self, key: &[u64]) -> Vec<u64> {
        let mut fields: Vec<u64> = self.places.iter().map(|place| place.get(key)).collect();
        fields.truncate(fields.iter().rposition(|&value| value != 0).map_or(0, |last| last + 1));
        fields
    }

    pub fn pack(&self, fields: &[u64]) -> Vec<u64> {
        let mut key = vec![0; self.words];
        self.places.iter().zip(fields).for_each(|(place, &value)| place.set(&mut key, value));
        key
    }
}
