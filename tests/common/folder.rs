//! A scratch folder to run the command in.

use std::io::Write;
use std::path::PathBuf;
use std::process::{Command, Stdio};

pub struct Folder(tempfile::TempDir);

impl Folder {
    pub fn with(model: impl AsRef<[u8]>) -> Folder {
        let folder = Folder(tempfile::tempdir().unwrap());
        folder.write("model.act", model);
        folder
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, text: impl AsRef<[u8]>) {
        std::fs::write(self.path(name), text).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    /// The exit code, and the standard error and output without the lines that hold times.
    pub fn run(&self, arguments: &str) -> (i32, String) {
        self.answer(arguments, "")
    }

    pub fn answer(&self, arguments: &str, input: &str) -> (i32, String) {
        let mut command = Command::new(env!("CARGO_BIN_EXE_actproof"));
        command.current_dir(&self.0).args(shlex::split(arguments).unwrap());
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
        let output = child.wait_with_output().unwrap();
        let text = String::from_utf8([output.stderr, output.stdout].concat()).unwrap();
        let is_timed = |line: &&str| {
            !line.starts_with('{') && [" transition", " queries to ", ", seed "].iter().any(|word| line.contains(word))
        };
        (output.status.code().unwrap(), text.lines().filter(|line| !is_timed(line)).collect::<Vec<_>>().join("\n"))
    }
}
