//! YAML specs: twins of `.act` models, YAML's traps, and the schema.

mod common;

use actproof::{Model, Options, Reduce, Run, Settings};
use std::collections::BTreeSet;
use std::fs::read_to_string;

fn outcome(model: &Model) -> (u64, Vec<String>) {
    let report = model.check(&Options { reduce: Reduce::None, keep_going: true, ..Options::default() }).unwrap();
    let verdicts = report
        .properties
        .iter()
        .map(|property| format!("{} {} {}", property.kind, property.name, property.verdict))
        .collect();
    (report.search.unwrap().states, verdicts)
}

fn parse(text: &str) -> Result<Model, String> {
    Model::parse("spec.yaml", text, &Settings::default()).map_err(|errors| errors.to_string())
}

fn twins() -> Vec<(String, String)> {
    let twin = |entry: std::io::Result<std::fs::DirEntry>| {
        let text = read_to_string(entry.unwrap().path()).unwrap();
        (text.lines().next().unwrap().strip_prefix("# twin of ").unwrap().to_owned(), text)
    };
    std::fs::read_dir("tests/twins").unwrap().map(twin).collect()
}

#[test]
fn twins_agree_however_they_are_saved() {
    assert!(twins().len() >= 5);
    for (original, text) in twins() {
        let expected = outcome(&Model::load(&original, &Settings::default()).unwrap());
        let indented: String = text
            .lines()
            .map(|line| format!("{0}{0}{1}\n", " ".repeat(line.len() - line.trim_start().len()), line.trim_start()))
            .collect();
        let saved = [
            text.clone(),
            format!("\u{feff}{}", text.replace('\n', "\r\n")),
            format!("--- # größer → ✓\n{}", text.trim_end()),
            indented,
        ];
        for text in saved.iter().take(if text.contains("- ") { 3 } else { 4 }) {
            assert_eq!(outcome(&parse(text).unwrap_or_else(|errors| panic!("{errors}"))), expected, "{text}");
        }
    }
}

#[test]
fn the_schema_has_just_the_keys_that_are_read_and_each_is_tested() {
    let schema: serde_json::Value = serde_json::from_str(&read_to_string("schema/spec.schema.json").unwrap()).unwrap();
    let definitions = schema["definitions"].as_object().unwrap().values();
    let published: BTreeSet<&str> = definitions
        .filter_map(|definition| definition["properties"].as_object())
        .flat_map(|keys| keys.keys().map(String::as_str))
        .collect();
    let reader = read_to_string("src/yaml/mod.rs").unwrap() + &read_to_string("src/yaml/system.rs").unwrap();
    let arms = reader.lines().map(str::trim).filter(|line| line.starts_with('"') && line.contains("=>"));
    let read: BTreeSet<&str> = arms
        .flat_map(|arm| arm.split("=>").next().unwrap().split(" if ").next().unwrap().split('"').skip(1).step_by(2))
        .collect();
    assert_eq!(published, read);
    let specs = walkdir::WalkDir::new("specs").into_iter().flat_map(|entry| read_to_string(entry.unwrap().path()));
    let used: String = twins().into_iter().map(|twin| twin.1).chain(specs).collect();
    assert_eq!(published.into_iter().filter(|key| !used.contains(&format!("{key}:"))).collect::<Vec<_>>(), [""; 0]);
}

#[test]
fn what_looks_like_other_yaml_keeps_its_meaning() {
    let text = "vars:
  on_: &start false
  no: *start
  seen: {1, 2}
  queue: [3]
  table: {1: None, 2: Some(1)}
actions:
  off: &rule
    when: '!no'
    do: >
      no = true // a comment, folded
      seen += {3}
  yes: {<<: *rule, when: no && !on_, do: on_ = true}
reachable:
  all: on_ && seen == {1, 2, 3} && queue == [3] && table[1] == None  # a comment
";
    assert_eq!(outcome(&parse(text).unwrap()).1[0], "reachable all holds");
}

#[test]
fn traps_get_errors_that_say_what_to_write() {
    let bomb =
        (1..40).fold("a0: &a0 [x, x]\n".to_owned(), |text, n| format!("{text}a{n}: &a{n} [*a{0}, *a{0}]\n", n - 1));
    let action =
        |guard: &str| format!("vars: {{ready: false}}\nactions:\n  go:\n    when: {guard}\n    do: ready = true\n");
    let traps = [
        action("!ready && true"),
        action("! ready"),
        action("!ready"),
        action("\"ready &&\n      raedy\""),
        action("ready &&"),
        action("# ready"),
        "vars: {n: 0}\ninvariants:\n  small: forall i in 0..2: n < i\n".into(),
        "vars: {n: 0}\nbounds:\n  - forall i in 0..2: n < i\n".into(),
        "vars: {n: 0}\nactions:\n  up: |\n    n += 1\n    n += true\n".into(),
        "vars: {n: 1.0}\n".into(),
        "vars: {n: 0, n: 1}\n".into(),
        "vars: {n: 0}\ninvariant: {small: n < 1}\n".into(),
        "vars: {n: 0}\nactions:\n  up: {fair: yes, do: n = 1}\n".into(),
        "vars: {n: 0}\nexpect: {smal: violated}\ninvariants: {small: n < 1}\n".into(),
        "model: models/two_phase.act\nparams: {M: 4}\n".into(),
        "vars: {n: 0}\n---\nvars: {m: 0}\n".into(),
        "".into(),
        bomb,
    ];
    insta::assert_snapshot!(traps.map(|text| parse(&text).unwrap_err()).join("\n"));
    assert!(parse(&"[".repeat(100_000)).is_err());
}

#[test]
fn expectations_decide_the_exit_code() {
    let folder = tempfile::tempdir().unwrap();
    let code = |expect: &str| {
        let path = folder.path().join("spec.yaml");
        std::fs::write(&path, format!("vars: {{n: 0}}\nactions: {{up: {{when: n < 9, do: n += 1}}}}\ninvariants: {{tiny: n < 1, small: n < 5, sane: n < 10}}\nexpect: {{{expect}}}")).unwrap();
        Run::load_all(&path, &Settings::default()).unwrap()[0]
            .model
            .check(&Options::default())
            .unwrap()
            .exit_code(false)
    };
    assert_eq!(code("tiny: violated, small: violated"), 0);
    assert_eq!(code("tiny: violated, small: violated, sane: holds"), 0);
    assert_eq!(code("tiny: violated, small: violated, sane: violated"), 1);
    assert_eq!(code("tiny: violated, sane: holds"), 1);
    assert_eq!(code("tiny: holds"), 1);
}

#[test]
fn every_spelling_of_a_yaml_value_is_read() {
    let folder = common::Folder::with(
        "param On: bool = false\nparam Log: Seq<int> = []\nparam Flags: Map<int, bool> = {}\nparam Last: Option<int> = Some(1)
         law given: On && Log == [1, 2] && Flags == {1: true, 2: false} && Last == None",
    );
    for null in ["Null", "null", "~"] {
        let params =
            format!("  On: True\n  Log:\n    - 1\n    - 2\n  Flags:\n    1: TRUE\n    2: False\n  Last: {null}\n");
        folder.write(
            "spec.yaml",
            format!(
                "model: model.act\nallow_deadlock: False\nexpect: Null\nruns: {{description: one}}\nparams:\n{params}"
            ),
        );
        let (code, text) = folder.run("check spec.yaml");
        assert_eq!(code, 0, "{text}");
    }
    folder.write("own.yaml", "types: {Answer: [True, Null]}\nvars: {x: Null}\ninvariants: {own: x != Answer.True}");
    assert_eq!(folder.run("check own.yaml").0, 0);
}

#[test]
fn a_broken_spec_counts_though_another_imports_it() {
    let folder = common::Folder::with("var x = 0\naction up when x < 1 { x += 1 }\ninvariant small: x < 2");
    folder.write("base.yaml", "model: model.act\nexpect: {smal: violated}");
    folder.write("more.yaml", "model: base.yaml");
    assert_eq!(folder.run("check .").0, 2);
}
