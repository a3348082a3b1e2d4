//! The names in one file and its imports, even if they are broken.

use crate::load::Loader;
use crate::source::{Sources, Span};
use crate::syntax::ast::{Decl, DeclKind, Name, Param, Storage, Variant};
use crate::typecheck::Mentions;
use itertools::Itertools;
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;

#[derive(Clone, Copy, PartialEq)]
pub enum SymbolKind {
    Actor,
    Behavior,
    Constant,
    Enum,
    Field,
    Function,
    Message,
    Property,
    Rule,
    Struct,
    Type,
    Variant,
}

/// An entry of the outline.
pub struct Symbol {
    pub kind: SymbolKind,
    pub name: Name,
    pub whole: Span,
    doc: Option<String>,
    /// The words before its name, where a type says more than its text.
    keyword: Option<&'static str>,
    pub members: Vec<Symbol>,
}

impl Symbol {
    fn part(kind: SymbolKind, name: &Name, end: Span, sources: &Sources) -> Symbol {
        let before = &sources.text(name.span.file)[..name.span.start as usize];
        let mut lines = before.rsplit('\n').map(str::trim);
        let above = lines.next().filter(|start| start.is_empty()).into_iter().flat_map(|_| {
            lines.clone().map_while(|line| line.strip_prefix("///")).map(str::trim).collect_vec().into_iter().rev()
        });
        let doc = Some(above.collect_vec().join(" ")).filter(|doc| !doc.is_empty());
        Symbol { kind, name: name.clone(), whole: name.span.to(end), doc, keyword: None, members: Vec::new() }
    }

    fn of(decl: &Decl, sources: &Sources) -> Option<Symbol> {
        let fields = |params: &[Param]| {
            params
                .iter()
                .map(|param| Symbol::part(SymbolKind::Field, &param.name, param.ty.span, sources))
                .collect_vec()
        };
        let inner = |members: &[Decl]| members.iter().filter_map(|member| Symbol::of(member, sources)).collect_vec();
        let variant = |Variant { name, fields: own }: &Variant| Symbol {
            members: fields(own),
            ..Symbol::part(SymbolKind::Variant, name, name.span, sources)
        };
        let unnamed = |text: String, span| Some(Name { text, span });
        let (kind, name, members) = match &decl.kind {
            DeclKind::Constant(_) => (SymbolKind::Constant, None, Vec::new()),
            DeclKind::Alias(..) | DeclKind::Opaque(..) => (SymbolKind::Type, None, Vec::new()),
            DeclKind::Enum(_, variants) => (SymbolKind::Enum, None, variants.iter().map(variant).collect()),
            DeclKind::Struct(record) => (SymbolKind::Struct, None, fields(&record.fields)),
            DeclKind::Message { variant, .. } => (SymbolKind::Message, None, fields(&variant.fields)),
            DeclKind::Function(_) => (SymbolKind::Function, None, Vec::new()),
            DeclKind::Actor(actor) => (SymbolKind::Actor, None, inner(&actor.members)),
            DeclKind::Behavior(behavior) => (SymbolKind::Behavior, None, inner(&behavior.members)),
            DeclKind::Timer(_) => (SymbolKind::Field, None, Vec::new()),
            DeclKind::Timeout(timeout) => (
                SymbolKind::Rule,
                unnamed(format!("on timeout {}", timeout.timer.text), timeout.timer.span),
                Vec::new(),
            ),
            DeclKind::Property(..) | DeclKind::Refines(_) => (SymbolKind::Property, None, Vec::new()),
            DeclKind::Variable(_) => (SymbolKind::Field, None, Vec::new()),
            DeclKind::Action(_) => (SymbolKind::Rule, None, Vec::new()),
            DeclKind::Handler(handler) => {
                let verb = ["on", "ignore", "defer"][handler.reaction as usize];
                let patterns = handler.patterns.iter().map(|pattern| sources.quote(pattern.span)).join(", ");
                (SymbolKind::Rule, unnamed(format!("{verb} {patterns}"), handler.patterns[0].span), Vec::new())
            }
            DeclKind::Hook(hook, _) => (
                SymbolKind::Rule,
                unnamed(["init", "on crash", "on restart"][*hook as usize].into(), decl.span),
                Vec::new(),
            ),
            _ => return None,
        };
        let keyword = match &decl.kind {
            DeclKind::Timer(_) => Some("timer "),
            DeclKind::Variable(variable) if variable.storage == Storage::Durable => Some("durable var "),
            DeclKind::Variable(variable) => Some(if variable.storage == Storage::Let { "let " } else { "var " }),
            _ => None,
        };
        let name = name.or(decl.kind.name().cloned())?;
        // In YAML a declaration's span is only its key.
        let spans = members.iter().map(|member| member.whole).chain([name.span]);
        let whole = spans.fold(decl.span, |whole, part| Span { start: whole.start.min(part.start), ..whole.to(part) });
        Some(Symbol { kind, name, whole, doc: decl.doc.clone(), keyword, members })
    }

    fn with_members(&self) -> Vec<&Symbol> {
        [self].into_iter().chain(self.members.iter().flat_map(Symbol::with_members)).collect()
    }
}

pub struct Index {
    pub sources: Sources,
    pub outline: Vec<Symbol>,
    /// Each name in the text, with the name that declares it.
    pub definitions: BTreeMap<Span, Span>,
    types: FxHashMap<Span, String>,
    pub choices: Vec<String>,
}

impl Index {
    /// `blank` is a made-up name in the text, for whose place the `choices` are wanted.
    pub fn new(loader: Loader, blank: &str) -> Index {
        let Mentions { list, choices, .. } = Mentions::of(&loader.declarations, &loader.overrides, blank);
        let outline = loader.declarations.iter().filter_map(|decl| Symbol::of(decl, &loader.sources)).collect_vec();
        let types = list.iter().filter_map(|found| Some((found.definition, found.ty.as_ref()?.to_string()))).collect();
        let mut pairs = Vec::new();
        let mut by_name = FxHashMap::default();
        for top in &outline {
            // The actions of one name are one action.
            let mut actions = FxHashMap::default();
            for Symbol { kind, name, .. } in top.with_members() {
                let first =
                    if *kind == SymbolKind::Rule { *actions.entry(&name.text).or_insert(name.span) } else { name.span };
                pairs.extend((!name.text.contains(' ') && name.text != "init").then_some((name.span, first)));
                let owner = if name.span == top.name.span { String::new() } else { format!("{}.", top.name.text) };
                by_name.extend(
                    matches!(kind, SymbolKind::Property | SymbolKind::Constant)
                        .then(|| (owner + &name.text, name.span)),
                );
            }
        }
        for run in loader.runs.iter().chain([&loader.top]) {
            let lists = run.properties.iter().chain(&run.for_all).flatten();
            let keys = run.params.iter().map(|param| &param.name).chain(run.expect.iter().map(|pair| &pair.0));
            for name in lists.chain(keys) {
                let owner =
                    name.text.split_once('.').and_then(|(owner, _)| outline.iter().find(|top| top.name.text == owner));
                pairs.extend(by_name.get(&name.text).map(|&definition| (name.span, definition)));
                pairs.extend(owner.map(|owner| (name.span, owner.name.span)));
            }
        }
        pairs.extend(list.iter().map(|found| (found.span, found.definition)));
        let sources = loader.sources;
        let definitions = pairs
            .into_iter()
            .filter_map(|(span, definition)| Some((narrowed(&sources, span, definition)?, definition)));
        Index { definitions: definitions.collect(), sources, outline, types, choices }
    }

    /// The name at or just before an offset of the first file, and its definition.
    pub fn name_at(&self, offset: u32) -> Option<(Span, Span)> {
        let here = Span { file: Default::default(), start: offset, end: u32::MAX };
        self.definitions.range(..=here).next_back().filter(|(span, _)| offset <= span.end).map(|(a, b)| (*a, *b))
    }

    pub fn symbols(&self) -> impl Iterator<Item = &Symbol> {
        self.outline.iter().flat_map(Symbol::with_members)
    }

    /// How a name is declared, and its `///` text.
    pub fn describe(&self, definition: Span) -> (String, Option<&str>) {
        self.describe_symbol(definition, self.symbols().find(|symbol| symbol.name.span == definition))
    }

    pub fn describe_symbol<'s>(&self, definition: Span, symbol: Option<&'s Symbol>) -> (String, Option<&'s str>) {
        let name = self.sources.quote(definition);
        let rest =
            &self.sources.text(definition.file)[symbol.map_or(definition, |symbol| symbol.whole).start as usize..];
        let line = rest.lines().next().unwrap_or_default().split("//").next().unwrap_or_default();
        let head = match (symbol.map(|symbol| (symbol.kind, symbol.keyword)), self.types.get(&definition)) {
            (Some((SymbolKind::Constant, _)), Some(ty)) if !line.contains(':') => format!("{}  // {ty}", line.trim()),
            (Some((SymbolKind::Field, keyword)), Some(ty)) => format!("{}{name}: {ty}", keyword.unwrap_or_default()),
            (None, Some(ty)) => format!("{name}: {ty}"),
            (Some((SymbolKind::Variant, _)), _) | (None, None) => {
                let fields = symbol
                    .iter()
                    .flat_map(|symbol| &symbol.members)
                    .map(|field| self.sources.quote(field.whole))
                    .join(", ");
                if fields.is_empty() { name } else { format!("{name}({fields})") }
            }
            _ => line.trim_end_matches([' ', '{', ':']).into(),
        };
        (head, symbol.and_then(|symbol| symbol.doc.as_deref()))
    }
}

/// The part of a span that is the defined name, if the rest is only brackets, quotes or what qualifies it.
fn narrowed(sources: &Sources, span: Span, definition: Span) -> Option<Span> {
    let text = |span: Span| sources.text(span.file).get(span.start as usize..span.end as usize);
    let name = text(definition).filter(|name| !name.is_empty())?;
    let whole = text(span)?;
    let bare = whole.trim_matches(|c: char| c.is_whitespace() || "()\"'".contains(c));
    let is_plain = bare.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_.".contains(&byte));
    let part = bare.split('.').find(|part| *part == name).filter(|_| is_plain)?;
    let start = span.start + (part.as_ptr().addr() - whole.as_ptr().addr()) as u32;
    Some(Span { start, end: start + name.len() as u32, ..span })
}
