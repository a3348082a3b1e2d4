//! Places in a text as the protocol counts them: by line and UTF-16 unit.

use crate::source::Span;
use gen_lsp_types::{Position, Range};
use std::sync::Arc;

pub struct Lines {
    pub text: Arc<str>,
    starts: Vec<usize>,
    /// Whether the editor counts a byte-order mark before it.
    has_mark: bool,
}

impl Lines {
    pub fn new(text: Arc<str>, has_mark: bool) -> Lines {
        let starts = [0].into_iter().chain(text.match_indices('\n').map(|(at, _)| at + 1)).collect();
        Lines { text, starts, has_mark }
    }

    fn position(&self, offset: u32) -> Position {
        let line = self.starts.partition_point(|&start| start <= offset as usize) - 1;
        let before = self.text.get(self.starts[line]..offset as usize).unwrap_or_default();
        let character = before.encode_utf16().count() + usize::from(line == 0 && self.has_mark);
        Position { line: line as u32, character: character as u32 }
    }

    pub fn range(&self, start: u32, end: u32) -> Range {
        Range { start: self.position(start), end: self.position(end) }
    }

    pub fn span(&self, span: Span) -> Range {
        self.range(span.start, span.end)
    }

    pub fn whole(&self) -> Range {
        Range { start: Position::default(), end: self.position(self.text.len() as u32) }
    }

    pub fn offset(&self, Position { line, character }: Position) -> usize {
        let mut units = (character as usize).saturating_sub(usize::from(line == 0 && self.has_mark));
        let mut offset = self.starts.get(line as usize).copied().unwrap_or(self.text.len());
        for c in self.text[offset..].chars() {
            if c == '\n' || units < c.len_utf16() {
                break;
            }
            units -= c.len_utf16();
            offset += c.len_utf8();
        }
        offset
    }
}
