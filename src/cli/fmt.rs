//! `fmt`.

use super::Exit;
use super::files::{save, shown};
use super::output::print;
use super::session::files;
use actproof::is_yaml;
use std::path::{Path, PathBuf};

pub fn run(paths: &[PathBuf], check: bool) -> u8 {
    let each = |path: &PathBuf| match files(path) {
        Ok(_) if is_yaml(path) => {
            vec![Err(format!("error: {} is YAML, and `fmt` lays out only .act files\n", shown(path)))]
        }
        Ok(found) => found.iter().filter(|file| !is_yaml(file)).map(|file| lay_out(file, check)).collect(),
        Err(error) => vec![Err(error)],
    };
    paths.iter().flat_map(each).map(|exit| exit.unwrap_or_else(super::refuse)).max().unwrap_or(0)
}

fn lay_out(file: &Path, check: bool) -> Exit {
    let is_piped = file == Path::new("-");
    let texts = if is_piped {
        let text = std::io::read_to_string(std::io::stdin())
            .map_err(|error| format!("error: cannot read the input: {error}\n"))?;
        actproof::format("input", &text).map(|new| (text, new))
    } else {
        actproof::format_file(file)
    };
    match texts.map_err(|errors| errors.styled())? {
        (_, new) if is_piped && !check => Ok(print(&new, 0)),
        (old, new) if old == new => Ok(0),
        _ if check => Ok(print(&format!("{} is not formatted\n", shown(file)), 1)),
        (_, new) => save(file, &new).map(|()| print(&format!("formatted {}\n", shown(file)), 0)),
    }
}
