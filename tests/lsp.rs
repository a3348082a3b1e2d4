//! The language server, driven over standard input and output.

mod common;

use common::Folder;
use lsp_server::{Message, Notification, Request};
use serde_json::{Value, json};
use std::io::BufReader;
use std::process::{Child, ChildStdout, Command, Stdio};

const MODEL: &str = "/// Größe 🐘
param N: int = 2
/// A vote, for one round.
message Vote(round: int)
struct Seen { /* 🐘é */ count: int }
enum Light { Red, Green }
fn twice(k: int) -> int = 2 * k

actor Node[N] {
  /// Who has voted.
  var voters: Set<Node> = {}
  var seen = Seen(count: 0)
  var light = Light.Red
  behavior Idle {
    action ask { /* 🐘 */ send Vote(round: twice(k: 1)) to others; become Busy(1) }
  }
  behavior Busy(tries: int) {
    on Vote(r) from sender when (r) > tries { /* é */ voters += {sender}; seen.count = r; light = Green }
  }
  ignore Vote
}
invariant few: forall n in Node: /* 🐘🐘 */ n.voters.len() < N
";
const SPEC: &str = "description: Größe\nmodel: model.act\nparams: {N: 3}\ninvariants:\n  quiet: \"forall n in Node: /* 🐘 */ n !in n.voters\"\nexpect: {few: holds}\n";

struct Editor {
    folder: Folder,
    server: Child,
    output: BufReader<ChildStdout>,
}

/// The position of the `^` in a part of a text.
fn position(text: &str, marked: &str) -> Value {
    let before = &text[..text.find(&marked.replace('^', "")).unwrap() + marked.find('^').unwrap()];
    json!({"line": before.matches('\n').count(), "character": before.rsplit('\n').next().unwrap().encode_utf16().count()})
}

impl Editor {
    fn new() -> Editor {
        let mut command = Command::new(env!("CARGO_BIN_EXE_actproof"));
        let mut server = command.arg("lsp").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let mut editor =
            Editor { folder: Folder::with(MODEL), output: BufReader::new(server.stdout.take().unwrap()), server };
        editor.folder.write("spéc 1.yaml", SPEC);
        let started = editor.request("initialize", json!({"rootUri": editor.uri(""), "capabilities": {}})).unwrap();
        assert_eq!(started["capabilities"]["hoverProvider"], true);
        editor.notify("initialized", json!({}));
        editor
    }

    fn uri(&self, name: &str) -> String {
        url::Url::from_file_path(self.folder.path("").canonicalize().unwrap().join(name)).unwrap().into()
    }

    fn notify(&mut self, method: &str, params: Value) {
        Message::from(Notification::new(method.into(), params)).write(self.server.stdin.as_mut().unwrap()).unwrap();
    }

    fn request(&mut self, method: &str, params: Value) -> Result<Value, String> {
        Message::from(Request::new(1.into(), method.into(), params))
            .write(self.server.stdin.as_mut().unwrap())
            .unwrap();
        loop {
            if let Message::Response(response) = Message::read(&mut self.output).unwrap().unwrap() {
                return response.response_result.map_err(|error| error.message);
            }
        }
    }

    /// Gives a file a text, and waits for its diagnostics.
    fn edit(&mut self, name: &str, text: &str) -> Vec<Value> {
        let document = json!({"uri": self.uri(name), "text": "", "version": 1, "languageId": "act"});
        self.notify("textDocument/didOpen", json!({"textDocument": document}));
        self.ask("documentSymbol", name, Value::Null, json!({})).unwrap();
        self.notify("textDocument/didChange", json!({"textDocument": document, "contentChanges": [{"text": text}]}));
        // What is published before this answer may be for the old text.
        self.ask("documentSymbol", name, Value::Null, json!({})).unwrap();
        self.notify("textDocument/didSave", json!({"textDocument": document}));
        loop {
            if let Message::Notification(notice) = Message::read(&mut self.output).unwrap().unwrap()
                && notice.params["uri"] == self.uri(name)
            {
                return notice.params["diagnostics"].as_array().unwrap().clone();
            }
        }
    }

    fn ask(&mut self, method: &str, name: &str, position: Value, mut more: Value) -> Result<Value, String> {
        (more["textDocument"], more["position"]) = (json!({"uri": self.uri(name)}), position);
        self.request(&format!("textDocument/{method}"), more)
    }

    fn at(&mut self, method: &str, marked: &str) -> Value {
        self.ask(method, "model.act", position(MODEL, marked), json!({"context": {"includeDeclaration": true}}))
            .unwrap()
    }
}

impl Drop for Editor {
    fn drop(&mut self) {
        _ = self.server.kill();
        _ = self.server.wait();
    }
}

fn applied(text: &str, edits: &Value) -> String {
    let mut lines: Vec<Vec<u16>> = text.split('\n').map(|line| line.encode_utf16().collect()).collect();
    for edit in edits.as_array().unwrap().iter().rev() {
        let number = |end: &str, key: &str| edit["range"][end][key].as_u64().unwrap() as usize;
        lines[number("start", "line")].splice(
            number("start", "character")..number("end", "character"),
            edit["newText"].as_str().unwrap().encode_utf16(),
        );
    }
    lines.iter().map(|line| String::from_utf16(line).unwrap()).collect::<Vec<_>>().join("\n")
}

#[test]
fn errors_come_as_the_text_changes() {
    let mut editor = Editor::new();
    assert_eq!(editor.edit("model.act", &MODEL.replace('\n', "\r\n")), [] as [Value; 0]);
    for (name, text, marked, message) in [
        ("spéc 1.yaml", SPEC.replace("n.voters", "n.voter"), "n.^voter", "did you mean `voters`"),
        ("spéc 1.yaml", SPEC.replace("{N: 3}", "{N: 3"), "invariants^:", "not valid YAML"),
        ("model.act", MODEL.replace("n.voters", "n.voter"), "n.^voter.", "did you mean `voters`"),
        ("model.act", MODEL.replace("voters += {", "voters += ){"), "+= ^)", "expected an expression"),
    ] {
        let found = editor.edit(name, &text);
        assert!(found[0]["message"].as_str().unwrap().contains(message), "{found:?}");
        assert!(message.contains("YAML") || found[0]["range"]["start"] == position(&text, marked), "{found:?}");
    }
    let found = editor.edit("spéc 1.yaml", SPEC);
    assert!(found[0]["message"].as_str().unwrap().contains("model.act:18:"), "the unsaved import counts: {found:?}");
    assert_eq!(editor.request("shutdown", Value::Null), Ok(Value::Null));
    editor.notify("exit", Value::Null);
    assert!(editor.server.wait().unwrap().success());
}

#[test]
fn each_kind_of_name_has_a_definition_and_a_hover_even_in_a_broken_file() {
    let mut editor = Editor::new();
    for text in [MODEL.into(), MODEL.replace("ignore Vote\n}", "ignore Vote\n  action x { \"") + "const é"] {
        editor.edit("model.act", &text);
        for (used, declared, shown) in [
            ("n.^voters", "var ^voters", "var voters: Set<Node>\n```\nWho has voted."),
            ("< N^\n", "param ^N", "param N: int = 2\n```\nGröße 🐘"),
            ("send V^ote", "message ^Vote", "message Vote(round: int)\n```\nA vote, for one round."),
            ("(^round: tw", "Vote(^round: int", "round: int"),
            (": ^twice", "fn ^twice", "fn twice(k: int) -> int"),
            ("twice(^k: 1", "twice(^k: int", "k: int"),
            ("seen.^count", "*/ ^count", "count: int"),
            ("^seen.count", "var ^seen", "var seen: Seen"),
            ("become ^Busy", "behavior ^Busy", "behavior Busy(tries: int)"),
            ("> ^tries", "Busy(^tries", "tries: int"),
            ("when (^r)", "Vote(^r)", "r: int"),
            ("{^sender}", "from ^sender", "sender: Node"),
            ("= ^Green", ", ^Green", "Green"),
            ("^Light.Red", "enum ^Light", "enum Light"),
            ("in ^Node", "actor ^Node", "actor Node[N]"),
        ] {
            let mut ask = |method| editor.ask(method, "model.act", position(&text, used), json!({})).unwrap();
            assert_eq!(ask("definition")[0]["range"]["start"], position(&text, declared), "{used}");
            let hover = ask("hover");
            assert!(hover["contents"]["value"].as_str().unwrap().contains(shown), "{used}: {hover}");
        }
    }
}

#[test]
fn references_and_renames_reach_the_specs_that_import_a_model() {
    let mut editor = Editor::new();
    editor.edit("model.act", MODEL);
    assert_eq!(editor.at("references", "n.^voters").as_array().unwrap().len(), 4);
    assert_eq!(editor.at("prepareRename", "n.vo^ters")["start"], position(MODEL, "n.^voters"));
    assert_eq!(editor.at("prepareRename", ".^len"), Value::Null);
    for (marked, old, new) in
        [("var ^voters", "voters", "backers"), ("^few", "few", "some"), ("^Node[", "Node", "Peer")]
    {
        let changes =
            &editor.ask("rename", "model.act", position(MODEL, marked), json!({"newName": new})).unwrap()["changes"];
        assert_eq!(applied(MODEL, &changes[editor.uri("model.act")]), MODEL.replace(old, new));
        assert_eq!(applied(SPEC, &changes[editor.uri("spéc 1.yaml")]), SPEC.replace(old, new));
    }
    for bad in ["seen", "Upper", "when", "é", "r"] {
        assert!(
            editor.ask("rename", "model.act", position(MODEL, "var ^voters"), json!({"newName": bad})).is_err(),
            "{bad}"
        );
    }
}

/// A name that a rename missed would be an error after it, and the rename would be refused.
#[test]
fn every_name_in_a_large_model_can_be_renamed() {
    let (mut editor, text) = (Editor::new(), std::fs::read_to_string("models/raft.act").unwrap());
    editor.edit("model.act", &text);
    editor.folder.write("spéc 1.yaml", "");
    let (mut seen, mut renamed) = (Vec::new(), 0);
    for (line, own) in text.lines().enumerate() {
        for (character, _) in own.match_indices([' ', '(', '.']) {
            let place = json!({"line": line, "character": character + 1});
            let definition = editor.ask("definition", "model.act", place.clone(), json!({})).unwrap();
            if !definition.is_null()
                && !seen.contains(&definition)
                && own[character + 1..].starts_with(char::is_alphabetic)
            {
                let name = if own[character + 1..].starts_with(char::is_uppercase) { "Fresh" } else { "fresh" };
                assert_eq!(
                    editor.ask("rename", "model.act", place, json!({"newName": name})).err(),
                    None,
                    "{own}: {character}"
                );
                renamed += 1;
                seen.push(definition);
            }
        }
    }
    assert!(renamed > 100, "{renamed}");
}

#[test]
fn completion_offers_what_fits_the_place() {
    let mut editor = Editor::new();
    for (name, text, old, new, offered, not_offered) in [
        ("model.act", MODEL, "n.voters.len() < N", "n.^", "voters inbox_from", "N forall"),
        ("model.act", MODEL, "n.voters.len() < N", "abs(n.voters.l^", "len is_subset", "voters"),
        ("model.act", MODEL, "light = Green", "li^", "light sender tries twice send", "k n"),
        ("model.act", MODEL, "seen.count = r", "seen.^", "count", "light"),
        ("model.act", MODEL, "become Busy(1)", "become ^", "Busy Idle", "Vote"),
        ("model.act", MODEL, "ignore Vote", "on ^", "Vote", "Red"),
        ("model.act", MODEL, "ignore Vote\n}", "action more when vo^", "voters", "sender"),
        ("spéc 1.yaml", SPEC, "n.voters", "n.^", "voters light", "N"),
    ] {
        editor.edit("model.act", MODEL);
        let marked = text.replace(old, new);
        editor.edit(name, &marked.replace('^', ""));
        let items = editor.ask("completion", name, position(&marked.replace('^', ""), &marked), json!({})).unwrap();
        let has = |word| items.as_array().unwrap().iter().any(|item| item["label"] == word);
        assert!(offered.split(' ').all(has) && !not_offered.split(' ').any(has), "{new}: {items}");
    }
}

#[test]
fn outline_and_formatting() {
    let mut editor = Editor::new();
    editor.edit("model.act", &MODEL.replace("  ", "\t"));
    let names = |symbols: &Value| {
        symbols.as_array().unwrap().iter().map(|symbol| symbol["name"].as_str().unwrap()).collect::<Vec<_>>().join(", ")
    };
    let outline = editor.at("documentSymbol", "^param");
    assert_eq!(names(&outline), "N, Vote, Seen, Light, twice, Node, few");
    assert_eq!(names(&outline[5]["children"]), "voters, seen, light, Idle, Busy, ignore Vote");
    assert_eq!(editor.at("formatting", "^param")[0]["newText"], MODEL);
    let marked = "\u{feff}var  x=0\r\n";
    editor.edit("model.act", marked);
    assert_eq!(editor.at("formatting", "^param")[0]["newText"], "\u{feff}var x = 0\r\n");
    let place = position(marked, "^x");
    assert_eq!(editor.ask("prepareRename", "model.act", place.clone(), json!({})).unwrap()["start"], place);
    editor.edit("model.act", "var  x = (");
    assert_eq!(editor.at("formatting", "^param"), json!([]));
    assert!(editor.request("textDocument/codeLens", json!({})).is_err());
}

#[test]
fn bad_json_and_a_late_request_get_errors_and_end_nothing() {
    use std::io::{BufRead, Write};
    let mut editor = Editor::new();
    editor.server.stdin.as_mut().unwrap().write_all(b"Content-Length: 5\r\n\r\n{oops").unwrap();
    let mut reply = Vec::new();
    for end in [b'}', b'}'] {
        editor.output.read_until(end, &mut reply).unwrap();
    }
    assert!(String::from_utf8(reply).unwrap().contains("-32700"));
    assert_eq!(editor.request("shutdown", Value::Null), Ok(Value::Null));
    assert!(editor.request("textDocument/hover", json!({})).unwrap_err().contains("shut down"));
    editor.notify("exit", Value::Null);
    assert!(editor.server.wait().unwrap().success());
}

#[test]
fn an_import_that_changes_on_disk_is_followed() {
    let mut editor = Editor::new();
    assert!(!editor.edit("main.act", "import \"part.act\"\nvar x = Limit").is_empty());
    for (part, is_fine) in [("const Limit = 1", true), ("const Other = 12", false)] {
        editor.folder.write("part.act", part);
        while !matches!(Message::read(&mut editor.output).unwrap().unwrap(),
            Message::Notification(notice) if (notice.params["diagnostics"] == json!([])) == is_fine)
        {}
    }
}
