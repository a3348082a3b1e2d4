//! Writing files, so that nothing of the user's is lost.

use actproof::printable;
use atomic_write_file::AtomicWriteFile;
use same_file::Handle;
use std::fs::OpenOptions;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

pub fn shown(path: &Path) -> String {
    printable(&path.to_string_lossy())
}

pub fn cannot_write(path: &Path, why: impl std::fmt::Display) -> String {
    format!("error: cannot write {}: {why}\n", shown(path))
}

/// Whether it is a device or a pipe.
pub fn is_special(path: &Path) -> bool {
    path.exists() && !path.is_file()
}

/// How a path is written to.
enum Sink {
    Stdout,
    Stderr,
    /// A device, a pipe, or a file that the caller has opened for us.
    Appended,
    Replaced,
}

impl Sink {
    fn of(path: &Path) -> Sink {
        // To open a named pipe would be to wait for its other end.
        let file = path.is_file().then(|| Handle::from_path(path).ok()).flatten();
        let is = |stream: io::Result<Handle>| file.is_some() && stream.ok() == file;
        match () {
            _ if is(Handle::stdout()) => Sink::Stdout,
            _ if is(Handle::stderr()) => Sink::Stderr,
            _ if is_special(path) || path.starts_with("/dev/fd") || path.starts_with("/proc") => Sink::Appended,
            _ => Sink::Replaced,
        }
    }
}

/// The file that a path names through any links, whether or not it exists yet.
fn resolved(path: &Path) -> PathBuf {
    let in_folder = || Some(std::path::absolute(path).ok()?.parent()?.canonicalize().ok()?.join(path.file_name()?));
    path.canonicalize().ok().or_else(in_folder).unwrap_or(path.into())
}

/// Whether to write to `output` would be to replace what is, or will be, at `other`.
pub fn replaces(output: &Path, other: &Path) -> bool {
    matches!(Sink::of(output), Sink::Replaced) && resolved(output) == resolved(other)
}

fn replacement(path: &Path) -> io::Result<AtomicWriteFile> {
    // A rename asks only for the folder's permission.
    if let Ok(metadata) = path.metadata() {
        if metadata.permissions().readonly() {
            return Err(io::Error::other("it is read-only"));
        }
        OpenOptions::new().write(true).open(path)?;
    }
    AtomicWriteFile::open(resolved(path))
}

/// Finds out, before any work, whether [`save`] would be refused.
pub fn require_writable(path: &Path) -> Result<(), String> {
    let tried = match Sink::of(path) {
        _ if path.is_dir() => Err(io::Error::other("it is a folder; name a file")),
        Sink::Replaced => replacement(path).and_then(AtomicWriteFile::discard),
        Sink::Stdout | Sink::Stderr | Sink::Appended => Ok(()),
    };
    tried.map_err(|error| cannot_write(path, error))
}

/// A file is replaced whole, or not at all.
pub fn save(path: &Path, text: &str) -> Result<(), String> {
    let bytes = text.as_bytes();
    let written = match Sink::of(path) {
        Sink::Stdout => io::stdout().write_all(bytes).and_then(|()| io::stdout().flush()),
        Sink::Stderr => io::stderr().write_all(bytes),
        Sink::Appended => OpenOptions::new().append(true).open(path).and_then(|mut file| file.write_all(bytes)),
        Sink::Replaced => replacement(path).and_then(|mut file| file.write_all(bytes).and_then(|()| file.commit())),
    };
    written.map_err(|error| cannot_write(path, error))
}
