//! What is done with traces: saving, replay, logs, simulation, generated tests, graphs and exports.

mod common;

use actproof::{Model, Options, Recording, Settings, Simulation, Verdict};
use common::Folder;
use rayon::prelude::*;
use serde_json::Value;

const COUNTER: &str = include_str!("../models/counter.act");
const TWO_PHASE: &str = include_str!("../models/two_phase.act");
const LOSSY: &str = "model.act --network 'fifo lossy' --keep-going";

fn cases() -> Vec<(std::path::PathBuf, Settings)> {
    let files =
        walkdir::WalkDir::new("tests/cases").sort_by_file_name().into_iter().map(|entry| entry.unwrap().into_path());
    let runs = files.filter(|path| path.is_file()).flat_map(|path| {
        let text = std::fs::read_to_string(&path).unwrap();
        let lines = text
            .lines()
            .filter_map(|line| Some(shlex::split(line.strip_prefix("// expect:")?.split_once("=> ")?.0).unwrap()));
        let settings = lines.map(|words| {
            let given = |option: &'static str| {
                words.windows(2).filter(move |pair| pair[0] == option).map(|pair| pair[1].clone())
            };
            let params =
                given("-p").map(|text| text.split_once('=').map(|(name, value)| (name.into(), value.into())).unwrap());
            (
                path.clone(),
                Settings {
                    params: params.collect(),
                    network: given("--network").next(),
                    bounds: given("--bound").collect(),
                },
            )
        });
        settings.collect::<Vec<_>>()
    });
    runs.collect()
}

fn thorough() -> Options {
    Options { keep_going: true, threads: Some(1), ..Options::default() }
}

#[test]
fn every_trace_of_every_case_replays_and_can_be_drawn() {
    let replayed = cases().into_par_iter().map(|(path, settings)| {
        let Ok(model) = Model::load(&path, &settings) else { return 0 };
        let reports: Vec<_> = [model.check(&thorough()), model.tests(&thorough())].into_iter().flatten().collect();
        let traced: Vec<_> =
            reports.iter().flat_map(|report| &report.properties).filter(|row| row.trace.is_some()).collect();
        if traced.is_empty() {
            return 0;
        }
        let recording = Recording::parse("saved", &Recording::text_of(&reports)).unwrap();
        let again = recording
            .replay(&path, &Settings::default(), &Options { threads: Some(1), ..Options::default() }, None)
            .unwrap();
        for (before, after) in traced.iter().zip(&again) {
            let wanted = if before.verdict == Verdict::Violated { Verdict::Violated } else { Verdict::Allowed };
            assert_eq!(after.properties[0].verdict, wanted, "{path:?} {settings:?}\n{after}");
            let trace = before.trace.as_ref().unwrap();
            let states = serde_json::from_str::<Value>(&trace.itf()).unwrap()["states"].as_array().unwrap().len();
            assert!(states == trace.steps.len() + 1 || trace.steps.is_empty());
            assert!(trace.mermaid().lines().count() > trace.steps.len());
        }
        assert!(actproof::html(&reports).contains(&traced[0].name));
        again.len()
    });
    assert!(replayed.sum::<usize>() > 500);
}

#[test]
fn simulation_agrees_with_check_and_never_says_holds() {
    let counts = cases().into_par_iter().map(|(path, settings)| {
        let Ok(model) = Model::load(&path, &settings) else { return (0, 0) };
        let Ok(checked) = model.check(&thorough()) else { return (0, 0) };
        let sampled = model
            .simulate(&Options { max_depth: Some(60), ..thorough() }, Simulation { seed: 1, runs: Some(200) })
            .unwrap();
        let rows = checked
            .properties
            .iter()
            .zip(&sampled.properties)
            .filter(|(row, _)| !["ltl", "ctl", "law"].contains(&row.kind));
        rows.fold((0, 0), |(possible, found), (exact, sample)| {
            let is_sound = sample.trace.is_some() && sample.verdict == exact.verdict
                || [Verdict::Unknown, Verdict::Skipped].contains(&sample.verdict);
            assert!(is_sound && !format!("{:?}", sample.reason).contains("replay"), "{path:?}\n{sampled}");
            (possible + usize::from(exact.trace.is_some()), found + usize::from(sample.trace.is_some()))
        })
    });
    let (possible, found) = counts.reduce(|| (0, 0), |a, b| (a.0 + b.0, a.1 + b.1));
    assert!(possible > 100 && 10 * found > 9 * possible, "{found} of {possible}");
}

#[test]
fn a_simulation_depends_on_its_seed_alone_and_is_shrunk() {
    let folder = Folder::with(TWO_PHASE.replace("ready == Participant", "ready.len() >= N - 1"));
    let result = |options: &str| {
        let mut report: Value = serde_json::from_str(
            &folder.run(&format!("simulate model.act -p N=5 --property consistent --format json {options}")).1,
        )
        .unwrap();
        report["seconds"].take();
        report
    };
    let first = result("--seed 7 --threads 1");
    assert_eq!(first, result("--seed 7 --threads 3"));
    assert_ne!(first, result("--seed 8 --threads 1"));
    // Four votes are cast and counted, then a commit, its delivery, and the fifth giving up.
    assert_eq!(first["properties"][0]["trace"]["steps"].as_array().unwrap().len(), 11);
    assert_eq!(Folder::with(TWO_PHASE).run("simulate model.act --runs 50").0, 3);
}

#[test]
fn replay_says_what_a_change_does_to_a_trace() {
    let hasty = TWO_PHASE.replace("ready == Participant", "!ready.is_empty()");
    let folder = Folder::with(&hasty);
    assert_eq!(folder.run("check model.act -p N=2 --property consistent --trace bug.json").0, 1);
    assert_eq!(folder.run("replay model.act bug.json").0, 1);
    let models = [
        TWO_PHASE.into(),
        hasty.replace("on Commit { phase = Committed }", "on Commit { phase = Ready }"),
        hasty.replace("give_up", "give_in"),
    ];
    let replays = models.map(|model: String| {
        folder.write("model.act", model);
        let (code, text) = folder.run("replay model.act bug.json");
        assert_eq!(code, if text.contains("give_in") { 3 } else { 0 }, "{text}");
        text.lines().filter(|line| !line.starts_with("   ")).collect::<Vec<_>>().join("\n")
    });
    insta::assert_snapshot!(replays.join("\n\n"));
}

#[test]
fn a_lasso_is_prevented_by_fairness_and_a_ctl_trace_by_its_property() {
    let model = "var done = false\naction finish { done = true }\nltl ends: eventually(done)\nctl will_end: AF(done)";
    let folder = Folder::with(model);
    folder.run("check model.act --keep-going --trace bug.json");
    assert_eq!(folder.run("replay model.act bug.json").1.matches("FAILED").count(), 2);
    folder.write("model.act", model.replace("action", "fair action"));
    assert_eq!(folder.run("replay model.act bug.json").1.matches(": prevented").count(), 2);
}

#[test]
fn a_file_of_version_1_still_replays() {
    let folder = Folder::with(COUNTER);
    folder.write("bug.json", format!("\u{feff}{}", include_str!("traces/version_1.json").replace('\n', "\r\n")));
    let (code, text) = folder.run("replay model.act bug.json");
    assert!(code == 1 && text.contains("in_step: violated") && text.contains("catches_up: violated"), "{text}");
}

#[test]
fn a_damaged_trace_file_gets_a_clear_error() {
    let (folder, good) = (Folder::with(COUNTER), include_str!("traces/version_1.json"));
    let damaged = [
        good[..good.len() / 2].into(),
        good.replace("\"version\": 1", "\"version\": 2"),
        good.replace("\"drop\"", "\"dropped\""),
        good.replace("\"length\": 2", "\"length\": 3"),
        good.replace("\"loop_start\": 2", "\"loop_start\": 9"),
        good.replace("\"actor\"", "\"actr\""),
        good.replace("\"steps\"", "\"step\""),
        good.replace("\"in_step\"", "\"in_stop\""),
        String::new(),
        "[1]".into(),
        "{\"actor\": \"Primary\"}\n{\"actr\": \"Primary\", \"name\": \"increment\"}".into(),
        "{\"time\": 3}".into(),
        "{\"actor\": \"Primary\"}\n{\"actor\": \"Prim".into(),
    ];
    let errors = damaged.map(|text: String| {
        folder.write("bug.json", text);
        let (code, text) = folder.run("replay model.act bug.json");
        assert_eq!(code, 2, "{text}");
        text
    });
    insta::assert_snapshot!(errors.join("\n"));
}

#[test]
fn a_log_is_explained_with_steps_and_fields_left_out() {
    let folder = Folder::with(TWO_PHASE);
    let replay = |log: &str, options: &str| {
        (folder.write("log.jsonl", log), folder.run(&format!("replay model.act log.jsonl {options}"))).1
    };
    let good = r#"{"time": 1, "actor": "Participant[2]", "name": "prepare", "sends": ["Prepared"]}

                  {"actor": "Coordinator", "from": "Participant[2]", "changes": {"ready": [2, 0]}}
                  {"message": "Commit", "changes": {"phase": "Committed", "Coordinator.outcome": "DidCommit"}}"#;
    // Five steps are left out, over three gaps.
    assert_eq!(["any", "2", "1", "0"].map(|gap| replay(good, &format!("--max-gap {gap}")).0), [0, 0, 1, 1]);
    let wrong = [
        r#"{"actor": "Participant", "name": "Abort"}"#,
        r#"{"name": "Commit", "changes": {"phase": "Aborted"}}"#,
        r#"{"name": "comit"}"#,
    ];
    let refusals = wrong.map(|line| {
        let (code, text) = replay(&format!("{good}\n{line}"), "--max-gap any");
        assert_eq!(code, if line.contains("comit") { 3 } else { 1 }, "{text}");
        text.lines().filter(|line| !line.starts_with("   ")).collect::<Vec<_>>().join("\n")
    });
    insta::assert_snapshot!(refusals.join("\n\n"));

    folder.write("model.act", COUNTER);
    let far = (1..300)
        .map(|count| format!("{{\"actor\": \"Backup\", \"changes\": {{\"counter\": {}}}}}\n", 2 * count))
        .collect::<String>();
    assert_eq!(replay(&far, "--max-gap any").0, 0);
    assert_eq!(
        replay(&(far + r#"{"actor": "Backup", "changes": {"counter": 1}}"#), "--max-gap any --max-states 50000").0,
        3
    );
}

#[test]
fn stepping_by_hand() {
    let folder = Folder::with(COUNTER);
    let input =
        "1\n1\nundo\neval (Primary.counter, Backup.inbox_from(Primary))\neval Primary.countr\n9\n3\nstate\nquit\n";
    let (code, text) =
        folder.answer("simulate model.act --network 'fifo lossy' --interactive --trace mine.json", input);
    assert_eq!([code, folder.run("replay model.act mine.json").0], [1, 1]);
    insta::assert_snapshot!(text);
}

#[test]
fn tests_cover_each_branch_and_name_what_they_cannot() {
    let model = "message Put(v: int)\nactor A {\n  var n = 0\n  action put(v in 0..3) when n < 2 { n += 1; send Put(v) to B }\n}\nactor B {\n  var top = 0
  on Put(v) {\n    if v > top { top = v }\n    else if v == 7 { top = 0 }\n    else if v == 1 { top = if top == 2 { 1 } else { 0 } }\n  }\n}";
    let folder = Folder::with(model);
    let (code, text) = folder.run("tests model.act --trace tests.json");
    insta::assert_snapshot!(text);
    assert_eq!([code, folder.run("replay model.act tests.json").0], [0, 0]);
    folder.write("model.act", model.replace("{ 1 }", "{ 2 }"));
    assert!(folder.run("replay model.act tests.json").1.contains("`top` is 2, not 1"));
}

#[test]
fn graphs_and_exports() {
    let folder = Folder::with(COUNTER.replace("send Inc", r#"assert counter < 2, "a \"b\" \\N"; send Inc"#));
    let states = folder.run("graph model.act --network 'fifo lossy'").1;
    folder.write("model.act", COUNTER);
    folder.run(&format!("check {LOSSY} --trace out.mmd --trace out.itf.json"));
    let itf: Value = serde_json::from_str(&folder.read("out-2.itf.json")).unwrap();
    folder.write("model.act", include_str!("../models/chang_roberts.act"));
    let drawn = ["behaviors", "messages"].map(|kind| folder.run(&format!("graph model.act --kind {kind}")).1);
    insta::assert_snapshot!([states, drawn.join("\n"), folder.read("out-2.mmd"), itf.to_string()].join("\n\n"));
    assert!(folder.run("graph model.act").1.contains("more than 500 states"));
}

#[test]
fn no_output_takes_the_place_of_an_input_or_of_an_earlier_trace() {
    let folder = Folder::with(COUNTER);
    folder.run(&format!("check {LOSSY} --trace bug.json"));
    let saved = folder.read("bug.json");
    let calls = [
        "check model.act --trace model.act",
        "replay model.act bug.json --trace bug.json",
        "check model.act --report no/such.html",
        "check model.act --trace bug.json",
    ];
    assert_eq!(calls.map(|call| folder.run(call).0), [2, 2, 2, 0]);
    assert_eq!([folder.read("model.act"), folder.read("bug.json")], [COUNTER, &saved]);
}

#[test]
fn a_trace_says_which_sends_were_lost_and_which_bound_it_broke() {
    let folder = Folder::with(
        "network fifo lossy capacity 1\nmessage M\nactor Gone { init { stop } ignore M }\nactor Busy { defer M }
         actor A { var n = 0; action go { n += 1; send M to Gone; send M to Busy; send M to Busy } }
         bound A.n < 1\ninvariant idle: A.n == 0",
    );
    let text = folder.run("check model.act --trace bug.json").1;
    for words in [
        "M from A to Busy: the queue is full",
        "M from A to Gone: the receiver is not alive",
        "breaks the bound `A.n < 1`",
    ] {
        assert!(text.contains(words), "{words}: {text}");
    }
    assert_eq!(folder.run("replay model.act bug.json").0, 1);
    folder.write("bug.json", folder.read("bug.json").replace("\"invariant\"", "\"invariants\""));
    let (code, text) = folder.run("replay model.act bug.json");
    assert!(code == 2 && text.contains("there is no kind `invariants`"), "{text}");
}

#[test]
fn replay_passes_nothing_that_is_not_mended() {
    let renamed = "message M\nactor Boss { init { send M to A } }
                   actor A { var n = 0; on M { n = 1 } action put(v in 2..3) when n == 1 { n = v } }\ninvariant small: A.n < 2";
    let choosing =
        "var p = 0\nvar x = 0\naction a when p == 0 { p = 1; x = any 1..=2 }\naction b when p == 1 { p = 2; x = 0 }
                    action c when p == 2 { p = 3 }\nltl q: always(x == 1 ==> always(p != 3))";
    let changing = "var a = 0\nvar b = 0\naction go when a == 0 { a = 1 }";
    let starting = "message M(v: int)\nactor A { let v: int = any 0..50\ninit { if v > 0 { send M(v) to self }; assert v != 49 }\nignore M }";
    for (model, command, [old, new], options, code) in [
        (renamed, "check", ["Boss", "Chief"], "", 3),
        (renamed, "check", ["(v in 2..3) when n == 1 { n = v", "(w in 2..3) when n == 1 { n = w"], "", 3),
        (choosing, "check", ["x == 1", "x == 2"], "", 1),
        (changing, "tests", ["a = 1", "a = 1; b = 99"], "", 1),
        (starting, "check", ["49", "49"], "--max-states 10", 3),
    ] {
        let folder = Folder::with(model);
        folder.run(&format!("{command} model.act --trace saved.json"));
        folder.write("model.act", model.replace(old, new));
        let (own, text) = folder.run(&format!("replay model.act saved.json {options}"));
        assert!(own == code && !text.contains("prevented"), "{new}: {text}");
    }
}

#[test]
fn simulation_keeps_what_a_run_met_before_it_gave_up() {
    let model = "var n = 0\naction go when n < 3 { n += 1 }\naction big when n == 3 { n = any 0..2000000 }\ninvariant small: n < 1";
    assert_eq!(Folder::with(model).run("simulate model.act").0, 1);
}
