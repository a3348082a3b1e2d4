//! Files, places in them, and the one diagnostic type.

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};
use std::fmt;
use std::io::Read;
use std::path::Path;

/// The largest input file, in bytes.
pub const MAX_FILE_BYTES: u64 = 8 << 20;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
pub struct FileId(u32);

/// A range of bytes in one file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
pub struct Span {
    pub file: FileId,
    pub start: u32,
    pub end: u32,
}

impl Span {
    /// From the start of this span to the end of a later one.
    pub fn to(self, last: Span) -> Span {
        Span { end: last.end.max(self.end), ..self }
    }
}

/// A place in a file, as people count it: from 1, in characters.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
pub struct Location {
    /// The path as it was given, or the option that the text came from.
    pub file: String,
    /// The line, from 1.
    pub line: usize,
    /// The column, from 1.
    pub column: usize,
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}:{}:{}", printable(&self.file), self.line, self.column)
    }
}

#[derive(Clone, Debug)]
struct File {
    name: String,
    text: String,
    line_starts: Vec<u32>,
}

impl File {
    fn line_of(&self, offset: u32) -> usize {
        self.line_starts.partition_point(|&start| start <= offset) - 1
    }
}

/// Every text that a model was read from.
#[derive(Clone, Debug, Default)]
pub struct Sources {
    files: Vec<File>,
}

impl Sources {
    /// Adds a text, [`normalized`].
    pub fn add(&mut self, name: impl Into<String>, text: &str) -> FileId {
        let text = normalized(text);
        let later_lines = text.match_indices('\n').map(|(at, _)| at as u32 + 1);
        let line_starts = std::iter::once(0).chain(later_lines).collect();
        self.files.push(File { name: name.into(), text, line_starts });
        FileId(self.files.len() as u32 - 1)
    }

    pub fn text(&self, file: FileId) -> &str {
        &self.files[file.0 as usize].text
    }

    #[cfg(feature = "lsp")]
    pub fn name(&self, file: FileId) -> &str {
        &self.files[file.0 as usize].name
    }

    /// Each file's name, and the span of all its text.
    pub fn files(&self) -> impl Iterator<Item = (&str, Span)> {
        self.files
            .iter()
            .zip(0..)
            .map(|(file, id)| (file.name.as_str(), Span { file: FileId(id), start: 0, end: file.text.len() as u32 }))
    }

    /// The character that a byte is part of.
    pub fn point(&self, file: FileId, offset: usize) -> Span {
        let text = self.text(file);
        let start = (0..=offset.min(text.len())).rfind(|&at| text.is_char_boundary(at)).unwrap_or(0);
        Span { file, start: start as u32, end: (start + text[start..].chars().next().map_or(0, char::len_utf8)) as u32 }
    }

    /// The text under a span, on one line.
    pub fn quote(&self, span: Span) -> String {
        let text = &self.text(span.file)[span.start as usize..span.end as usize];
        printable(&text.split_whitespace().collect::<Vec<_>>().join(" "))
    }

    pub fn locate(&self, span: Span) -> Location {
        let file = &self.files[span.file.0 as usize];
        let line = file.line_of(span.start);
        let column = file.text[file.line_starts[line] as usize..span.start as usize].chars().count();
        Location { file: file.name.clone(), line: line + 1, column: column + 1 }
    }

    /// A diagnostic with its source line, in ANSI colours.
    pub fn render(&self, diagnostic: &Diagnostic) -> String {
        let level = if diagnostic.is_error { Level::ERROR } else { Level::WARNING };
        let snippet = diagnostic.span.map(|span| {
            let file = &self.files[span.file.0 as usize];
            let line = file.line_of(span.start);
            let start = file.line_starts[line] as usize;
            let text = file.text[start..].lines().next().unwrap_or("");
            let marked = span.start as usize - start..(span.end as usize - start).min(text.len());
            // The renderer lets these control characters through. The sign is as long as they are.
            let text = text.replace(|c| ('\u{80}'..='\u{9f}').contains(&c), "¿");
            Snippet::source(text)
                .line_start(line + 1)
                .path(printable(&file.name))
                .annotation(AnnotationKind::Primary.span(marked))
        });
        let help = diagnostic.help.as_ref().map(|help| Level::HELP.message(printable(help)));
        Renderer::styled()
            .render(&[level.primary_title(printable(&diagnostic.message)).elements(snippet).elements(help)])
    }
}

/// A user's text as one line that a terminal only shows: what would steer it is written as an escape, like `\u{1b}`.
pub fn printable(text: &str) -> String {
    let mut shown = String::new();
    for c in text.chars() {
        match c {
            '\n' | '\r' | '\t' => shown.push(' '),
            // These reorder the text around them, or break the line.
            '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => shown.extend(c.escape_unicode()),
            _ if c.is_control() => shown.extend(c.escape_unicode()),
            _ => shown.push(c),
        }
    }
    shown
}

/// Without a byte-order mark, and with `\n` for every kind of line end.
pub fn normalized(text: &str) -> String {
    text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n")
}

/// Reads a text file. `cited` is where another file names it.
pub fn read(path: &Path, cited: Option<Span>) -> Result<String, Diagnostic> {
    read_up_to(MAX_FILE_BYTES, path, cited)
}

pub fn read_up_to(limit: u64, path: &Path, cited: Option<Span>) -> Result<String, Diagnostic> {
    let failure = |why: String| Diagnostic::error(cited, format!("cannot read {}: {why}", path.display()));
    let mut bytes = Vec::new();
    // A pipe has no length to go by.
    let mut read = |file: std::fs::File| match file.metadata()?.len() {
        length if length > limit => Ok(length),
        _ => file.take(limit + 1).read_to_end(&mut bytes).map(|length| length as u64),
    };
    if std::fs::File::open(path).and_then(&mut read).map_err(|error| failure(error.to_string()))? > limit {
        return Err(failure(format!("it is larger than the limit of {} MiB", limit >> 20)));
    }
    String::from_utf8(bytes).map_err(|error| {
        let good = &error.as_bytes()[..error.utf8_error().valid_up_to()];
        let line = good.split(|&byte| byte == b'\n').count();
        failure(format!("line {line} is not UTF-8 text")).help("save the file as UTF-8")
    })
}

/// An error or a warning about the input.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Diagnostic {
    pub is_error: bool,
    pub span: Option<Span>,
    pub message: String,
    /// The fix.
    pub help: Option<String>,
}

impl Diagnostic {
    pub fn error(span: impl Into<Option<Span>>, message: impl Into<String>) -> Self {
        Diagnostic { is_error: true, span: span.into(), message: message.into(), help: None }
    }

    pub fn warning(span: impl Into<Option<Span>>, message: impl Into<String>) -> Self {
        Diagnostic { is_error: false, ..Self::error(span, message) }
    }

    pub fn help(self, help: impl Into<String>) -> Self {
        Diagnostic { help: Some(help.into()), ..self }
    }

    /// Suggests the nearest of the known names or, if none is near, lists a few.
    pub fn suggest<S: AsRef<str>>(self, wrong: &str, known: impl IntoIterator<Item = S>) -> Self {
        let mut known: Vec<String> = known.into_iter().map(|name| name.as_ref().to_owned()).collect();
        known.sort();
        known.dedup();
        let distance = |name: &str| strsim::osa_distance(&wrong.to_lowercase(), &name.to_lowercase());
        let tolerance = wrong.len().div_ceil(3).min(3);
        let alike = known.iter().filter(|name| name.len().abs_diff(wrong.len()) <= tolerance && name.len() < 100);
        match alike.map(|name| (distance(name), name)).min() {
            Some((distance, name)) if distance <= tolerance && distance < wrong.len() => {
                self.help(format!("did you mean `{name}`?"))
            }
            _ if (1..=12).contains(&known.len()) => self.help(format!("the choices are `{}`", known.join("`, `"))),
            _ => self,
        }
    }
}

/// Runs `work` with room for the deepest syntax tree that the parser lets through.
pub fn with_stack<T>(work: impl FnOnce() -> T) -> T {
    stacker::maybe_grow(if cfg!(debug_assertions) { 16 << 20 } else { 4 << 20 }, 64 << 20, work)
}
