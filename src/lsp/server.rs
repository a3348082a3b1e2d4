//! The Language Server Protocol, on standard input and output.

use super::index::{Kind, Symbol};
use super::workspace::{Place, Workspace};
use crate::load::identity;
use crate::source::{self, Span};
use itertools::Itertools;
use lsp_server::{Connection, ErrorCode, Message, Notification, Response};
use rustc_hash::FxHashMap;
use serde_json::{Value, json};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use url::Url;

/// Serves an editor over standard input and output, until it says `exit`. Says whether it had asked to shut down first.
pub fn language_server() -> std::io::Result<bool> {
    let (connection, _threads) = Connection::stdio();
    let capabilities = json!({
        "textDocumentSync": 1, "hoverProvider": true, "definitionProvider": true, "referencesProvider": true,
        "renameProvider": {"prepareProvider": true}, "completionProvider": {"triggerCharacters": ["."]},
        "documentSymbolProvider": true, "documentFormattingProvider": true,
    });
    let start = connection.initialize(capabilities).map_err(std::io::Error::other)?;
    let folders = start["workspaceFolders"].as_array().into_iter().flatten().map(|folder| &folder["uri"]);
    let roots = folders.chain([&start["rootUri"]]).filter_map(|uri| file_path(uri.as_str()?)).unique().collect();
    let mut server = Server { workspace: Workspace { roots, ..Workspace::default() }, sent: FxHashMap::default() };
    let (send, mut is_stale) =
        (|message: Message| connection.sender.send(message).map_err(std::io::Error::other), false);
    for message in &connection.receiver {
        match message {
            Message::Request(request) if connection.handle_shutdown(&request).map_err(std::io::Error::other)? => {
                return Ok(true);
            }
            Message::Request(request) => send(
                match server.answer(&request.method, &request.params) {
                    Ok(answer) => Response::new_ok(request.id, answer),
                    Err((code, message)) => Response::new_err(request.id, code as i32, message),
                }
                .into(),
            )?,
            Message::Notification(notice) if notice.method == "exit" => break,
            Message::Notification(notice) => {
                server.note(&notice).map(|cleared| send(cleared.into())).transpose()?;
                is_stale = true;
            }
            Message::Response(_) => {}
        }
        // While keys still come in, only the last text is worth checking.
        if connection.receiver.is_empty() && std::mem::take(&mut is_stale) {
            server.diagnostics().into_iter().try_for_each(|notice| send(notice.into()))?;
        }
    }
    Ok(false)
}

fn file_path(uri: &str) -> Option<PathBuf> {
    Url::parse(uri).ok()?.to_file_path().ok().map(|path| identity(&path))
}

/// The file that a request is about. One that is not on disk goes by its URI.
fn document(params: &Value) -> (PathBuf, &str) {
    let uri = params["textDocument"]["uri"].as_str().unwrap_or_default();
    (file_path(uri).unwrap_or(uri.into()), uri)
}

/// A text, with its places as the protocol counts them: by line and UTF-16 unit.
struct Lines {
    text: Arc<str>,
    starts: Vec<usize>,
    /// Whether the editor counts a byte-order mark before it.
    has_mark: bool,
}

impl Lines {
    fn new(text: Arc<str>, has_mark: bool) -> Lines {
        Lines {
            has_mark,
            starts: [0].into_iter().chain(text.match_indices('\n').map(|(at, _)| at + 1)).collect(),
            text,
        }
    }

    fn position(&self, offset: u32) -> Value {
        let line = self.starts.partition_point(|&start| start <= offset as usize) - 1;
        let before = self.text.get(self.starts[line]..offset as usize).unwrap_or_default();
        json!({"line": line, "character": before.encode_utf16().count() + usize::from(line == 0 && self.has_mark)})
    }

    fn range(&self, start: u32, end: u32) -> Value {
        json!({"start": self.position(start), "end": self.position(end)})
    }

    fn span(&self, span: Span) -> Value {
        self.range(span.start, span.end)
    }

    fn offset(&self, position: &Value) -> usize {
        let [line, mut units] = ["line", "character"].map(|key| position[key].as_u64().unwrap_or(0) as usize);
        units = units.saturating_sub(usize::from(line == 0 && self.has_mark));
        let start = self.starts.get(line).copied().unwrap_or(self.text.len());
        let before = self.text[start..]
            .chars()
            .take_while(|&c| c != '\n' && units.checked_sub(c.len_utf16()).map(|left| units = left).is_some());
        start + before.map(char::len_utf8).sum::<usize>()
    }

    fn symbol(&self, symbol: &Symbol) -> Value {
        json!({
            "name": symbol.name.text, "kind": numbers(symbol.kind).0, "range": self.span(symbol.whole),
            "selectionRange": self.span(symbol.name.span), "children": symbol.members.iter().map(|member| self.symbol(member)).collect_vec(),
        })
    }
}

/// The protocol's `SymbolKind` and `CompletionItemKind`.
fn numbers(kind: Kind) -> (u8, u8) {
    match kind {
        Kind::Actor => (5, 7),
        Kind::Behavior => (3, 9),
        Kind::Constant => (14, 21),
        Kind::Enum => (10, 13),
        Kind::Field => (8, 5),
        Kind::Function => (12, 3),
        Kind::Message => (24, 23),
        Kind::Property => (7, 10),
        Kind::Rule => (6, 2),
        Kind::Struct => (23, 22),
        Kind::Type => (26, 25),
        Kind::Variant => (22, 20),
    }
}

fn published(uri: &str, diagnostics: Vec<Value>) -> Notification {
    Notification::new("textDocument/publishDiagnostics".into(), json!({"uri": uri, "diagnostics": diagnostics}))
}

struct Server {
    workspace: Workspace,
    /// Each open file's URI and text, as the editor has them.
    sent: FxHashMap<PathBuf, (String, String)>,
}

impl Server {
    /// Follows a change to the open files. Gives the notice that clears a closed one's errors.
    fn note(&mut self, Notification { method, params }: &Notification) -> Option<Notification> {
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

    fn diagnostics(&self) -> Vec<Notification> {
        let of = |(file, found): (&Path, crate::Diagnostics)| {
            let lines = self.lines(file);
            let each = found.list.iter().filter_map(|diagnostic| {
                let elsewhere = diagnostic.span.filter(|span| span.file != Default::default());
                let place = elsewhere.map_or(String::new(), |span| format!("{}: ", found.sources.locate(span)));
                let help = diagnostic.help.as_ref().map_or(String::new(), |help| format!("\n{help}"));
                (diagnostic.is_error || elsewhere.is_none()).then(|| {
                    json!({
                        "range": lines.span(diagnostic.span.filter(|_| elsewhere.is_none()).unwrap_or_default()),
                        "severity": if diagnostic.is_error { 1 } else { 2 }, "source": "actproof",
                        "message": format!("{place}{}{help}", diagnostic.message),
                    })
                })
            });
            published(&self.uri(file), each.collect())
        };
        self.workspace.problems().into_iter().map(of).collect()
    }

    /// The URI and the ranges for each file. The places of a file lie together.
    fn by_file(&self, places: &[Place]) -> Vec<(String, Vec<Value>)> {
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

    fn answer(&self, method: &str, params: &Value) -> Result<Value, (ErrorCode, String)> {
        let (workspace, file) = (&self.workspace, document(params).0);
        let lines = self.lines(&file);
        let offset = lines.offset(&params["position"]);
        Ok(match method.trim_start_matches("textDocument/") {
            "formatting" => {
                let old = self.sent.get(&file).map_or(&*lines.text, |sent| &sent.1);
                let formatted = crate::format("", old).ok().filter(|new| new != old && !crate::yaml::is_yaml(&file));
                let whole =
                    json!({"start": {"line": 0, "character": 0}, "end": lines.position(lines.text.len() as u32)});
                formatted.into_iter().map(|new| json!({"range": whole, "newText": new})).collect()
            }
            "documentSymbol" => {
                let outline = workspace.index(&file).outline;
                outline
                    .iter()
                    .filter(|symbol| symbol.whole.file == Default::default())
                    .map(|symbol| lines.symbol(symbol))
                    .collect()
            }
            "completion" => {
                let items = workspace.choices(&file, &lines.text, offset).into_iter().map(|choice| match choice.declared {
                    Some((kind, detail, doc)) => json!({"label": choice.label, "kind": numbers(kind).1, "detail": detail, "documentation": doc}),
                    None => json!({"label": choice.label}),
                });
                items.collect()
            }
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
                    "prepareRename" => lines.span(span),
                    "references" => {
                        let mut places = workspace.mentions(&definition).0;
                        places.retain(|place| *place != definition || params["context"]["includeDeclaration"] == true);
                        self.locations(&places)
                    }
                    _ => {
                        let name = params["newName"].as_str().unwrap_or_default();
                        let places =
                            workspace.rename(&definition, name).map_err(|why| (ErrorCode::RequestFailed, why))?;
                        let edits = |ranges: Vec<Value>| {
                            ranges.into_iter().map(|range| json!({"range": range, "newText": name})).collect()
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
