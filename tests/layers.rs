//! The shape of the code: data flows one way between modules, and some things have one owner.

use std::path::Path;

/// Each may use only those before it. docs/architecture.md has the same list.
const LAYERS: [&str; 27] = [
    "source",
    "limits",
    "syntax",
    "yaml",
    "model",
    "eval",
    "typecheck",
    "load",
    "semantics",
    "system",
    "observe",
    "temporal",
    "goals",
    "outcome",
    "describe",
    "replay",
    "reduce",
    "explore",
    "cluster",
    "engine",
    "verify",
    "smt",
    "prove",
    "runs",
    "report",
    "api",
    "lsp",
];

struct File {
    path: String,
    layer: usize,
    /// Without comments and tests.
    code: String,
}

fn library() -> Vec<File> {
    let file = |path: &Path| {
        let module = Path::new(path.iter().nth(1)?).file_stem()?.to_str()?;
        if path.extension()? != "rs" || ["cli", "lib", "main"].contains(&module) || path.ends_with("tests.rs") {
            return None;
        }
        let layer = LAYERS.iter().position(|layer| *layer == module).unwrap_or_else(|| panic!("{module} has no layer"));
        let text = std::fs::read_to_string(path).unwrap();
        let lines = text.split("#[test]").next()?.lines().filter(|line| !line.trim_start().starts_with("//"));
        Some(File { path: path.display().to_string(), layer, code: lines.collect::<Vec<_>>().join("\n") })
    };
    let files: Vec<File> =
        walkdir::WalkDir::new("src").into_iter().filter_map(|entry| file(entry.unwrap().path())).collect();
    assert!(files.len() > 100);
    files
}

/// The name that follows each `prefix`. It is empty where a `{` does.
fn names_after<'a>(code: &'a str, prefix: &'a str) -> impl Iterator<Item = &'a str> {
    code.split(prefix).skip(1).filter_map(|rest| rest.split(|c: char| !c.is_alphanumeric() && c != '_').next())
}

#[test]
fn a_module_uses_only_those_below_it() {
    for File { path, layer, code } in library() {
        let grouped = code.split("use crate::{").skip(1).flat_map(|rest| rest.split('}').next().unwrap().split(", "));
        for used in names_after(&code, "crate::").filter(|name| !name.is_empty()).chain(grouped) {
            assert!(LAYERS[..=layer].contains(&used), "{path} uses crate::{used}");
        }
    }
}

#[test]
fn only_the_outermost_modules_add_methods_to_the_types_of_others() {
    let files = library();
    for file in files.iter().filter(|file| !["report", "api"].contains(&LAYERS[file.layer])) {
        let heads = file.code.lines().filter(|line| line.starts_with("impl") && !line.contains(" for "));
        for head in heads {
            let head = head.trim_end_matches(" {");
            let name = head.rsplit_once("> ").filter(|_| head.starts_with("impl<")).map_or(&head[5..], |parts| parts.1);
            let name = name.split(['<', ' ']).next().unwrap();
            let declares = |other: &&File| {
                ["struct ", "enum "].iter().any(|keyword| names_after(&other.code, keyword).any(|own| own == name))
            };
            let is_own = files.iter().filter(declares).any(|other| other.layer == file.layer);
            assert!(is_own || name.starts_with("dyn"), "{}: {head}", file.path);
        }
    }
}

#[test]
fn only_the_link_module_and_the_front_end_read_a_network_flag() {
    let is_owner = |file: &File| file.path.ends_with("link.rs") || ["syntax", "yaml"].contains(&LAYERS[file.layer]);
    for file in library().iter().filter(|file| !is_owner(file)) {
        for flag in ["lossy", "duplicating"] {
            assert!(!names_after(&file.code, ".").any(|name| name == flag), "{} reads `{flag}`", file.path);
        }
    }
}
