//! Runs every model that has `// expect: ARGS => FACTS` lines at its top, through the command line. `// check:` and
//! `// prove:` run those commands once, with nothing added. In YAML the lines start with `#`.
//!
//! A fact is `states=N`, `depth=N`, `exit=N`, `NAME=VERDICT`, `NAME=VERDICT/STEPS` or `NAME!=VERDICT`.
//! Counts hold under `--reduce none`; all else must hold in every mode.

use rayon::prelude::*;
use serde_json::Value;
use std::path::{Path, PathBuf};
use std::process::Command;

fn files(folder: &Path) -> Vec<PathBuf> {
    let entries = folder.read_dir().unwrap().map(|entry| entry.unwrap().path());
    entries.flat_map(|path| if path.is_dir() { files(&path) } else { vec![path] }).collect()
}

fn faults(command: &mut Command, facts: &str, counted: bool) -> Vec<String> {
    let output = command.args(["--format", "json"]).output().unwrap();
    let report: Value = serde_json::from_slice(&output.stdout).unwrap_or_default();
    let is_wrong = |fact: &str| {
        let (name, wanted) = fact.split_once('=').unwrap();
        let (name, differs) = name.strip_suffix('!').map_or((name, false), |name| (name, true));
        let got = match name {
            "states" | "depth" if !counted => return None,
            "states" | "depth" => report[name].to_string(),
            "exit" => output.status.code().unwrap_or(-1).to_string(),
            _ => {
                let Some(property) = report["properties"]
                    .as_array()
                    .and_then(|all| all.iter().find(|property| property["name"] == name))
                else {
                    return Some(format!("{command:?}: no `{name}`: {}", String::from_utf8_lossy(&output.stderr)));
                };
                let steps = property["trace"]["steps"].as_array().filter(|_| wanted.contains('/'));
                property["verdict"].as_str().unwrap().to_owned()
                    + &steps.map_or(String::new(), |steps| format!("/{}", steps.len()))
            }
        };
        ((got == wanted) == differs).then(|| format!("{command:?}: expected {fact}, got {got}"))
    };
    let mut faults: Vec<String> = facts.split_whitespace().filter_map(is_wrong).collect();
    faults.extend((report["audit"] == "failed").then(|| format!("{command:?}: the audit refutes a proof")));
    // A small model is searched without reordering first, so this is all that shows when a reduction loses a violation.
    let blames_itself = report["stopped"].as_str().is_some_and(|why| why.contains("a fault in actproof"));
    faults.extend(blames_itself.then(|| format!("{command:?}: {}", report["stopped"])));
    faults.extend(faults_once_pasted(command, &report, facts));
    faults
}

/// What `--infer` prints is short and, pasted into the model, gives the same verdicts without it.
fn faults_once_pasted(command: &Command, report: &Value, facts: &str) -> Vec<String> {
    let Some(lines) = report["inferred"].as_array().filter(|_| report["loop_invariants"].is_null()) else {
        return Vec::new();
    };
    assert!(lines.len() <= 8, "{command:?}: {lines:#?}");
    let (file, pasted) = (report["file"].as_str().unwrap(), tempfile::NamedTempFile::with_suffix(".act").unwrap());
    let text =
        lines.iter().fold(std::fs::read_to_string(file).unwrap(), |text, line| text + "\n" + line.as_str().unwrap());
    std::fs::write(&pasted, text).unwrap();
    let arguments =
        command.get_args().filter(|word| !["--infer", "--format", "json", file].iter().any(|own| word == own));
    faults(Command::new(command.get_program()).args(arguments).arg(pasted.path()), facts, false)
}

fn run_all(marker: &str, variants: &[&[&str]], at_least: usize) {
    let mut runs = Vec::new();
    for file in
        ["tests/cases", "tests/proofs", "tests/verdicts"].into_iter().flat_map(|folder| files(Path::new(folder)))
    {
        for line in std::fs::read_to_string(&file).unwrap().lines() {
            let comment = line.strip_prefix("// ").or(line.strip_prefix("# ")).unwrap_or_default();
            if let Some((arguments, facts)) = comment.strip_prefix(marker).map(|line| line.split_once("=> ").unwrap()) {
                runs.extend(
                    variants
                        .iter()
                        .map(|variant| (file.clone(), *variant, shlex::split(arguments).unwrap(), facts.to_owned())),
                );
            }
        }
    }
    assert!(runs.len() >= at_least, "only {} runs", runs.len());
    let run = |(file, variant, arguments, facts): &(PathBuf, &[&str], Vec<String>, String)| {
        faults(
            Command::new(env!("CARGO_BIN_EXE_actproof")).args(*variant).arg(file).args(arguments),
            facts,
            variant.contains(&"none"),
        )
    };
    let faults: Vec<String> = runs.par_iter().flat_map(run).collect();
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn check_gives_the_expected_verdicts_in_every_mode() {
    let modes = ["none", "auto", "por", "symmetry", "covering"].map(|mode| ["check", "--keep-going", "--reduce", mode]);
    run_all("expect:", &modes.each_ref().map(|mode| &mode[..]), 800);
}

#[test]
fn prove_gives_the_expected_verdicts() {
    run_all("prove:", &[&["prove"]], 50);
}

#[test]
fn check_with_its_default_options_gives_the_expected_verdicts() {
    run_all("check:", &[&["check"]], 8);
}
