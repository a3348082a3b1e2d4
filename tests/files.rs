//! Outputs never cost the user a file, and a user's text never steers the terminal.

mod common;

use common::Folder;

const BUGGY: &str = "var n = 0\naction up { n += 1 }\ninvariant small: n < 2\ninvariant tiny: n < 2\n";

#[cfg(unix)]
#[test]
fn a_stream_is_added_to() {
    let folder = Folder::with(BUGGY);
    for redirected in ["/dev/stdout >> log", "log >> log", "/dev/stderr 2>> log", "/dev/fd/3 3>> log"] {
        folder.write("log", "earlier\n");
        let line = format!("{} check model.act --trace {redirected}", env!("CARGO_BIN_EXE_actproof"));
        std::process::Command::new("sh").args(["-c", &line]).current_dir(folder.path("")).output().unwrap();
        let log = folder.read("log");
        assert!(log.starts_with("earlier\n") && log.contains("actproof-trace"), "{redirected}: {log}");
    }
}

#[test]
fn an_imported_file_is_not_replaced() {
    for (imported, option) in
        [("part.txt", "--trace part.txt"), ("part.txt", "--report part.txt"), ("t-2.mmd", "--trace t.mmd")]
    {
        let folder = Folder::with(format!("import \"{imported}\"\n"));
        folder.write(imported, BUGGY);
        let (code, text) = folder.run(&format!("check model.act {option}"));
        assert!(code == 2 && text.contains("that is an input"), "{text}");
        assert_eq!(folder.read(imported), BUGGY);
    }
}

#[test]
fn a_read_only_file_is_not_replaced() {
    let folder = Folder::with(BUGGY);
    for (name, call) in [("bug.json", "check model.act --trace bug.json"), ("ugly.act", "fmt ugly.act")] {
        folder.write(name, "var   n=0");
        let mut permissions = folder.path(name).metadata().unwrap().permissions();
        permissions.set_readonly(true);
        std::fs::set_permissions(folder.path(name), permissions).unwrap();
        let (code, text) = folder.run(call);
        assert!(code == 2 && text.contains("read-only"), "{text}");
        assert_eq!(folder.read(name), "var   n=0");
    }
}

#[test]
fn one_output_never_costs_another() {
    let folder = Folder::with(BUGGY);
    let (code, text) = folder.run("check model.act --trace out --report ./out");
    assert!(code == 2 && text.contains("the same file") && !folder.path("out").exists(), "{text}");
    std::fs::create_dir(folder.path("t-2.mmd")).unwrap();
    let (code, text) = folder.run("check model.act --trace t.mmd --trace t.json --report page.html");
    assert!(code == 2 && text.contains("cannot write t-2.mmd"), "{text}");
    assert!(["t.mmd", "t.json", "page.html"].iter().all(|name| folder.path(name).is_file()));
}

#[test]
fn control_characters_are_shown_and_not_sent() {
    let evil = "\u{1b}[2J\u{1b}]0;t\u{7}\u{9b}\u{202e}";
    let folder = Folder::with(format!(
        "var x = 0\naction a {{ assert x /* {evil} */ == 1, \"{evil}\" }}\n/// {evil}\ninvariant i: x /* {evil} */ < 1"
    ));
    let forged = r#""\e[2J\n  ok       check forged.act""#;
    folder.write("spec.yaml", format!("model: model.act\nruns: [{{description: {forged}}}, {{description: two}}]"));
    folder.write("bad.yaml", format!("{forged}: 1\nexpect: {{x: {forged}}}"));
    folder.write("log.jsonl", r#"{"name": "\u001b[2J\n  ok       check forged.act"}"#);
    folder.write("broken.act", format!("var x = {evil}"));
    for call in [
        "check model.act",
        "prove model.act",
        "simulate model.act",
        "graph model.act",
        "check spec.yaml",
        "check bad.yaml",
        "check broken.act",
        "replay model.act log.jsonl",
    ] {
        let mut command = std::process::Command::new(env!("CARGO_BIN_EXE_actproof"));
        let output =
            command.args(call.split(' ')).current_dir(folder.path("")).env("CLICOLOR_FORCE", "1").output().unwrap();
        let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        let is_colour =
            |rest: &str| rest.trim_start_matches(|c: char| "[;".contains(c) || c.is_ascii_digit()).starts_with('m');
        assert!(text.contains("2J") && text.split('\u{1b}').skip(1).all(is_colour), "{call}: {text:?}");
        assert!(
            !text.contains(['\u{7}', '\u{9b}', '\u{202e}']) && !text.contains("\n  ok       check forged"),
            "{call}: {text:?}"
        );
    }
}
