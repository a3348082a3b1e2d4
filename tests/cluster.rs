//! `check` on several local processes: the same results as on one, and a quick end if any of them fails.

mod common;

use common::Folder;
use rayon::prelude::*;
use serde_json::{Value, json};
use std::net::TcpListener;
use std::path::Path;
use std::process::{Child, Command, Stdio};

/// The counts, and the verdict and trace length of each safety property.
fn results(file: &Path, reduce: &str, processes: &str) -> Value {
    let mut command = Command::new(env!("CARGO_BIN_EXE_actproof"));
    command.arg("check").arg(file).args([
        "--keep-going",
        "--format=json",
        "--reduce",
        reduce,
        "--processes",
        processes,
    ]);
    let output = command.args(["--max-states", "400000"]).output().unwrap();
    let Ok(report) = serde_json::from_slice::<Value>(&output.stdout) else { return json!(output.status.code()) };
    let (temporal, safety): (Vec<_>, Vec<_>) = report["properties"]
        .as_array()
        .unwrap()
        .iter()
        .partition(|property| property["kind"] == "ltl" || property["kind"] == "ctl");
    assert!(processes == "1" || temporal.iter().all(|property| property["verdict"] == "unknown"));
    let safety = safety.iter().map(|property| {
        json!([property["name"], property["verdict"], property["trace"]["steps"].as_array().map(Vec::len)])
    });
    // What is not judged is not found to be vacuous either.
    let is_temporal = |warning: &str| {
        temporal.iter().any(|row| warning.contains(&format!("part of `{}`", row["name"].as_str().unwrap())))
    };
    let warnings: Vec<_> = report["warnings"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|warning| !is_temporal(warning.as_str().unwrap()))
        .collect();
    let counts = (reduce != "auto" && report["complete"] == true)
        .then(|| json!([report["states"], report["depth"], report["cuts"], warnings]));
    json!([counts, safety.collect::<Vec<_>>()])
}

#[test]
#[ignore = "long; .ci/run has it"]
fn a_cluster_gives_the_results_of_one_process() {
    let every = std::env::var("EVERY").map_or(3, |text| text.parse().unwrap());
    let mut files: Vec<_> = actproof::models_in(Path::new("tests/cases")).map(Result::unwrap).step_by(every).collect();
    // A case that needs a time limit has no end to compare.
    files.retain(|file| !std::fs::read_to_string(file).unwrap().contains("--max-time"));
    files.push("tests/cases/late_widening.act".into());
    assert!(files.len() > 50);
    files.par_iter().for_each(|file| {
        for (reduce, processes) in [("none", "2"), ("none", "3"), ("symmetry", "2"), ("auto", "3")] {
            assert_eq!(
                results(file, reduce, processes),
                results(file, reduce, "1"),
                "{} {reduce} {processes}",
                file.display()
            );
        }
    });
}

const ENDLESS: &str =
    "param K: int = 1\nvar a = 0\nvar b = 0\naction x { a += K }\naction y { b += 1 }\ninvariant natural: a >= 0\n";

/// Three processes on loopback, each with its own arguments.
fn start(folder: &Folder, arguments: [Option<&str>; 3]) -> Vec<Child> {
    let ports = [(); 3].map(|()| TcpListener::bind("127.0.0.1:0").unwrap()).map(|free| free.local_addr().unwrap());
    folder.write("hosts", format!("\u{feff}# three\r\n{}\r\n\r\n {} # second\r\n{}", ports[0], ports[1], ports[2]));
    let spawn = |(process, arguments): (usize, Option<&str>)| {
        let mut command = Command::new(env!("CARGO_BIN_EXE_actproof"));
        command
            .current_dir(folder.path(""))
            .args(["check", "--hosts=hosts", &format!("--process={process}")])
            .env("ACTPROOF_SECRET", "open sesame")
            .args(arguments?.split(' '));
        command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().ok()
    };
    arguments.into_iter().enumerate().filter_map(spawn).collect()
}

fn end(child: Child) -> (i32, String) {
    let output = child.wait_with_output().unwrap();
    (output.status.code().unwrap(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

fn assert_all_unknown(children: impl IntoIterator<Item = Child>, why: &str) {
    let ends: Vec<_> = children.into_iter().map(end).collect();
    assert!(
        ends.iter().all(|(code, text)| *code == 3 && !text.contains("holds") && !text.contains("panic")),
        "{ends:#?}"
    );
    assert!(ends[0].1.contains(why), "{why}: {ends:#?}");
}

#[test]
fn process_0_prints_the_report_and_all_exit_alike() {
    let folder = Folder::with(format!("{ENDLESS}invariant small: a + b < 30"));
    let ends: Vec<_> = start(&folder, [Some("model.act --report page.html"); 3]).into_iter().map(end).collect();
    assert!(ends[0].0 == 1 && ends[0].1.contains("in 30 steps") && folder.path("page.html").exists(), "{ends:?}");
    assert_eq!(ends[1..], [(1, String::new()), (1, String::new())]);
}

#[test]
fn a_process_that_differs_or_stays_away_ends_the_others() {
    let folder = Folder::with(ENDLESS);
    folder.write("other.act", ENDLESS.replace("b += 1", "b += 2"));
    let same = Some("model.act");
    for (odd, why) in [
        ("other.act", "process 2 has another model"),
        ("model.act -p K=2", "process 2 has other params"),
        ("model.act --keep-going", "process 2 has other options"),
        ("model.act --max-time 300ms", "process 2 has stopped: the time limit"),
    ] {
        assert_all_unknown(start(&folder, [same, same, Some(odd)]), why);
    }
    assert_all_unknown(
        start(&folder, [Some("model.act --wait 500ms"), None, Some("model.act --wait 500ms")]),
        "did not arrive",
    );
    let mut children = start(&folder, [same, same, Some("missing.act")]);
    assert_eq!(end(children.remove(2)).0, 2);
    assert_all_unknown(children, "process 2");
}

#[test]
fn a_process_that_is_killed_ends_the_others() {
    let folder = Folder::with(ENDLESS);
    for victim in [0, 2] {
        let mut children = start(&folder, [Some("model.act --wait 5s"); 3]);
        std::thread::sleep(std::time::Duration::from_secs(1));
        let mut killed = children.remove(victim);
        killed.kill().and(killed.wait()).unwrap();
        assert_all_unknown(children, "process ");
    }
}

#[test]
fn a_violation_found_before_a_limit_stands() {
    let folder = Folder::with(format!("{ENDLESS}invariant small: a + b < 9"));
    for limit in ["--max-time 1s", "--max-states 5000"] {
        let (code, text) = folder.run(&format!("check model.act --keep-going --processes 3 {limit}"));
        assert!(code == 1 && text.contains("in 9 steps") && text.contains("limit of"), "{text}");
    }
}

#[test]
fn a_bad_hosts_file_is_refused() {
    let folder = Folder::with(ENDLESS);
    for (hosts, message) in [
        ("127.0.0.1:2101\n127.0.0.1", "hosts:2:1"),
        ("127.0.0.1:2101\n127.0.0.1:2101", "given twice"),
        ("0.0.0.0:2101", "cannot call"),
        ("127.0.0.1:2101\n192.0.2.1:2101", "cannot call"),
        ("# nothing", "from 1 to 512"),
        ("127.0.0.1:2101", "and no 1"),
    ] {
        folder.write("hosts", hosts);
        let (code, text) = folder.run("check model.act --hosts hosts --process 1");
        assert!(code == 2 && text.contains(message), "{text}");
    }
}

#[cfg(unix)]
#[test]
fn a_model_from_a_pipe_is_refused() {
    let (code, text) = Folder::with("").run("check /dev/stdin --processes 2");
    assert!(code == 2 && text.contains("cannot come from a pipe"), "{text}");
}

#[test]
fn a_hosts_file_of_one_line_runs_alone() {
    let folder = Folder::with(format!("{ENDLESS}invariant small: a + b < 3"));
    folder.write("hosts", "127.0.0.1:2101\n");
    assert_eq!(folder.run("check model.act --hosts hosts --process 0").0, 1);
}

#[test]
fn only_those_that_know_the_secret_can_join() {
    let folder = Folder::with(ENDLESS);
    folder.write("other", "a guess");
    let waiting = Some("model.act --wait 2s");
    let mut children = start(&folder, [waiting, waiting, Some("model.act --secret-file other")]);
    let (code, text) = end(children.remove(2));
    assert!(code == 3 && text.contains("has another secret"), "{text}");
    assert_all_unknown(children, "a caller with another secret was turned away");
    let (code, text) = folder.run("check model.act --hosts hosts --process 0");
    assert!(code == 2 && text.contains("ACTPROOF_SECRET"), "{text}");
}

#[test]
fn a_stranger_neither_joins_nor_disturbs() {
    use std::io::{Read, Write};
    let listeners = [(); 2].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
    let addresses = listeners.each_ref().map(|listener| listener.local_addr().unwrap());
    let mut stranger = std::net::TcpStream::connect(addresses[0]).unwrap();
    stranger.write_all(format!("{:192}", "actproof 1 version 0 on 9 processes").as_bytes()).unwrap();
    let join = |(process, listener)| {
        std::thread::spawn(move || {
            let secret = actproof::Secret::new("known").unwrap();
            let wait = std::time::Duration::from_secs(20);
            // This returns only if the cluster's threads end with it.
            actproof::Cluster::join(listener, &addresses, process, &secret, wait, &Default::default())?.finish(7)
        })
    };
    let threads: Vec<_> = listeners.into_iter().enumerate().map(join).collect();
    assert!(threads.into_iter().all(|thread| thread.join().unwrap() == Ok(7)));
    let mut heard = Vec::new();
    stranger.read_to_end(&mut heard).unwrap();
    assert_eq!(heard[160..], [0; 32], "it was given a proof");
}
