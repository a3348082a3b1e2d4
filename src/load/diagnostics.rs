//! Errors and warnings as the library gives them.

use crate::source::{Diagnostic, Location, Sources};
use std::fmt;
use std::sync::Arc;

/// Errors past this many are only counted.
const MAX_SHOWN: usize = 30;

/// Errors or warnings about the input. `Display` shows each with its source line.
#[derive(Clone, Debug)]
pub struct Diagnostics {
    pub(crate) list: Vec<Diagnostic>,
    pub(crate) sources: Arc<Sources>,
}

impl Diagnostics {
    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.list.is_empty()
    }

    /// The place, if there is one, and the text of each.
    pub fn messages(&self) -> impl Iterator<Item = (Option<Location>, &str)> {
        self.list
            .iter()
            .map(|diagnostic| (diagnostic.span.map(|span| self.sources.locate(span)), diagnostic.message.as_str()))
    }

    /// The same text as `Display`, in ANSI colours.
    pub fn styled(&self) -> String {
        let mut text: String =
            self.list.iter().take(MAX_SHOWN).map(|diagnostic| self.sources.render(diagnostic) + "\n").collect();
        if self.list.len() > MAX_SHOWN {
            text += &format!("and {} more\n", self.list.len() - MAX_SHOWN);
        }
        text
    }
}

impl fmt::Display for Diagnostics {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}", anstream::adapter::strip_str(&self.styled()))
    }
}

impl From<Diagnostic> for Diagnostics {
    /// For one that has no place.
    fn from(diagnostic: Diagnostic) -> Self {
        Diagnostics { list: vec![diagnostic], sources: Arc::default() }
    }
}

impl std::error::Error for Diagnostics {}
