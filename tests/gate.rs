//! What a CI job needs: the options of a spec's runs, sweeps, and short or machine-read output.

mod common;

use common::Folder;

const MODEL: &str =
    "param N: int = 2\nparam Skip: Set<int> = {}\nvar n = 0\naction up when n < N && n !in Skip { n += 1 }
                     invariant small: n < 4";

fn run(spec: &str, options: &str) -> (i32, String) {
    let folder = Folder::with(MODEL);
    folder.write("spec.yaml", format!("model: model.act\n{spec}"));
    folder.run(&format!("check spec.yaml {options}"))
}

#[test]
fn a_run_takes_the_options_of_the_command_line() {
    let codes = [
        ("runs: {params: {N: 9}, bounds: n < 2, expect: {small: bounded}}", "", 0),
        ("runs: {params: {N: 9}, bounds: n < 2, strict: true}", "", 3),
        ("max_states: 1", "", 3),
        ("max_states: 1", "--max-states 9", 0),
        ("runs: {params: {N: 1000000000000}, properties: assertion, max_time: 100ms}", "", 3),
        ("max_time: soon", "", 2),
        ("command: simulate", "", 3),
        ("command: simulate\nexpect: {small: unknown}", "", 0),
        ("command: simulate\nparams: {N: 5}\nexpect: {small: unknown}", "", 1),
        ("command: simulate\nexpect: {small: holds}", "", 3),
        ("matrix: {N: []}", "", 2),
        ("matrix: {M: [1]}", "", 2),
        ("matrix: {N: 0..99999999999}", "", 2),
        ("", "-p N=3..3", 2),
    ];
    for (spec, options, wanted) in codes {
        let (code, text) = run(spec, options);
        assert_eq!(code, wanted, "{spec} {options}\n{text}");
    }
    let seed = |options| run("command: simulate\nseed: 7", &format!("--format json {options}")).1;
    assert!(seed("").contains("\"seed\":7") && seed("--seed 0").contains("\"seed\":0"));
}

#[test]
fn sweeps_print_a_line_for_each_run_and_a_trace_for_each_failure() {
    let matrix = "matrix: {N: 3..=4, Skip: ['{}', '{1}']}";
    let expected = "runs: {params: {N: 5}, expect: {small: violated}}";
    let outputs = [run(matrix, "--quiet"), run(matrix, "-q -p N=1..3 -p Skip=0..2"), run(expected, "--quiet")];
    assert_eq!(outputs.each_ref().map(|output| output.0), [1, 0, 0]);
    insta::assert_snapshot!(outputs.map(|output| output.1).join("\n\n"));
}

#[test]
fn junit_has_a_case_for_each_property_and_for_each_file_that_is_refused() {
    let spec = "runs:\n- {params: {N: 4}, description: \"<a> & \\e\"}\n- {max_states: 1}\n- {params: {N: 4}, expect: {small: violated}}";
    let (code, text) = run(spec, "missing.act --format junit");
    assert_eq!(code, 2);
    let untimed = text.lines().map(|line| line.split(" time=").next().unwrap());
    insta::assert_snapshot!(untimed.collect::<Vec<_>>().join("\n"));
}

#[test]
fn no_run_passes_for_what_was_never_judged() {
    let folder = Folder::with(format!("{MODEL}\nltl never: eventually(n == 9)"));
    folder.write("spec.yaml", "model: model.act\ncommand: check\nmatrix: {N: [2, 3]}\nexpect: {never: holds}");
    folder.write("log.jsonl", r#"{"name": "up"}"#);
    let commands = [
        "replay spec.yaml log.jsonl",
        "replay spec.yaml log.jsonl -p N=2 --trace up.json",
        "check spec.yaml --from up.json",
    ];
    assert_eq!(commands.map(|command| folder.run(command).0), [2, 0, 3]);

    folder.write("spec.yaml", "model: model.act\nexpect: {small: unknown}");
    let model = actproof::Model::load(folder.path("spec.yaml"), &Default::default()).unwrap();
    let options = actproof::Options { properties: vec!["small".into()], ..Default::default() };
    options.control.interrupt();
    assert_eq!(model.simulate(&options, actproof::Simulation { seed: 0, runs: None }).unwrap().exit_code(false), 3);
}
