//! The answers to an editor's requests and notices.

use super::completion::Choice;
use super::index::{Symbol, SymbolKind};
use super::lines::Lines;
use super::workspace::{Place, Workspace};
use crate::load::identity;
use crate::source;
use gen_lsp_types::{self as lsp, DiagnosticSeverity, Range, TextDocumentSyncKind, TextEdit};
use itertools::Itertools;
use lsp_server::{ErrorCode, Notification};
use rustc_hash::FxHashMap;
use serde_json::{Value, json};
use std::path::{Path, PathBuf};
use std::time::SystemTime;
use url::Url;

pub fn capabilities() -> Value {
    json!({
        "textDocumentSync": TextDocumentSyncKind::Full,
        "hoverProvider": true,
        "definitionProvider": true,
        "referencesProvider": true,
        "renameProvider": {"prepareProvider": true},
        "completionProvider": {"triggerCharacters": ["."]},
        "documentSymbolProvider": true,
        "documentFormattingProvider": true,
    })
}

fn file_path(uri: &str) -> Option<PathBuf> {
    Url::parse(uri).ok()?.to_file_path().ok().map(|path| identity(&path))
}

/// The file that a request is about. One that is not on disk goes by its URI.
fn document(params: &Value) -> (PathBuf, &str) {
    let uri = params["textDocument"]["uri"].as_str().unwrap_or_default();
    (file_path(uri).unwrap_or(uri.into()), uri)
}

fn outline(lines: &Lines, symbol: &Symbol) -> Value {
    json!({
        "name": symbol.name.text,
        "kind": icons(symbol.kind).0,
        "range": lines.span(symbol.whole),
        "selectionRange": lines.span(symbol.name.span),
        "children": symbol.members.iter().map(|member| outline(lines, member)).collect_vec(),
    })
}

/// In the outline, and among completions.
fn icons(kind: SymbolKind) -> (lsp::SymbolKind, lsp::CompletionItemKind) {
    use lsp::{CompletionItemKind as Item, SymbolKind as Entry};
    match kind {
        SymbolKind::Actor => (Entry::Class, Item::Class),
        SymbolKind::Behavior => (Entry::Namespace, Item::Module),
        SymbolKind::Constant => (Entry::Constant, Item::Constant),
        SymbolKind::Enum => (Entry::Enum, Item::Enum),
        SymbolKind::Field => (Entry::Field, Item::Field),
        SymbolKind::Function => (Entry::Function, Item::Function),
        SymbolKind::Message => (Entry::Event, Item::Event),
        SymbolKind::Property => (Entry::Property, Item::Property),
        SymbolKind::Rule => (Entry::Method, Item::Method),
        SymbolKind::Struct => (Entry::Struct, Item::Struct),
        SymbolKind::Type => (Entry::TypeParameter, Item::TypeParameter),
        SymbolKind::Variant => (Entry::EnumMember, Item::EnumMember),
    }
}

/// When a file was last changed, and its size, if it exists.
type Stamp = Option<(SystemTime, u64)>;

fn stamp(file: &Path) -> Stamp {
    let metadata = file.metadata().ok()?;
    Some((metadata.modified().ok()?, metadata.len()))
}

fn published(uri: &str, diagnostics: Vec<Value>) -> Notification {
    Notification::new("textDocument/publishDiagnostics".into(), json!({"uri": uri, "diagnostics": diagnostics}))
}

pub struct Server {
    workspace: Workspace,
    /// Each open file's URI and text, as the editor has them.
    sent: FxHashMap<PathBuf, (String, String)>,
    /// The other files that the last diagnostics rest on.
    watched: Vec<(PathBuf, Stamp)>,
}

impl Server {
    /// From the params of `initialize`.
    pub fn new(start: &Value) -> Server {
        let folders = start["workspaceFolders"].as_array().into_iter().flatten().map(|folder| &folder["uri"]);
        let roots = folders.chain([&start["rootUri"]]).filter_map(|uri| file_path(uri.as_str()?)).unique().collect();
        Server {
            workspace: Workspace { roots, ..Workspace::default() },
            sent: FxHashMap::default(),
            watched: Vec::new(),
        }
    }

    pub fn has_changed_on_disk(&self) -> bool {
        self.watched.iter().any(|(file, known)| stamp(file) != *known)
    }

    /// Follows a change to the open files. Gives the notice that clears a closed one's errors.
    pub fn note(&mut self, Notification { method, params }: &Notification) -> Option<Notification> {
        let (file, uri) = document(params);
        let text = match method.as_str() {
            "textDocument/didOpen" => &params["textDocument"]["text"],
            "textDocument/didChange" => &params["contentChanges"].as_array()?.last()?["text"],
            "textDocument/didClose" => {
                return self
                    .workspace
                    .open
                    .remove(&file)
                    .and(self.sent.remove(&file))
                    .map(|_| published(uri, Vec::new()));
            }
            _ => return None,
        };
        self.workspace.open.insert(file.clone(), source::normalized(text.as_str()?).into());
        self.sent.insert(file, (uri.into(), text.as_str()?.into()));
        None
    }

    fn uri(&self, file: &Path) -> String {
        self.sent
            .get(file)
            .map(|sent| sent.0.clone())
            .or_else(|| Some(Url::from_file_path(file).ok()?.into()))
            .unwrap_or_default()
    }

    fn lines(&self, file: &Path) -> Lines {
        Lines::new(self.workspace.text(file), self.sent.get(file).is_some_and(|sent| sent.1.starts_with('\u{feff}')))
    }

    pub fn diagnostics(&mut self) -> Vec<Notification> {
        self.watched = self.workspace.imports().into_iter().map(|file| (file.clone(), stamp(&file))).collect();
        let of = |(file, found): (&Path, crate::load::Diagnostics)| {
            let lines = self.lines(file);
            let each = found.list.iter().filter_map(|diagnostic| {
                let elsewhere = diagnostic.span.filter(|span| span.file != Default::default());
                let place = elsewhere.map_or(String::new(), |span| format!("{}: ", found.sources.locate(span)));
                let help = diagnostic.help.as_ref().map_or(String::new(), |help| format!("\n{help}"));
                (diagnostic.is_error || elsewhere.is_none()).then(|| {
                    json!({
                        "range": lines.span(diagnostic.span.filter(|_| elsewhere.is_none()).unwrap_or_default()),
                        "severity": if diagnostic.is_error { DiagnosticSeverity::Error } else { DiagnosticSeverity::Warning },
                        "source": "actproof",
                        "message": format!("{place}{}{help}", diagnostic.message),
                    })
                })
            });
            published(&self.uri(file), each.collect())
        };
        self.workspace.problems().into_iter().map(of).collect()
    }

    /// The URI and the ranges for each file. The places of a file lie together.
    fn by_file(&self, places: &[Place]) -> Vec<(String, Vec<Range>)> {
        let of = |own: &[Place]| {
            let lines = self.lines(&own[0].file);
            (self.uri(&own[0].file), own.iter().map(|place| lines.range(place.start, place.end)).collect())
        };
        places.chunk_by(|a, b| a.file == b.file).map(of).collect()
    }

    fn locations(&self, places: &[Place]) -> Value {
        let files = self.by_file(places).into_iter();
        files
            .flat_map(|(uri, ranges)| ranges.into_iter().map(move |range| json!({"uri": uri, "range": range})))
            .collect()
    }

    fn completions(&self, file: &Path, text: &str, offset: usize) -> Value {
        let item = |Choice { label, declared }| match declared {
            Some((kind, detail, doc)) => {
                json!({"label": label, "kind": icons(kind).1, "detail": detail, "documentation": doc})
            }
            None => json!({"label": label}),
        };
        self.workspace.choices(file, text, offset).into_iter().map(item).collect()
    }

    pub fn answer(&self, method: &str, params: &Value) -> Result<Value, (ErrorCode, String)> {
        let workspace = &self.workspace;
        let file = document(params).0;
        let lines = self.lines(&file);
        let offset = lines.offset(serde_json::from_value(params["position"].clone()).unwrap_or_default());
        Ok(match method.trim_start_matches("textDocument/") {
            "formatting" => {
                let old = self.sent.get(&file).map_or(&*lines.text, |sent| &sent.1);
                let formatted =
                    crate::load::format("", old).ok().filter(|new| new != old && !crate::yaml::is_yaml(&file));
                json!(Vec::from_iter(formatted.map(|new_text| TextEdit { range: lines.whole(), new_text })))
            }
            "documentSymbol" => workspace
                .index(&file)
                .outline
                .iter()
                .filter(|symbol| symbol.whole.file == Default::default())
                .map(|symbol| outline(&lines, symbol))
                .collect(),
            "completion" => self.completions(&file, &lines.text, offset),
            method @ ("hover" | "definition" | "references" | "prepareRename" | "rename") => {
                let index = workspace.index(&file);
                let Some((span, declared)) = index.name_at(offset as u32) else { return Ok(Value::Null) };
                let definition = Place::of(&index.sources, declared);
                match method {
                    "hover" => {
                        let (head, doc) = index.describe(declared);
                        let text = format!("```act\n{head}\n```\n{}", doc.unwrap_or_default());
                        json!({"contents": {"kind": "markdown", "value": text}, "range": lines.span(span)})
                    }
                    "definition" => self.locations(&[definition]),
                    "prepareRename" => json!(lines.span(span)),
                    "references" => {
                        let mut places = workspace.mentions(&definition).0;
                        places.retain(|place| *place != definition || params["context"]["includeDeclaration"] == true);
                        self.locations(&places)
                    }
                    _ => {
                        let name = params["newName"].as_str().unwrap_or_default();
                        let places =
                            workspace.rename(&definition, name).map_err(|why| (ErrorCode::RequestFailed, why))?;
                        let edits = |ranges: Vec<Range>| {
                            ranges.into_iter().map(|range| json!(TextEdit { range, new_text: name.into() })).collect()
                        };
                        let changes = self.by_file(&places).into_iter().map(|(uri, ranges)| (uri, edits(ranges)));
                        json!({"changes": changes.collect::<serde_json::Map<_, _>>()})
                    }
                }
            }
            _ => return Err((ErrorCode::MethodNotFound, format!("there is no method `{method}`"))),
        })
    }
}
