//! Which solver is run, how it is installed, and what is said when it is at fault. Scripts stand in for programs.
#![cfg(unix)]

mod common;

use common::Folder;
use serde_json::Value;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

const SIMPLE: &str = "var x = 0\naction up { x += 1 }\ninvariant natural: x >= 0";
const LOOP: &str = "fn twice(n: nat) -> int ensures result == 2 * n {
  var i = 0
  var sum = 0
  while i < n decreases n - i { i += 1; sum += 2 }
  return sum
}";
const OWN: &str = "cache/actproof/z3-5.5.0.0/bin/z3";

fn real_z3() -> String {
    let report: Value =
        serde_json::from_str(Folder::with(SIMPLE).run("prove model.act --format json").1.lines().last().unwrap())
            .unwrap();
    report["solver"].as_str().unwrap().into()
}

fn script(folder: &Folder, name: &str, body: &str) {
    std::fs::create_dir_all(folder.path(name).parent().unwrap()).unwrap();
    folder.write(name, format!("#!/bin/sh\nPATH=/usr/bin:/bin\n{body}\n"));
    std::fs::set_permissions(folder.path(name), PermissionsExt::from_mode(0o755)).unwrap();
}

/// A solver that calls itself `version`, and otherwise runs `body` on the query `$q`.
fn solver(folder: &Folder, name: &str, version: &str, body: &str) {
    let answer = format!("printf '%s' \"$q\" | {} -smt2 -in", real_z3());
    script(folder, name, &format!("case $1 in --version) echo '{version}'; exit;; esac\nq=$(cat)\n{body}\n{answer}"));
}

/// With only `bin` on PATH, and a cache of its own.
fn prove(folder: &Folder, arguments: &str) -> (i32, String) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_actproof"));
    command.current_dir(folder.path("")).args(["prove", "model.act"]).args(arguments.split_whitespace());
    let output = command.env("PATH", folder.path("bin")).env("XDG_CACHE_HOME", folder.path("cache")).output().unwrap();
    (output.status.code().unwrap(), String::from_utf8([output.stderr, output.stdout].concat()).unwrap())
}

#[cfg(target_os = "linux")]
#[test]
fn the_pinned_solver_is_installed_in_isolation_over_a_damaged_one_and_before_an_old_one() {
    let folder = Folder::with(SIMPLE);
    solver(&folder, "bin/z3", "Z3 version 4.8.12 - 64 bit", "");
    script(&folder, OWN, "exit 127");
    let log = folder.path("log").display().to_string();
    let pip =
        format!("(echo \"$@\"; ls; cat requirements.txt) > {log}; mkdir -p new/bin; ln -s {} new/bin/z3", real_z3());
    script(&folder, "bin/python3", &pip);
    let (code, text) = prove(&folder, "--offline");
    assert!(code == 0 && !text.contains(OWN), "{text}");
    let (code, text) = prove(&folder, "");
    assert!(code == 0 && text.contains(OWN), "{text}");
    let log = folder.read("log");
    assert!(log.starts_with("-E ") && log.contains("--require-hashes") && log.contains("--hash=sha256:"), "{log}");
    assert!(!log.contains("model.act"), "pip ran in the user's folder");
}

#[cfg(target_os = "linux")]
#[test]
fn where_there_is_no_wheel_it_says_what_to_install() {
    let folder = Folder::with(SIMPLE);
    script(&folder, "bin/python3", "echo 'ERROR: No matching distribution found for z3-solver' >&2; exit 1");
    let (code, text) = prove(&folder, "");
    assert!(code == 2 && text.contains("no wheel") && text.contains("install Z3 4.12 or later"), "{text}");
}

#[test]
fn loop_inference_works_on_an_old_z3_and_says_why_not_on_other_solvers() {
    let folder = Folder::with(LOOP);
    let reject = |option| format!("case $q in *{option}*) echo '(error \"unknown parameter\")'; exit 1;; esac");
    solver(&folder, "bin/old", "Z3 version 4.8.12 - 64 bit", &reject("spacer.global"));
    solver(&folder, "bin/odd", "Z3 version 5.5.0 - 64 bit", &reject("fp.xform"));
    solver(&folder, "bin/other", "This is cvc5 version 1.2.0", "");
    for (name, code, words) in [("old", 0, "proved"), ("odd", 3, "unknown parameter"), ("other", 3, "need Z3")] {
        let (own, text) = prove(&folder, &format!("--infer --max-time 20s --solver {name}"));
        assert!(own == code && text.contains(words), "{name}: {text}");
    }
}

#[test]
fn the_audit_catches_a_solver_that_proves_everything() {
    let folder = Folder::with("var x = 0\naction up { x += 1 }\ninvariant small: x < 3\ninvariant natural: x >= 0");
    solver(&folder, "bin/liar", "Z3 version 5.5.0", "case $q in *'x#'*) echo unsat; exit;; esac");
    let (code, text) = prove(&folder, "--solver liar --format json");
    let report: Value = serde_json::from_str(&text).unwrap();
    let verdicts = [0, 1].map(|at| report["properties"][at]["verdict"].clone());
    assert!(code == 1 && report["audit"] == "failed" && verdicts == ["violated", "unknown"], "{text}");
}

#[test]
fn what_rests_on_a_hard_query_is_unknown_and_the_query_is_named() {
    let folder = Folder::with(
        "var x = 0\nvar y = 0\naction up { y = x; x += 12345 }\ninvariant helper: x >= 0\ninvariant main: y >= 0",
    );
    solver(&folder, "bin/weak", "Z3 version 5.5.0", "case $q in *12345*) echo unknown; exit;; esac");
    let (code, text) = prove(&folder, "--solver weak");
    assert!(
        code == 3 && text.contains("helper, for the action up") && text.contains("rests on what is itself unknown"),
        "{text}"
    );
}
