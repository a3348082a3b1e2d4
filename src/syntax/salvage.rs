//! As much of a syntax tree as a broken text gives, for an editor.

use super::{Text, ast::Decl, decl::KEYWORDS, lexer};
use itertools::Itertools;

impl Text<'_> {
    /// Parses each declaration that starts a line by itself, so that a missing `}` spoils no other.
    pub fn salvage(self) -> Vec<Decl> {
        let mut errors = Vec::new();
        let whole = self.declarations(&mut errors);
        if errors.is_empty() {
            return whole;
        }
        let mut offset = 0;
        let mut starts = vec![0];
        let mut is_in_doc = false;
        for line in self.text.split_inclusive('\n') {
            let is_first = line.starts_with("///") || KEYWORDS.contains(&line.split(' ').next().unwrap_or_default());
            starts.extend((is_first && !is_in_doc).then_some(offset));
            offset += line.len();
            is_in_doc = line.starts_with("///");
        }
        starts.into_iter().chain([offset]).array_windows().flat_map(|[start, end]| self.mended(start, end)).collect()
    }

    /// Without the lines that hold stray characters, and with the braces closed.
    fn mended(self, start: usize, end: usize) -> Vec<Decl> {
        let mut text = self.text[start..end].to_owned();
        for span in
            lexer::tokens(Text::whole(&text, self.file)).err().into_iter().flatten().filter_map(|error| error.span)
        {
            let stray = span.start as usize;
            let length = text[stray..].find('\n').unwrap_or(text.len() - stray);
            text.replace_range(stray..stray + length, &" ".repeat(length));
        }
        let tokens = lexer::tokens(Text::whole(&text, self.file)).unwrap_or_default();
        let [opened, closed] = ["{", "}"].map(|brace| tokens.iter().filter(|token| token.text == brace).count());
        text += &"\n}".repeat(opened.saturating_sub(closed));
        let origins = (start..=start + text.len()).map(|at| at.min(end) as u32).collect_vec();
        Text { text: &text, file: self.file, origins: Some(&origins) }.declarations(&mut Vec::new())
    }
}
