//! Formatting, from and to the text of a file.

use super::Diagnostics;
use crate::source::{self, Sources};
use crate::syntax::Text;
use std::path::Path;
use std::sync::Arc;

/// The text of a `.act` file in the one layout, with the same comments and the same meaning. `name` names it in messages.
/// It keeps its byte-order mark and its kind of line end.
pub fn format(name: &str, text: &str) -> Result<String, Diagnostics> {
    let mut sources = Sources::default();
    let file = sources.add(name, text);
    let formatted = Text::whole(sources.text(file), file)
        .formatted()
        .map_err(|list| Diagnostics { list, sources: Arc::new(sources) })?;
    let start = &text[..text.len() - text.trim_start_matches('\u{feff}').len()];
    Ok(start.to_owned() + &formatted.replace('\n', if text.contains("\r\n") { "\r\n" } else { "\n" }))
}

/// The same for a file: its text as it is, and as it should be.
pub fn format_file(path: impl AsRef<Path>) -> Result<(String, String), Diagnostics> {
    let text = source::read(path.as_ref(), None)?;
    format(&path.as_ref().display().to_string(), &text).map(|formatted| (text, formatted))
}
