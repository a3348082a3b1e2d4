//! Prints reports as they come, then their summary, and saves the files that were asked for.

use super::Exit;
use super::args::{Format, Output};
use actproof::{Recording, Report, Trace};
use atomic_write_file::AtomicWriteFile;
use itertools::Itertools;
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

pub const BAD_INPUT: u8 = 2;

pub fn complain(text: &str) {
    _ = anstream::stderr().write_all(text.as_bytes());
}

/// Prints the text, and returns `code` unless that fails. A reader that has gone away is no failure.
pub fn print(text: &str, code: u8) -> u8 {
    let mut out = anstream::stdout();
    match out.write_all(text.as_bytes()).and_then(|()| out.flush()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            complain(&format!("error: cannot write the output: {error}\n"));
            BAD_INPUT
        }
        _ => code,
    }
}

fn cannot_write(path: &Path, why: impl std::fmt::Display) -> String {
    format!("error: cannot write {}: {why}\n", path.display())
}

/// Whether it is a device or a pipe, which must be written to and not replaced.
pub fn is_special(path: &Path) -> bool {
    path.exists() && !path.is_file()
}

/// Replaces a file whole, or not at all.
pub fn save(path: &Path, text: &str) -> Result<(), String> {
    let replace = || {
        let mut file = AtomicWriteFile::open(path.canonicalize().unwrap_or(path.into()))?;
        file.write_all(text.as_bytes())?;
        file.commit()
    };
    if is_special(path) { std::fs::write(path, text) } else { replace() }.map_err(|error| cannot_write(path, error))
}

pub struct Printer<'a> {
    output: &'a Output,
    strict: bool,
    /// Each run's title and exit code.
    results: Vec<(String, u8)>,
    /// Kept only if some file is to be saved.
    reports: Vec<Report>,
}

impl<'a> Printer<'a> {
    /// Refuses, before any work, to write where it cannot or over an input.
    pub fn new<'p>(
        output: &'a Output,
        inputs: impl IntoIterator<Item = &'p PathBuf>,
        strict: bool,
    ) -> Result<Self, String> {
        let inputs = inputs.into_iter().flat_map(|input| input.canonicalize()).collect_vec();
        for path in output.traces.iter().chain(&output.report) {
            if actproof::is_model(path) || path.canonicalize().is_ok_and(|path| inputs.contains(&path)) {
                return Err(cannot_write(path, "that is an input, or named like a model; choose another name"));
            } else if path.is_dir() {
                return Err(cannot_write(path, "it is a folder; name a file"));
            } else if !is_special(path) {
                AtomicWriteFile::open(path)
                    .and_then(AtomicWriteFile::discard)
                    .map_err(|error| cannot_write(path, error))?;
            }
        }
        Ok(Printer { output, strict, results: Vec::new(), reports: Vec::new() })
    }

    pub fn refuse(&mut self, path: &Path, error: &str) {
        complain(error);
        self.results.push((path.display().to_string(), BAD_INPUT));
    }

    pub fn add(&mut self, title: String, report: Report) {
        let text = match self.output.format {
            Format::Text => format!("{}{}", if self.results.is_empty() { "" } else { "\n" }, report.styled()),
            Format::Json => serde_json::to_string(&report).expect("a report has only string keys") + "\n",
        };
        self.results.push((title, print(&text, report.exit_code(self.strict))));
        self.reports.extend((self.output.report.is_some() || !self.output.traces.is_empty()).then_some(report));
    }

    pub fn finish(self) -> Exit {
        let codes = || self.results.iter().map(|result| result.1);
        let mut worst = codes().max_by_key(|code| [0, 3, 1, BAD_INPUT].iter().position(|own| own == code)).unwrap_or(0);
        if self.results.len() > 1 && self.output.format == Format::Text {
            let rows = self.results.iter().map(|(title, code)| {
                format!("  {:8} {title}\n", ["ok", "FAILED", "ERROR", "unknown"][usize::from(*code)])
            });
            worst = print(
                &format!(
                    "\n{} of {} runs are ok\n{}",
                    codes().filter(|code| *code == 0).count(),
                    self.results.len(),
                    rows.format("")
                ),
                worst,
            );
        }
        let page = self.output.report.iter().map(|path| (path.clone(), actproof::html(&self.reports)));
        for (path, text) in self
            .output
            .traces
            .iter()
            .flat_map(|path| self.exports(path))
            .chain(page)
            .filter(|_| !self.reports.is_empty())
        {
            save(&path, &text)?;
            complain(&format!("wrote {}\n", path.display()));
        }
        Ok(worst)
    }

    /// The files for one `--trace`. With no trace there is none, so the one that showed the bug outlives its fix.
    fn exports(&self, path: &Path) -> Vec<(PathBuf, String)> {
        let properties = self.reports.iter().flat_map(|report| &report.properties);
        let traces = properties
            .filter(|property| property.verdict != actproof::Verdict::NotInductive && property.trace.is_some());
        let traces = traces
            .sorted_by_key(|property| property.verdict != actproof::Verdict::Violated)
            .flat_map(|property| &property.trace)
            .collect_vec();
        if traces.is_empty() {
            complain(&format!("there is no trace, so {} is not written\n", path.display()));
            return Vec::new();
        }
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let formats =
            [(".itf.json", Trace::itf as fn(&Trace) -> String), (".mmd", Trace::mermaid), (".mermaid", Trace::mermaid)];
        let Some((stem, ending, export)) =
            formats.into_iter().find_map(|(ending, export)| Some((name.strip_suffix(ending)?, ending, export)))
        else {
            return vec![(path.into(), Recording::text_of(&self.reports))];
        };
        // These formats hold one trace each.
        let numbered =
            |number| if number == 1 { path.into() } else { path.with_file_name(format!("{stem}-{number}{ending}")) };
        traces.into_iter().zip(1..).map(|(trace, number)| (numbered(number), export(trace))).collect()
    }
}
