//! `prove` against `check` and the evaluator, and against solvers that misbehave.

mod common;

use common::generator;

use actproof::{Model, Options, ProveOptions, Report, Settings, Verdict};
use fastrand::Rng;
use rayon::prelude::*;
use std::time::Duration;

fn parse(text: &str) -> Model {
    Model::parse("test.act", text, &Settings::default()).unwrap_or_else(|errors| panic!("{text}\n{errors}"))
}

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |text| text.parse().unwrap())
}

fn prove(model: &Model) -> Option<Report> {
    model
        .prove(&ProveOptions { max_time: Some(Duration::from_secs(5)), threads: Some(1), ..ProveOptions::default() })
        .ok()
}

/// How many properties are proved. None of them may have a violation, but for one of the explorer's own limits.
fn proved_soundly(model: &Model, name: &str) -> usize {
    let Ok(checked) =
        model.check(&Options { keep_going: true, threads: Some(1), max_states: Some(30_000), ..Options::default() })
    else {
        return 0;
    };
    // A model with only what `prove` cannot judge is refused, unless the built-in checks are asked for.
    let has_any = checked.properties.iter().any(|row| ["invariant", "step", "law"].contains(&row.kind));
    let properties = Vec::from_iter((!has_any).then(|| "assertion".into()));
    let options = ProveOptions {
        properties,
        max_time: Some(Duration::from_secs(5)),
        threads: Some(1),
        ..ProveOptions::default()
    };
    // With nothing that can happen either, the call is refused.
    if !has_any
        && checked.search.as_ref().is_some_and(|search| search.transitions == 0)
        && model.prove(&options).is_err_and(|errors| errors.to_string().contains("nothing to run or judge"))
    {
        return 0;
    }
    let proved =
        model.prove(&options).unwrap_or_else(|errors| panic!("{name}: `prove` refuses what `check` accepts\n{errors}"));
    for ours in &proved.properties {
        let theirs = checked.property(&ours.name).unwrap();
        let is_limit =
            theirs.trace.iter().flat_map(|trace| &trace.explanation).any(|note| note.text.starts_with("overflow"));
        assert!(
            ours.verdict != Verdict::Proved || theirs.verdict != Verdict::Violated || is_limit,
            "{name}\n{proved}\n{checked}"
        );
        assert!(ours.verdict != Verdict::Violated || theirs.verdict != Verdict::Holds, "{name}\n{proved}\n{checked}");
    }
    proved.properties.iter().filter(|property| property.verdict == Verdict::Proved).count()
}

#[test]
#[ignore = "long; .ci/run has it"]
fn nothing_that_check_violates_is_proved() {
    let folders = ["tests/cases", "tests/cases/protocols", "tests/cases/random", "tests/cases/traps"];
    let files: Vec<_> = folders
        .iter()
        .flat_map(|folder| std::fs::read_dir(folder).unwrap())
        .map(|entry| entry.unwrap().path())
        .collect();
    let models = files
        .par_iter()
        .filter_map(|file| Some((Model::load(file, &Settings::default()).ok()?, file.display().to_string())));
    let proved: usize = models.map(|(model, name)| proved_soundly(&model, &name)).sum();
    assert!(proved > 400, "only {proved} proved");
}

#[test]
fn nothing_that_check_violates_is_proved_in_random_models() {
    let (first, count) = (setting("FIRST", 0), setting("MODELS", 40));
    let proved: usize = (first..first + count)
        .into_par_iter()
        .flat_map(|seed| [generator::model(seed), generator::model_in_a_world(seed)])
        .map(|text| proved_soundly(&parse(&text), &text))
        .sum();
    assert!(proved as u64 > count, "only {proved} proved");
}

/// A random expression of a type: `i`nt, `b`ool, `s`et, se`q`, `m`ap or `o`ption.
fn expression(rng: &mut Rng, ty: char, depth: usize) -> String {
    let (leaves, forms): (&[&str], &[&str]) = match ty {
        'i' => (
            &["0", "1", "2", "-3", "n"],
            &[
                "$i + $i",
                "$i - $i",
                "$i * $i",
                "$i / $i",
                "$i % $i",
                "abs($i)",
                "min($i, $i)",
                "max($i, $i)",
                "$s.len()",
                "$q.len()",
                "$m.len()",
                "$q[$i]",
                "$m[$i]",
                "$s.min()",
                "$q.max()",
                "$q.first()",
                "$q.last()",
                "$o.unwrap()",
                "$o.unwrap_or($i)",
                "if $b { $i } else { $i }",
                "count(# in $s: # > $i)",
                "count(# in $q)",
                "sum(# in $s: # * 2)",
                "sum(# in $q: 6 / #)",
                "match $o { Some(#) if $b => #, None => $i }",
                "($i, $b).0",
                "twice($i)",
            ],
        ),
        'b' => (
            &["true", "false"],
            &[
                "!$b",
                "$b && $b",
                "$b || $b",
                "$b ==> $b",
                "$i < $i",
                "$i >= $i",
                "$i == $i",
                "$s == $s",
                "$q == $q",
                "$m == $m",
                "$o == $o",
                "$o < $o",
                "$q < $q",
                "($i, $b) <= ($i, $b)",
                "$i in $s",
                "$i in $q",
                "$i in $m",
                "$s.is_subset($s)",
                "$q.is_prefix($q)",
                "$s.is_empty()",
                "forall # in $s: $q[#] > 0",
                "exists # in $q: 4 / # == $i",
                "$o is Some(1 | 2)",
                "count(# in $s: # != $i) <= 1",
            ],
        ),
        's' => (
            &["set", "{1, 2}", "(0..0)"],
            &[
                "{$i, $i}",
                "$s + $s",
                "$s - $s",
                "$s & $s",
                "(0..$i % 4)",
                "$q.to_set()",
                "$m.keys()",
                "$m.values()",
                "{# % 2 for # in $s if # != $i}",
            ],
        ),
        'q' => (
            &["seq", "[2, 0, 2]"],
            &["[$i]", "$q + $q", "$q[$i..]", "$q[..$i]", "[# + 1 for # in $q if # != $i]", "if $b { $q } else { $q }"],
        ),
        'm' => (&["map", "{1: 0}"], &["{$i: $i, $i: $i}", "$m + $m", "$m - $s", "{# % 2: # for # in $s}"]),
        _ => (&["Some(1)", "none"], &["Some($i)", "$q.get($i)", "$m.get($i)"]),
    };
    if depth == 0 {
        return format!("({})", leaves[rng.usize(..leaves.len())]);
    }
    let form = forms[rng.usize(..forms.len())].replace('#', &format!("x{depth}"));
    let mut parts = form.split('$');
    let start = format!("({}", parts.next().unwrap());
    parts.fold(start, |text, part| {
        let depth = rng.usize(..depth);
        text + &expression(rng, part.chars().next().unwrap(), depth) + &part[1..]
    }) + ")"
}

/// The evaluator's value for a step with concrete inputs must be provable, and a fault must be found by both.
#[test]
fn the_encoding_agrees_with_the_evaluator() {
    let agrees = |seed| {
        let rng = &mut Rng::with_seed(seed);
        let (ty, name, first) = [
            ('i', "int", "0"),
            ('b', "bool", "false"),
            ('s', "Set<int>", "{}"),
            ('q', "Seq<int>", "[]"),
            ('m', "Map<int, int>", "{}"),
        ][rng.usize(..5)];
        let text = format!(
            "let n = 2\nlet set = {{0, 2, 3}}\nlet seq = [1, 0]\nlet map = {{0: 2, 2: 5}}\nlet none: Option<int> = None\nvar out: {name} = {first}\nvar done = false
             fn twice(a: nat) -> int = a + a\naction go when !done {{ out = {}; done = true }}\n",
            expression(rng, ty, 3)
        );
        let checked = parse(&format!("{text}reachable ends: done"))
            .check(&Options { keep_going: true, threads: Some(1), ..Options::default() })
            .unwrap();
        let Some(trace) = &checked.property("ends").unwrap().trace else {
            let proved = prove(&parse(&text)).unwrap();
            return assert_eq!(proved.property("runtime").unwrap().verdict, Verdict::NotInductive, "{text}\n{proved}");
        };
        let value = trace.steps[0].changes.get("out").map_or(first, String::as_str);
        let proved = prove(&parse(&format!(
            "{text}invariant right: done ==> out == {value}\ninvariant wrong: done ==> out != {value}"
        )))
        .unwrap();
        let verdicts = ["right", "wrong", "runtime"].map(|name| proved.property(name).unwrap().verdict);
        assert_eq!(verdicts, [Verdict::Proved, Verdict::NotInductive, Verdict::Proved], "{text}\n{proved}");
    };
    (0..setting("MODELS", 150)).into_par_iter().for_each(agrees);
}

#[test]
fn a_missing_helper_gets_a_small_counterexample() {
    for file in ["two_phase", "ring_election", "raft_election"] {
        let text = std::fs::read_to_string(format!("tests/proofs/{file}.act")).unwrap();
        let (model, helpers) = text.split_once("// Helper invariants.").unwrap();
        let helpers: Vec<&str> = helpers.split("\ninvariant ").collect();
        assert!(helpers.len() > 1, "{file} has no helpers");
        for left_out in 1..helpers.len() {
            let rest = [&helpers[..left_out], &helpers[left_out + 1..]].concat().join("\ninvariant ");
            let report = parse(&format!("{model}{rest}"))
                .prove(&ProveOptions { for_all: vec!["N".into()], ..ProveOptions::default() })
                .unwrap();
            println!("{file} without helper {left_out}: {:.1} s", report.seconds);
            assert_eq!(report.exit_code(false), 1, "{file} does without helper {left_out}");
            let is_small = |reason: &str| ["1", "2", "3", "4"].contains(&reason.trim_start_matches("with N = "));
            for property in report
                .properties
                .iter()
                .filter(|property| ![Verdict::Proved, Verdict::Skipped].contains(&property.verdict))
            {
                assert!(
                    property.verdict == Verdict::NotInductive && is_small(property.reason.as_ref().unwrap()),
                    "{report}"
                );
            }
        }
    }
}

#[cfg(unix)]
#[test]
fn a_solver_that_hangs_dies_or_lies_proves_nothing() {
    use std::os::unix::fs::PermissionsExt;
    // The later ones get past the trivial questions that are asked first.
    let at_first =
        "q=$(cat); case $q in *'(assert false)'*) echo unsat; exit;; *'(assert true)'*) echo sat; exit;; esac";
    let faults =
        ["exec sleep 60", "kill -9 $$", "echo banana", "echo unsat; exit 1", "echo '(error \"x\")'; echo unsat"];
    let scripts = faults
        .map(String::from)
        .into_iter()
        .chain(["echo unsat".into()])
        .chain(faults.map(|fault| format!("{at_first}; {fault}")));
    let (folder, model) =
        (tempfile::tempdir().unwrap(), parse("var x: int = 0\naction up { x += 1 }\ninvariant grows: x >= 0"));
    for (number, script) in scripts.enumerate() {
        let path = folder.path().join(number.to_string());
        std::fs::write(&path, format!("#!/bin/sh\n{script}\n")).unwrap();
        std::fs::set_permissions(&path, PermissionsExt::from_mode(0o755)).unwrap();
        let report = model
            .prove(&ProveOptions {
                solver: Some(path),
                max_time: Some(Duration::from_millis(500)),
                ..ProveOptions::default()
            })
            .unwrap();
        assert_eq!(
            (report.property("grows").unwrap().verdict, report.exit_code(false)),
            (Verdict::Unknown, 3),
            "{script}\n{report}"
        );
    }
}

#[test]
fn inference_that_gives_up_says_unknown_and_keeps_what_it_proved() {
    let text = "var x: int = 0\nvar y: int = 0\nvar square: int = 0
action up { x += 1; y += 2; square += 2 * x - 1 }
invariant doubled: x == 0 ==> y == 0
invariant not_two_squares: square != 2 * x * x || x == 0";
    let report = parse(text)
        .prove(&ProveOptions { infer: true, max_time: Some(Duration::from_secs(15)), ..ProveOptions::default() })
        .unwrap();
    let verdicts = ["doubled", "not_two_squares"].map(|name| report.property(name).unwrap().verdict);
    assert_eq!((verdicts, report.exit_code(false)), ([Verdict::Proved, Verdict::Unknown], 3), "{report}");
    assert!(!report.proof.unwrap().inferred.is_empty());
}
