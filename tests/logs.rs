//! `replay` of an implementation's logs.

mod common;

use actproof::{Model, Options, Recording, Settings, Verdict};
use common::Folder;
use rayon::prelude::*;
use serde_json::json;

fn replay(model: &str, log: &str, options: &str) -> (i32, String) {
    let folder = Folder::with(model);
    folder.write("log.jsonl", log);
    folder.run(&format!("replay model.act log.jsonl {options}"))
}

#[track_caller]
fn assert_ends((code, text): (i32, String), wanted: i32, words: &str) {
    assert!(code == wanted && text.contains(words), "exit {code}\n{text}");
}

#[test]
fn a_log_is_violated_only_if_every_run_that_explains_it_is() {
    let model = include_str!("logs/guesses.act");
    assert_ends(replay(model, include_str!("logs/guesses_fine.jsonl"), ""), 0, "explains all 2 lines");
    assert_ends(replay(model, include_str!("logs/guesses_break.jsonl"), ""), 1, "breaks `small` at line 4");
    assert_ends(replay(model, include_str!("logs/guesses_break.jsonl"), "--property never_two"), 0, "allowed");
    let audited = "{\"name\":\"pick\"}\n{\"name\":\"add\"}\n{\"name\":\"audit\"}\n{\"name\":\"add\"}";
    assert_ends(replay(model, audited, ""), 1, "breaks `assertion` at line 3");
}

#[test]
fn a_log_is_complete_but_for_losses_unless_it_has_gaps() {
    let (model, far) = (include_str!("logs/lossy.act"), include_str!("logs/lossy_far.jsonl"));
    assert_ends(replay(model, include_str!("logs/lossy_burst.jsonl"), ""), 0, "19 steps filled in (19 drop)");
    assert_ends(replay(model, far, ""), 1, "no run explains line 1");
    assert_ends(replay(model, far, "--max-gap any"), 0, "11 steps filled in (11 action)");
    let (code, text) = replay(model, far, "--max-gap any --max-states 5");
    assert!(code == 3 && !text.contains("cannot follow"), "{text}");
    assert_ends(replay(model, r#"{"name": "write", "changes": {"next_id": 1.0}}"#, ""), 0, "allowed");
    assert_ends(replay(model, r#"{"name": "write", "changes": {"next_id": 1.5}}"#, ""), 1, "not-allowed");
    assert_ends(replay(model, r#"{"actor": "Writter"}"#, ""), 3, "no actor `Writter`");
}

#[test]
fn what_no_node_can_log_is_filled_in_where_a_line_needs_it() {
    let pair = |world: &str, own: &str| {
        format!(
            "{world}\nmessage M(n: int)\nactor B {{ ignore M }}
             actor A {{ durable var n = 0\n action go {{ send M(n) to B; n += 1 }}\n {own} }}"
        )
    };
    let late = "{\"name\":\"go\"}\n{\"name\":\"go\"}\n{\"message\":\"M(1)\"}";
    assert_ends(replay(&pair("network unordered lossy capacity 1", ""), late, ""), 0, "(1 drop)");
    assert_ends(replay(&pair("network fifo", ""), late, ""), 1, "line 3");
    let orphan = "{\"name\":\"go\"}\n{\"kind\":\"restart\"}\n{\"name\":\"go\"}\n{\"message\":\"M(1)\"}";
    assert_ends(replay(&pair("crash A\nrestart A", ""), orphan, ""), 0, "(1 drop, 1 crash)");
    let twice = "{\"name\":\"go\"}\n{\"name\":\"M\"}\n{\"name\":\"M\"}";
    assert_ends(replay(&pair("network fifo duplicating", ""), twice, ""), 0, "a copy of");
    let resting = "{\"name\":\"go\"}\n{\"name\":\"nap\"}";
    assert_ends(replay(&pair("network unordered lossy", "idle action nap { n = 9 }"), resting, ""), 0, "(1 drop)");
    let timed = pair("", "timer t\n init { t.start(3) }\n on timeout t { n = 7 }");
    assert_ends(replay(&timed, r#"{"name": "t"}"#, ""), 0, "(3 tick)");

    // A crash of the first leader would keep the property, but no line needs one.
    let leaders = "crash N at most 1\nactor N[2] { var leads = false\n action lead { leads = true } }
                   invariant one: count(n in N: n.alive && n.leads) <= 1";
    let both = "{\"actor\":\"N[0]\",\"name\":\"lead\"}\n{\"actor\":\"N[1]\",\"name\":\"lead\"}";
    assert_ends(replay(leaders, both, ""), 1, "breaks `one`");
    assert_ends(replay(leaders, both, "--max-gap 1"), 1, "breaks `one`");
}

#[test]
fn a_step_that_fails_bears_out_no_change() {
    let model = "timer t\nvar x = 0\ninit { t.start(1) }\naction go { assert !t.is_running(); x = 1 }";
    assert_ends(replay(model, r#"{"name": "go", "changes": {"x": 1}}"#, ""), 0, "(1 tick)");
    assert_ends(replay(model, r#"{"name": "go"}"#, ""), 1, "breaks `assertion`");
    assert_ends(replay(model, r#"{"changes": {"x": 7}}"#, ""), 1, "no run explains line 1");
    assert_ends(replay("init { assert false }\naction go {}", r#"{"name": "go"}"#, ""), 3, "no initial state");
}

#[test]
fn with_clocks_that_differ_only_each_actors_order_counts() {
    let model = include_str!("logs/lossy.act");
    let writer = "{\"actor\":\"Writer\",\"name\":\"write\"}\n{\"actor\":\"Writer\",\"message\":\"Ack(0)\"}\n";
    let store = "{\"actor\":\"Store\",\"message\":\"Put(0)\"}\n";
    assert_ends(replay(model, &format!("{writer}{store}"), ""), 1, "line 2");
    assert_ends(replay(model, &format!("{writer}{store}"), "--order per-actor"), 0, "all 3 lines");
    assert_ends(replay(model, r#"{"name": "write"}"#, "--order per-actor"), 2, "log.jsonl:1");
    let folder = Folder::with(model);
    folder.write("writer.jsonl", writer);
    folder.write("store.jsonl", store);
    assert_ends(folder.run("replay model.act store.jsonl writer.jsonl"), 0, "all 3 lines");
    assert_ends(folder.run("replay model.act store.jsonl writer.jsonl --order total"), 1, "store.jsonl:1");
    folder.write("store.jsonl", store.repeat(2));
    assert_ends(folder.run("replay model.act store.jsonl writer.jsonl"), 1, "store.jsonl:2");
}

#[test]
fn each_counterexample_written_as_a_log_is_violated() {
    let files = walkdir::WalkDir::new("tests/cases").into_iter().map(|entry| entry.unwrap().into_path());
    let files: Vec<_> = files.filter(|file| file.extension().is_some_and(|own| own == "act")).collect();
    let options = Options { keep_going: true, threads: Some(1), max_states: Some(20_000), ..Options::default() };
    let verdicts = |file: &std::path::PathBuf| {
        let report = Model::load(file, &Settings::default()).and_then(|model| model.check(&options));
        let rows = report.into_iter().flat_map(|report| report.properties);
        let safety = rows.filter(|row| row.verdict == Verdict::Violated && !["ltl", "ctl"].contains(&row.kind));
        let traces = safety.filter_map(|row| row.trace.filter(|trace| !trace.steps.is_empty()));
        let verdict = |trace: actproof::Trace| {
            let mut steps: Vec<_> = trace.steps.iter().map(|step| json!(step)).collect();
            // The first line says what the model has left open at the start.
            let first = &trace.steps[0];
            let is_set =
                |name: &str| first.changes.keys().any(|own| name == own || name == format!("{}.{own}", first.actor));
            for (name, value) in trace.initial.iter().filter(|(name, _)| !is_set(name)) {
                steps[0]["changes"][name] = json!(value);
            }
            let log: String = steps.iter().map(|step| step.to_string() + "\n").collect();
            let replayed = Recording::parse("log", &log).unwrap().replay(file, &Settings::default(), &options, None);
            (replayed.unwrap()[0].properties[0].verdict, file.clone())
        };
        traces.map(verdict).collect::<Vec<_>>()
    };
    let all: Vec<_> = files.par_iter().flat_map(verdicts).collect();
    let wrong: Vec<_> = all.iter().filter(|(verdict, _)| *verdict != Verdict::Violated).collect();
    assert!(all.len() > 100 && wrong.is_empty(), "of {}: {wrong:#?}", all.len());
}

#[test]
fn values_as_json_are_those_that_a_log_may_have() {
    let model = "enum Role { Idle, Led(by: N) }\nstruct Entry { term: int }\nmessage M(terms: Seq<Entry>)
                 actor N[2] { var role = Idle\n var seen: Map<N, Option<bool>> = {}\n ignore M
                   action go(n in others) { role = Led(n); seen[n] = Some(true); send M([Entry(2)]) to n } }
                 invariant idle_: forall n in N: n.role == Idle";
    let report = Model::parse("m.act", model, &Settings::default()).unwrap().check(&Options::default()).unwrap();
    let trace = json!(report.properties[0].trace);
    assert_eq!(trace["values"]["initial"]["N[1].role"], "Idle");
    let values = &trace["steps"][0]["values"];
    let sent = json!({"name": "M", "fields": {"terms": [{"term": 2}]}, "from": "N[0]", "to": "N[1]"});
    let changes = json!({"role": {"Led": {"by": "N[1]"}}, "seen": {"N[1]": true}});
    assert_eq!(*values, json!({"arguments": {"n": "N[1]"}, "changes": changes, "sends": [sent]}));
    assert_ends(replay(model, &json!({"changes": changes}).to_string(), ""), 1, "breaks `idle_` at line 1");
}
