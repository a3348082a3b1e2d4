//! Takes YAML nodes as the maps, lists, words and pieces of the language that a spec has in each place.

use super::tree::{Node, NodeKind, QUOTE_IT, trace_back};
use crate::source::Diagnostic;
use crate::syntax::Text;
use crate::syntax::ast::{Block, Expr, Name};

/// The published schema also says which keys to suggest.
const SCHEMA: &str = include_str!("../../schema/spec.schema.json");

pub struct Reader<'a> {
    pub source: &'a str,
    pub errors: &'a mut Vec<Diagnostic>,
}

impl Reader<'_> {
    pub fn error(&mut self, node: &Node, message: &str, help: Option<&str>) {
        self.errors.push(Diagnostic { help: help.map(String::from), ..Diagnostic::error(node.span, message) });
    }

    /// Reports a key that this definition of the schema does not have.
    pub fn unknown(&mut self, key: &Node, definition: &str) {
        let schema: serde_json::Value = serde_json::from_str(SCHEMA).unwrap_or_default();
        let known =
            schema["definitions"][definition]["properties"].as_object().into_iter().flat_map(|keys| keys.keys());
        self.errors.push(
            Diagnostic::error(key.span, format!("there is no key `{}` here", key.word())).suggest(key.word(), known),
        );
    }

    pub fn entries<'n>(&mut self, node: &'n Node) -> impl Iterator<Item = (&'n Node, &'n Node)> + use<'n> {
        let entries = match &node.kind {
            NodeKind::Map(entries) => &entries[..],
            _ if node.is_null() => &[],
            _ => {
                self.error(
                    node,
                    "expected keys with values",
                    Some("write `name: value`, with a space after the colon"),
                );
                &[][..]
            }
        };
        entries.iter().map(|(key, value)| (&**key, &**value))
    }

    /// A list's items. Anything else is a list of one.
    pub fn items<'n>(&self, node: &'n Node) -> impl Iterator<Item = &'n Node> + use<'n> {
        let (items, only) = match &node.kind {
            NodeKind::List(items) => (&items[..], None),
            _ if node.is_null() => (&[][..], None),
            _ => (&[][..], Some(node)),
        };
        items.iter().map(|item| &**item).chain(only)
    }

    /// The same, where `Null` could be the name of a message or a param.
    pub fn names<'n>(&self, node: &'n Node) -> impl Iterator<Item = &'n Node> + use<'n> {
        self.items(node).chain(Some(node).filter(|node| node.is_null() && !node.word().is_empty()))
    }

    /// A scalar, as it is.
    pub fn name(&mut self, node: &Node) -> Option<Name> {
        match &node.kind {
            NodeKind::Text(text) => Some(Name { text: text.trim().into(), span: node.span }),
            _ => {
                self.error(node, "expected text", Some(QUOTE_IT));
                None
            }
        }
    }

    pub fn one_of(&mut self, node: &Node, words: &[&str]) -> Option<Name> {
        let mut word = self.name(node)?;
        if super::FLAGS.contains(&word.text.as_str()) {
            word.text.make_ascii_lowercase();
        }
        if !words.contains(&word.text.as_str()) {
            self.errors.push(
                Diagnostic::error(node.span, format!("`{}` means nothing here", word.text)).suggest(&word.text, words),
            );
            return None;
        }
        Some(word)
    }

    pub fn number<T: std::str::FromStr>(&mut self, node: &Node, complaint: &str) -> Option<T> {
        node.word().parse().map_err(|_| self.error(node, complaint, None)).ok()
    }

    pub fn flag(&mut self, node: &Node) -> bool {
        self.one_of(node, &["true", "false"]).is_some_and(|word| word.text == "true")
    }

    /// Text in the language. Unquoted, `{a, b}` and `[a]` are collections to YAML, and are read as they are written.
    pub fn parse<T>(&mut self, node: &Node, parser: impl FnOnce(Text, &mut Vec<Diagnostic>) -> Option<T>) -> Option<T> {
        let written = self.source.get(node.span.start as usize..node.span.end as usize).unwrap_or("");
        let value = match &node.kind {
            NodeKind::Text(text) => text,
            NodeKind::List(_) | NodeKind::Map(_) if written.starts_with(['[', '{']) => written,
            NodeKind::Empty => {
                self.error(
                    node,
                    "a value is missing here",
                    Some("a ` #` starts a comment; if that is not meant, use quotes"),
                );
                return None;
            }
            _ => {
                self.error(node, "expected text, but to YAML this is a list, or a key with a value", Some(QUOTE_IT));
                return None;
            }
        };
        let (text, origins) = trace_back(self.source, node.span, value);
        parser(Text { text: &text, file: node.span.file, origins: Some(&origins) }, self.errors)
    }

    /// The same, where a block list or map, or a null that is written out, is a value too.
    pub fn parse_value<T>(
        &mut self,
        node: &Node,
        parser: impl FnOnce(Text, &mut Vec<Diagnostic>) -> Option<T>,
    ) -> Option<T> {
        let written = self.source.get(node.span.start as usize..node.span.end as usize).unwrap_or("");
        let is_value = match &node.kind {
            NodeKind::Text(_) => false,
            NodeKind::Empty => ["null", "~"].contains(&written),
            NodeKind::List(_) | NodeKind::Map(_) => !written.starts_with(['[', '{']),
        };
        if !is_value {
            return self.parse(node, parser);
        }
        let text = node.as_value(self.source);
        let origins = vec![node.span.start; text.len() + 1];
        parser(Text { text: &text, file: node.span.file, origins: Some(&origins) }, self.errors)
    }

    pub fn expression(&mut self, node: &Node) -> Option<Expr> {
        self.parse(node, |text, errors| text.expression(errors))
    }

    pub fn expressions(&mut self, node: &Node) -> Vec<Expr> {
        self.items(node).filter_map(|item| self.expression(item)).collect()
    }

    /// A text of statements, or a list of them.
    pub fn statements(&mut self, node: &Node) -> Block {
        let texts = self.items(node).filter(|item| !matches!(&item.kind, NodeKind::Map(entries) if entries.is_empty()));
        texts.filter_map(|item| self.parse(item, |text, errors| text.statements(errors))).flatten().collect()
    }
}
