//! YAML text to a tree of nodes with their places. Aliases and merge keys are resolved, and tags refused.

use crate::source::{Diagnostic, FileId, Span};
use granit_parser::{Event, Marker, Parser, ScalarStyle, ScanError};
use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};
use std::rc::Rc;

const MAX_DEPTH: usize = 64;

/// The size of a document with its aliases written out, in bytes and nodes.
const MAX_WEIGHT: usize = 2 * crate::source::MAX_FILE_BYTES as usize;
const NODE_WEIGHT: usize = 50;

pub const QUOTE_IT: &str = "put the whole text in double quotes, or write it as a block after `|`";

pub struct Node {
    pub kind: NodeKind,
    pub span: Span,
    weight: usize,
}

pub enum NodeKind {
    Empty,
    /// Every scalar keeps its spelling: there are no booleans or numbers.
    Text(String),
    List(Vec<Rc<Node>>),
    Map(Vec<Entry>),
}

type Entry = (Rc<Node>, Rc<Node>);

impl Node {
    pub fn word(&self) -> &str {
        if let NodeKind::Text(text) = &self.kind { text } else { "" }
    }

    /// Whether it is null to YAML. `Null` may also be a name in the model, so it is still text.
    pub fn is_null(&self) -> bool {
        matches!(self.kind, NodeKind::Empty) || ["Null", "NULL"].contains(&self.word())
    }

    /// The node as a value in the language: a list is a Seq, and a map a Map.
    pub fn as_value(&self, source: &str) -> String {
        let written = source.get(self.span.start as usize..self.span.end as usize).unwrap_or("");
        match &self.kind {
            NodeKind::List(_) | NodeKind::Map(_) if written.starts_with(['[', '{']) => written.into(),
            NodeKind::Empty => "None".into(),
            NodeKind::Text(text) => text.clone(),
            NodeKind::List(items) => format!("[{}]", items.iter().map(|item| item.as_value(source)).join(", ")),
            NodeKind::Map(entries) => {
                format!(
                    "{{{}}}",
                    entries.iter().map(|(key, value)| key.as_value(source) + ": " + &value.as_value(source)).join(", ")
                )
            }
        }
    }

    /// It and all that is in it, but for keys.
    pub fn visit_values(&self, visit: &mut impl FnMut(&Node)) {
        visit(self);
        match &self.kind {
            NodeKind::List(items) => items.iter().for_each(|item| item.visit_values(visit)),
            NodeKind::Map(entries) => entries.iter().for_each(|(_, value)| value.visit_values(visit)),
            NodeKind::Empty | NodeKind::Text(_) => {}
        }
    }
}

fn offset(marker: &Marker) -> u32 {
    marker.byte_offset().unwrap_or(0) as u32
}

fn not_yaml(text: &str, file: FileId, error: &ScanError) -> Diagnostic {
    let at = offset(error.marker()).min(text.len() as u32);
    let line = text[text[..at as usize].rfind('\n').map_or(0, |end| end + 1)..].lines().next().unwrap_or("");
    let error =
        Diagnostic::error(Span { file, start: at, end: at }, format!("this is not valid YAML: {}", error.info()));
    match line.split_once(": ") {
        _ if line.trim_start_matches(' ').starts_with('\t') => error.help("indent with spaces, not tabs"),
        Some((_, value))
            if value.contains(": ") || value.trim_start().starts_with(['!', '{', '[', '-', '*', '&', '"']) =>
        {
            error.help(QUOTE_IT)
        }
        _ => error.help(format!("look at the indentation; if this is text with `: ` in it, {QUOTE_IT}")),
    }
}

/// The entries of a map, with those of `<<` where it has none of its own.
fn entries(items: Vec<Rc<Node>>) -> Result<Vec<Entry>, Diagnostic> {
    let mut seen = FxHashSet::default();
    let mut entries = Vec::new();
    if let Some(key) = items.iter().step_by(2).find(|key| !seen.insert(key.word()) && !key.word().is_empty()) {
        return Err(Diagnostic::error(key.span, format!("the key `{}` is given twice", key.word()))
            .help("join the two; for several handlers of one message, write a list"));
    }
    for pair in items.chunks_exact(2) {
        if pair[0].word() != "<<" {
            entries.push((pair[0].clone(), pair[1].clone()));
            continue;
        }
        for source in if let NodeKind::List(sources) = &pair[1].kind { sources } else { &pair[1..] } {
            let NodeKind::Map(merged) = &source.kind else {
                return Err(Diagnostic::error(pair[0].span, "`<<` takes a map, or a list of maps"));
            };
            entries.extend(merged.iter().filter(|(key, _)| seen.insert(key.word())).cloned());
        }
    }
    Ok(entries)
}

pub fn parse(text: &str, file: FileId) -> Result<Rc<Node>, Diagnostic> {
    // Each open collection: its start, its anchor, and its items so far.
    let mut open = Vec::<(Span, usize, Vec<Rc<Node>>)>::new();
    let mut anchors = FxHashMap::<usize, Rc<Node>>::default();
    let mut root = None;
    for event in Parser::new_from_str(text) {
        let (event, place) = event.map_err(|error| not_yaml(text, file, &error))?;
        let span = Span { file, start: offset(&place.start), end: offset(&place.end) };
        let (anchor, node) = match event {
            Event::Scalar { tag: Some(_), .. }
            | Event::SequenceStart { tag: Some(_), .. }
            | Event::MappingStart { tag: Some(_), .. } => {
                let start = place.tag_start().map_or(span.start, |tag| offset(&tag));
                return Err(Diagnostic::error(
                    Span { file, start, end: start + 1 },
                    "to YAML, a `!` at the start is a tag, and not part of the text",
                )
                .help(QUOTE_IT));
            }
            Event::Scalar { value, style, anchor_id, .. } => {
                let is_empty = matches!(style, ScalarStyle::Plain { .. }) && ["", "~", "null"].contains(&&*value);
                (
                    anchor_id,
                    Rc::new(Node {
                        weight: NODE_WEIGHT + value.len(),
                        kind: if is_empty { NodeKind::Empty } else { NodeKind::Text(value.into()) },
                        span,
                    }),
                )
            }
            Event::Alias { anchor_id, .. } => (
                0,
                anchors
                    .get(&anchor_id)
                    .cloned()
                    .ok_or(Diagnostic::error(span, "this alias is inside what it stands for"))?,
            ),
            Event::SequenceStart { .. } | Event::MappingStart { .. } if open.len() == MAX_DEPTH => {
                return Err(Diagnostic::error(span, format!("this is nested more than {MAX_DEPTH} levels deep")));
            }
            Event::SequenceStart { anchor_id, .. } | Event::MappingStart { anchor_id, .. } => {
                open.push((span, anchor_id, Vec::new()));
                continue;
            }
            Event::SequenceEnd { .. } | Event::MappingEnd { .. } => {
                let Some((start, anchor, items)) = open.pop() else { continue };
                let weight = NODE_WEIGHT + items.iter().map(|item| item.weight).sum::<usize>();
                if weight > MAX_WEIGHT {
                    return Err(Diagnostic::error(
                        start,
                        format!("with its aliases written out, this is larger than {} MiB", MAX_WEIGHT >> 20),
                    ));
                }
                let kind = if let Event::MappingEnd { .. } = event {
                    NodeKind::Map(entries(items)?)
                } else {
                    NodeKind::List(items)
                };
                (anchor, Rc::new(Node { kind, span: start.to(span), weight }))
            }
            _ => continue,
        };
        anchors.insert(anchor, node.clone());
        match (open.last_mut(), &root) {
            (Some((_, _, items)), _) => items.push(node),
            (None, None) => root = Some(node),
            (None, Some(_)) if matches!(node.kind, NodeKind::Empty) => {}
            (None, Some(_)) => {
                return Err(Diagnostic::error(node.span, "a spec is one YAML document")
                    .help("for several checks, write `runs:`"));
            }
        }
    }
    root.filter(|root| !matches!(root.kind, NodeKind::Empty)).ok_or(
        Diagnostic::error(Span { file, start: 0, end: 0 }, "the spec is empty")
            .help("write `model:`, `actors:` or `vars:`"),
    )
}

/// Where a visible character of a scalar is next written, as itself or as an escape.
fn spelling(source: &str, character: char, has_escapes: bool) -> Option<std::ops::Range<usize>> {
    let mut written = source.char_indices().filter(|_| !character.is_whitespace());
    while let Some((at, own)) = written.next() {
        if own == '\\' && has_escapes {
            match written.next()?.1 {
                'x' => return Some(at..at + 4),
                'u' => return Some(at..at + 6),
                'U' => return Some(at..at + 10),
                code if code == character => return Some(at..at + 2),
                _ => {}
            }
        } else if own == character {
            return Some(at..at + own.len_utf8());
        }
    }
    None
}

/// A scalar's text with, for each byte and for its end, the place in the file that it came from.
/// Line ends that YAML has folded into spaces come back, so that a `//` comment ends where it seems to.
pub fn trace_back(source: &str, span: Span, value: &str) -> (String, Vec<u32>) {
    let mut text = String::new();
    let mut origins = Vec::new();
    let mut at = span.start as usize;
    let has_escapes = source.get(at..).is_some_and(|scalar| scalar.starts_with('"'));
    at += usize::from(has_escapes);
    for character in value.chars() {
        let rest = source.get(at..span.end as usize).unwrap_or("");
        let is_folded = character == ' '
            && rest[..rest.len() - rest.trim_start().len()].contains('\n')
            && !text.ends_with(char::is_whitespace);
        let written = spelling(rest, character, has_escapes).unwrap_or(0..0);
        text.push(if is_folded { '\n' } else { character });
        origins.resize(text.len(), (at + written.start) as u32);
        at += written.end;
    }
    origins.push(at as u32);
    (text, origins)
}
