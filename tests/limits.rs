//! Each phase of the work against the limits and the signals. What is asked is that the command ends in a report.

mod common;

use common::Folder;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

/// Far longer than any of these needs, and far shorter than it would take with no limit.
const HUNG: Duration = Duration::from_secs(20);

fn run(model: &str, arguments: &str) -> (i32, String) {
    let started = Instant::now();
    let (command, options) = arguments.split_once(' ').unwrap();
    let ended = Folder::with(model).run(&format!("{command} model.act {options}"));
    assert!(started.elapsed() < HUNG, "{arguments}\n{}", ended.1);
    ended
}

fn assert_ends(model: &str, arguments: &str, code: i32, words: &str) {
    let (own, text) = run(model, arguments);
    assert!(own == code && text.contains(words), "{arguments}: exit {own}\n{text:.2000}");
}

const ENDLESS: &str = "var a = 0\nvar b = 0\naction x { a += 1 }\naction y { b += 1 }\ninvariant small: a + b < 5\ninvariant natural: a >= 0";

#[test]
fn canonical_forms_and_wide_states() {
    let model = "actor Node[200] { var peer: Option<Node> = None; action pick(p in others) when peer == None { peer = Some(p) } }
                 invariant other: forall n in Node: n.peer != Some(n)";
    assert_ends(model, "check --max-time 1s", 3, "time limit");
    assert_ends(model, "check --max-time 1s --reduce none", 3, "time limit");
}

#[test]
fn one_large_step() {
    let model = "var n = 0\naction build when n == 0 { n = [subsets(k..k + 20) for k in 0..20].len() }\ninvariant small: n <= 20";
    assert_ends(model, "check --max-memory 100M", 3, "memory limit");
}

#[test]
fn a_trace_that_does_not_fit_leaves_its_verdict_standing() {
    let model = "var n = 0\naction up { n += 1 }\ninvariant small: n < 100000";
    assert_ends(model, "check --max-memory 100M", 1, "a run of 100,000 steps shows it");
}

#[test]
fn shrinking_a_random_run() {
    let model = "var n = 0\naction up { n += 1 }\ninvariant small: n < 5000";
    assert_ends(model, "simulate --max-depth 6000 --max-time 2s", 1, "in 5,000 steps");
}

#[test]
fn the_translation_of_ltl() {
    let formula =
        (0..40).fold("eventually(x == 0)".into(), |inner: String, at| format!("({inner} <==> eventually(x == {at}))"));
    let model = format!("var x = 0\nfair action a {{ x = (x + 1) % 3 }}\nltl l: {formula}");
    let (code, text) = run(&model, "check --max-time 1s --max-memory 200M");
    assert!([0, 1, 3].contains(&code) && text.contains("assertion  builtin    holds"), "{text}");
}

#[test]
fn the_temporal_checks_never_cost_a_safety_verdict() {
    let model = "message Ask\nmessage Grant\nmessage Release
        actor Lock { var free = true; on Ask from c when free { free = false; send Grant to c } defer Ask; on Release { free = true } }
                actor Client[20] {
          behavior Idle { action ask { send Ask to Lock; become Waiting } }
          behavior Waiting { on Grant { become Holding } }
          behavior Holding { fair action leave { send Release to Lock; become Idle } }
        }
        invariant one: count(c in Client: c is Holding) <= 1
                ltl wide: (exists i in 0..3000: always(eventually(count(c in Client: c is Waiting) == i))) <==> (forall i in 0..3000: eventually(always(count(c in Client: c is Idle) != i)))";
    let (code, text) = run(model, "check --max-time 4s");
    assert!(code != 0 && text.contains("one        invariant  holds"), "{text}");
}

#[test]
fn the_search_for_a_shorter_trace() {
    let model = "actor Node[14] { var n = 0; fair action up when n < 3 + index % 2 { n += 1 } }\nquiescent idle: Node[0].n == 0";
    assert_ends(model, "check --max-states 5000", 1, "there may be a shorter trace");
}

#[test]
fn the_encoder() {
    let procedures: String =
        (1..40).map(|at| format!("fn p{at}() {{ if x == {at} {{ p{0}() }} else {{ p{0}() }} }}\n", at - 1)).collect();
    let model = format!(
        "actor A {{ var x = 0\nfn p0() {{ x = 1 }}\n{procedures}action go {{ p39() }} }}\ninvariant small: A.x < 2"
    );
    assert_ends(&model, "prove --max-time 1s", 3, "time limit");
}

#[cfg(target_os = "linux")]
#[test]
fn a_signal_ends_in_the_report_and_its_files_unless_it_is_ignored() {
    for (wrapper, signal, reason) in [
        ("env", "INT", "interrupted"),
        ("env", "TERM", "interrupted"),
        ("env", "HUP", "interrupted"),
        ("nohup", "HUP", "time limit"),
    ] {
        let folder = Folder::with(ENDLESS);
        let mut command = Command::new("env");
        command.args(["--default-signal", wrapper, env!("CARGO_BIN_EXE_actproof")]).current_dir(folder.path(""));
        command.args("check model.act --keep-going --max-time 3s --trace bug.json --verbose".split(' '));
        let mut child = command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        // The first line of the log says that the search has started.
        std::io::Read::read_exact(child.stderr.as_mut().unwrap(), &mut [0]).unwrap();
        std::thread::sleep(Duration::from_millis(300));
        Command::new("sh").args(["-c", &format!("kill -{signal} {}", child.id())]).status().unwrap();
        let output = child.wait_with_output().unwrap();
        let text = String::from_utf8(output.stdout).unwrap();
        assert!(output.status.code() == Some(1) && text.contains(reason), "{signal}: {text}");
        assert!(folder.read("bug.json").contains("small"));
    }
}
