//! Completion. A made-up name is put at the cursor, and the type checker says what it would have taken there.

use super::index::{Index, SymbolKind};
use super::workspace::Workspace;
use itertools::Itertools;
use rayon::prelude::*;
use std::path::Path;

/// Each name, with what may be needed to finish its statement or declaration.
const BLANKS: [(&str, &str); 7] = [
    ("blank_", ""),
    ("blank_", "()"),
    ("blank_", " = 0"),
    ("blank_", " {}"),
    ("Blank_", ""),
    ("Blank_", " {}"),
    ("Blank_", " to self"),
];

pub struct Choice {
    pub label: String,
    /// `None` for a keyword, a local name or something built in.
    pub declared: Option<(SymbolKind, String, Option<String>)>,
}

impl Workspace {
    pub fn choices(&self, path: &Path, text: &str, offset: usize) -> Vec<Choice> {
        let is_word = |c: char| c.is_ascii_alphanumeric() || c == '_';
        let before = text[..offset].trim_end_matches(is_word);
        let after = text[offset..].trim_start_matches(is_word);
        let line = before.rsplit('\n').next().unwrap_or_default();
        let unclosed = ")".repeat(line.matches('(').count().saturating_sub(line.matches(')').count()));
        let closers = if after.lines().next().is_some_and(|rest| rest.contains(')')) { "" } else { &unclosed };
        let with = |(blank, ending): (&str, &str)| {
            let (inner, outer) = if ending == "()" { (ending, "") } else { ("", ending) };
            Index::new(self.load(path, &format!("{before}{blank}{inner}{closers}{outer}{after}"), true), blank)
        };
        let indexes: Vec<Index> = BLANKS.into_par_iter().map(with).collect();
        let index = &indexes[0];
        let is_member = before.ends_with('.') && !before.ends_with("..");
        let mut names = indexes.iter().flat_map(|index| &index.choices).map(String::as_str).collect_vec();
        if names.is_empty() {
            let is_fit = |kind| {
                kind != SymbolKind::Rule && (!is_member || matches!(kind, SymbolKind::Field | SymbolKind::Function))
            };
            names.extend(index.symbols().filter(|symbol| is_fit(symbol.kind)).map(|symbol| symbol.name.text.as_str()));
        }
        let symbols = index.symbols().map(|symbol| (symbol.name.text.as_str(), symbol)).into_group_map();
        let choice = |label: &str| {
            let only = symbols.get(label).and_then(|namesakes| namesakes.iter().exactly_one().ok());
            let declared = only.map(|symbol| {
                let (head, doc) = index.describe_symbol(symbol.name.span, Some(symbol));
                (symbol.kind, head, doc.map(String::from))
            });
            Choice { label: label.into(), declared }
        };
        names.extend(crate::syntax::keywords().filter(|_| !is_member).map(|word| -> &str { word }));
        names.into_iter().unique().map(choice).collect()
    }
}
