//! Which solver to run, and our own copy of Z3.

use super::solver::{Brand, Solver};
use std::io;
use std::path::Path;
use std::process::{Command, Stdio};

const PINNED: [u32; 3] = [5, 5, 0];
const WHEEL: &str = "5.5.0.0";

/// That version, with the hash of each of its wheels.
const REQUIREMENTS: &str = include_str!("z3-requirements.txt");

const HOW_TO_GET: &str = "install Z3 4.12 or later (the package `z3` of your system, of Homebrew or of conda-forge), \
                          or name a solver with --solver";

impl Solver {
    /// The one that is named, else our own copy of Z3, else one on PATH that is as new, else a newly installed copy,
    /// else any Z3 on PATH.
    pub fn find(named: Option<&Path>, may_install: bool, say: &dyn Fn(&str)) -> Result<Solver, String> {
        if let Some(named) = named {
            let found = which::which(named).map(Solver::at);
            return found.map_err(|_| format!("the solver {} is not a program that can be run", named.display()));
        }
        let home = dirs::cache_dir().map(|cache| cache.join("actproof").join(format!("z3-{WHEEL}")));
        if let Some(own) = home.as_deref().and_then(own_copy) {
            return Ok(own);
        }
        let on_path = which::which("z3").ok().map(Solver::at);
        if let Some(recent) = on_path.clone().filter(|solver| solver.is_z3_since(PINNED)) {
            return Ok(recent);
        }
        let Some(home) = home.filter(|_| may_install) else {
            return on_path.ok_or(format!("there is no solver: {HOW_TO_GET}"));
        };
        say(&format!("installing z3-solver {WHEEL} with pip, into {}", home.display()));
        let installed = install(&home);
        // Another process may have done it meanwhile.
        own_copy(&home).map(Ok).unwrap_or_else(|| {
            let why = installed.err().map_or("it does not run here".into(), |error| error.to_string());
            let failure = format!("Z3 could not be installed ({why})");
            let other = on_path.ok_or(format!("{failure}: {HOW_TO_GET}"))?;
            say(&format!("{failure}, so {} is used", other.path.display()));
            Ok(other)
        })
    }
}

/// Unless it is missing or damaged.
fn own_copy(home: &Path) -> Option<Solver> {
    let solver = Solver::at(which::which_in("z3", Some(home.join("bin")), home).ok()?);
    (solver.brand == Brand::Z3(PINNED)).then_some(solver)
}

fn install(home: &Path) -> io::Result<()> {
    let parent = home.parent().unwrap_or(home);
    std::fs::create_dir_all(parent)?;
    let folder = tempfile::tempdir_in(parent)?;
    std::fs::write(folder.path().join("requirements.txt"), REQUIREMENTS)?;
    let python =
        which::which("python3").or(which::which("python")).map_err(|_| io::Error::other("there is no python3"))?;
    // Python looks for modules in its working folder and on PYTHONPATH, so neither may be the user's.
    let output = Command::new(std::path::absolute(python)?)
        .current_dir(folder.path())
        .args(["-E", "-m", "pip", "install", "--quiet", "--no-deps", "--only-binary=:all:", "--require-hashes"])
        .args(["--requirement=requirements.txt", "--target=new"])
        .stdin(Stdio::null())
        .output()?;
    if !output.status.success() {
        let said = String::from_utf8_lossy(&output.stderr);
        return Err(io::Error::other(
            match said.lines().rfind(|line| line.starts_with("ERROR")).or(said.lines().last()) {
                Some(line) if line.contains("No matching distribution") => {
                    "pip finds no wheel for this platform, or is offline"
                }
                line => line.unwrap_or("pip failed"),
            },
        ));
    }
    if home.symlink_metadata().is_ok() && own_copy(home).is_none() {
        // It goes with the temporary folder.
        std::fs::rename(home, folder.path().join("damaged"))?;
    }
    std::fs::rename(folder.path().join("new"), home)
}
