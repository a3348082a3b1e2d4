//! The protocol library and the specs: each is as it expects, and `models/README.md` is true of them.

use actproof::{Run, Settings};
use itertools::Itertools;
use serde_json::Value;
use std::path::{Path, PathBuf};
use std::process::Command;

fn files(folder: &str, extension: &str) -> Vec<PathBuf> {
    let all = walkdir::WalkDir::new(folder).sort_by_file_name().into_iter().map(|entry| entry.unwrap().into_path());
    all.filter(|path| path.extension().is_some_and(|own| own == extension)).collect()
}

#[test]
fn every_spec_is_as_it_expects_and_as_the_table_says() {
    let output =
        Command::new(env!("CARGO_BIN_EXE_actproof")).args(["check", "specs", "--format", "json"]).output().unwrap();
    let (errors, text) = (String::from_utf8(output.stderr).unwrap(), String::from_utf8(output.stdout).unwrap());
    assert!(output.status.success() && errors.is_empty(), "{errors}{text}");
    let (table, reports) = (
        std::fs::read_to_string("models/README.md").unwrap(),
        text.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()),
    );
    for report in reports.unique_by(|report| report["file"].clone()) {
        let file = report["file"].as_str().unwrap().replace('\\', "/");
        let Some(name) = file.strip_prefix("specs/models/").or(file.strip_prefix("specs/bugs/")) else { continue };
        let row =
            table.lines().find(|row| row.contains(&format!("[{}]", name.replace(".yaml", "")))).unwrap_or_default();
        let states = indicatif::HumanCount(report["states"].as_u64().unwrap());
        assert!(row.contains(&format!("| {states} |")), "{name} has {states} states: {row}");
        // A spec expects `unknown` of what it does not wait for, and the table leaves that out.
        let is_listed = |property: &&Value| property["expected"].as_str().is_some_and(|verdict| verdict != "unknown");
        for property in report["properties"].as_array().unwrap().iter().filter(is_listed) {
            let (name, verdict) =
                (format!("`{}`", property["name"].as_str().unwrap()), property["verdict"].as_str().unwrap());
            let said = row.split(&name).nth(1).and_then(|rest| {
                ["holds", "bounded", "violated"].into_iter().min_by_key(|word| rest.find(word).unwrap_or(usize::MAX))
            });
            assert_eq!(said, Some(verdict), "{name}: {row}");
        }
    }
}

#[test]
fn every_model_has_a_spec() {
    let runs = files("specs", "yaml")
        .into_iter()
        .flat_map(|spec| Run::load_all(spec, &Settings::default()).unwrap())
        .collect_vec();
    for model in files("models", "act") {
        assert!(runs.iter().flat_map(|run| run.model.files()).contains(&*model.canonicalize().unwrap()), "{model:?}");
    }
}

/// A bug is a whole model, so that it can be read alone. It must not drift from its original.
#[test]
fn a_bug_adds_only_a_few_lines_to_its_original() {
    for bug in files("models/bugs", "act") {
        let text = std::fs::read_to_string(&bug).unwrap();
        let original = std::fs::read_to_string(Path::new("models/bugs").join(text.split('`').nth(1).unwrap())).unwrap();
        let added = text
            .lines()
            .filter(|line| !line.trim().starts_with("//") && !original.lines().contains(line))
            .collect_vec();
        assert!((1..=3).contains(&added.len()), "{bug:?}: {added:?}");
    }
}
