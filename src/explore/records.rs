//! An append-only list of records. A record is a key, and 16 bits of its parent's id from which a trace can be rebuilt.
//!
//! When fields widen, the blocks that are full stay as they were written, and are translated as they are read.

use crate::system::{Layout, Place};

const BLOCK: usize = 1 << 11;
const HINT_BYTES: usize = 2;
/// Lets the last key in a block be read as whole words.
const PADDING: usize = 8;

/// The shape of the records of one layout.
#[derive(Clone, Copy)]
pub struct Format {
    pub words: usize,
    stride: usize,
    last_word: u64,
}

impl Format {
    fn new(layout: &Layout) -> Format {
        let last_word = u64::MAX >> (8 * (8 * layout.words - layout.bytes));
        Format { words: layout.words, stride: HINT_BYTES + layout.bytes, last_word }
    }

    #[inline(always)]
    fn word(self, record: &[u8], at: usize) -> u64 {
        let word = u64::from_le_bytes(bytemuck::pod_read_unaligned(&record[HINT_BYTES + 8 * at..][..8]));
        if at + 1 == self.words { word & self.last_word } else { word }
    }
}

/// An earlier layout, and the runs of bits to copy from one of its keys to one of today's.
struct Era {
    layout: Layout,
    format: Format,
    moves: Vec<(Place, Place)>,
    /// The bits that those leave 0.
    unset: Vec<u64>,
}

impl Era {
    #[inline(always)]
    fn values(&self, record: &[u8]) -> impl Iterator<Item = (Place, u64)> {
        self.moves
            .iter()
            .map(|&(from, to)| (to, self.format.word(record, from.word as usize) >> from.shift & from.mask))
    }
}

/// What all lists share.
pub struct Formats {
    pub layout: Layout,
    pub now: Format,
    past: Vec<Era>,
}

impl Formats {
    pub fn new(layout: &Layout) -> Formats {
        Formats { layout: layout.clone(), now: Format::new(layout), past: Vec::new() }
    }

    /// Every list must [`Records::catch_up`] after this.
    pub fn adopt(&mut self, layout: &Layout) {
        let old = std::mem::replace(&mut self.layout, layout.clone());
        let format = std::mem::replace(&mut self.now, Format::new(layout));
        self.past.push(Era { layout: old, format, moves: Vec::new(), unset: Vec::new() });
        for era in &mut self.past {
            era.moves = layout.moves_from(&era.layout);
            era.unset = vec![u64::MAX; layout.words];
            era.moves.iter().for_each(|(_, to)| to.set(&mut era.unset, 0u32));
        }
    }

    /// For when no list has a block of an earlier era.
    pub fn forget(&mut self) {
        self.past.clear();
    }

    pub fn eras(&self) -> usize {
        self.past.len()
    }
}

#[derive(Default)]
pub struct Records {
    blocks: Vec<Vec<u8>>,
    /// The era of each of the first blocks. The others are in today's format.
    eras: Vec<u32>,
    pub len: usize,
}

impl Records {
    #[inline(always)]
    fn locate<'a>(&'a self, formats: &'a Formats, index: usize) -> (&'a [u8], Option<&'a Era>) {
        let era = self.eras.get(index / BLOCK).map(|&era| &formats.past[era as usize]);
        (&self.blocks[index / BLOCK][index % BLOCK * era.map_or(formats.now, |era| era.format).stride..], era)
    }

    /// It starts with the hint.
    #[inline(always)]
    pub fn bytes<'a>(&'a self, formats: &'a Formats, index: usize) -> &'a [u8] {
        let (record, era) = self.locate(formats, index);
        &record[..era.map_or(formats.now, |era| era.format).stride]
    }

    pub fn hint(&self, formats: &Formats, index: usize) -> u16 {
        u16::from_le_bytes(bytemuck::pod_read_unaligned(&self.bytes(formats, index)[..HINT_BYTES]))
    }

    #[inline(always)]
    pub fn read(&self, formats: &Formats, index: usize, key: &mut [u64]) {
        match self.locate(formats, index) {
            (record, None) => key.iter_mut().enumerate().for_each(|(at, word)| *word = formats.now.word(record, at)),
            (record, Some(era)) => {
                key.fill(0);
                era.values(record).for_each(|(to, value)| key[to.word as usize] |= value << to.shift);
            }
        }
    }

    #[inline(always)]
    pub fn has(&self, formats: &Formats, index: usize, key: &[u64]) -> bool {
        match self.locate(formats, index) {
            (record, None) => key.iter().enumerate().all(|(at, &word)| word == formats.now.word(record, at)),
            (record, Some(era)) => {
                key.iter().zip(&era.unset).all(|(word, unset)| word & unset == 0)
                    && era.values(record).all(|(to, value)| to.get(key) == value)
            }
        }
    }

    #[inline(always)]
    pub fn append(&mut self, Format { stride, .. }: Format, hint: u16, key: &[u64]) {
        if self.len.is_multiple_of(BLOCK) {
            self.blocks.push(vec![0; if self.len == 0 { 0 } else { BLOCK * stride + PADDING }]);
        }
        let block = &mut self.blocks[self.len / BLOCK];
        let at = self.len % BLOCK * stride;
        if block.len() < at + stride + PADDING {
            block.resize((2 * (at + stride)).min(BLOCK * stride) + PADDING, 0);
        }
        block[at..at + HINT_BYTES].copy_from_slice(&hint.to_le_bytes());
        for (word, value) in key.iter().enumerate() {
            block[at + HINT_BYTES + 8 * word..][..8].copy_from_slice(&value.to_le_bytes());
        }
        self.len += 1;
    }

    pub fn has_past(&self) -> bool {
        !self.eras.is_empty()
    }

    /// After a new layout is adopted: the block that is not full takes it.
    pub fn catch_up(&mut self, formats: &Formats) {
        self.eras.resize(self.blocks.len(), formats.past.len() as u32 - 1);
        self.rewrite(formats, self.len / BLOCK);
    }

    /// Brings the blocks from `first` on into today's format.
    pub fn rewrite(&mut self, formats: &Formats, first: usize) {
        let eras = self.eras.split_off(first.min(self.eras.len()));
        let blocks = self.blocks.split_off(first);
        let len = self.len;
        let mut key = vec![0; formats.now.words];
        self.len = first * BLOCK;
        for (at, block) in blocks.into_iter().enumerate() {
            let old = Records {
                blocks: vec![block],
                eras: eras.get(at).into_iter().copied().collect(),
                len: BLOCK.min(len - self.len),
            };
            for index in 0..old.len {
                old.read(formats, index, &mut key);
                self.append(formats.now, old.hint(formats, index), &key);
            }
        }
    }
}
