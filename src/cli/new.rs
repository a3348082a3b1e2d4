//! `new`.

use super::Exit;
use super::output::print;
use include_dir::{Dir, include_dir};
use itertools::Itertools;
use std::io::Write;
use std::path::{Path, PathBuf};

static LIBRARY: Dir = include_dir!("$CARGO_MANIFEST_DIR/models");

/// With what it imports written out, so that it stands alone.
fn from_library(path: &str) -> Option<String> {
    let mut text = String::new();
    let mut parts = String::new();
    for line in LIBRARY.get_file(path)?.contents_utf8()?.lines() {
        match line.strip_prefix("import ") {
            Some(part) => parts += &format!("\n{}", from_library(part.trim_matches('"'))?),
            None => text.extend([line, "\n"]),
        }
    }
    Some(text + &parts)
}

pub fn write(protocol: Option<String>, file: Option<PathBuf>) -> Exit {
    let (protocol, file) = match (protocol, file) {
        (Some(name), None) if actproof::is_model(name.as_ref()) => (None, name.into()),
        (name, file) => {
            (name.clone(), file.unwrap_or(Path::new(name.as_deref().unwrap_or("model")).with_extension("act")))
        }
    };
    let is_spec = actproof::is_yaml(&file);
    let text = match protocol {
        None => if is_spec { include_str!("starter.yaml") } else { include_str!("starter.act") }.into(),
        Some(_) if is_spec => return Err("error: the library's protocols are .act files; name one so\n".into()),
        Some(name) => from_library(&format!("{}.act", name.replace('-', "_"))).ok_or_else(|| {
            let models = LIBRARY.files().map(|file| file.path()).filter(|path| actproof::is_model(path));
            let names = models.filter_map(Path::file_stem).map(|name| name.display()).join(", ");
            format!("error: the library has no protocol `{name}`; it has {names}\nFor a small example, name a file that ends in .act or .yaml\n")
        })?,
    };
    std::fs::File::create_new(&file)
        .and_then(|mut new| new.write_all(text.as_bytes()))
        .map_err(|error| format!("error: cannot write {}: {error}; choose another name\n", file.display()))?;
    Ok(print(&format!("wrote {}; `actproof check` explores it\n", file.display()), 0))
}
