//! Prints reports as they come, then their summary, and saves the files that were asked for.

use super::args::{Format, Output};
use super::files::{cannot_write, replaces, require_writable, save, shown};
use actproof::{PropertyReport, Recording, Report, Trace, Verdict, printable};
use itertools::Itertools;
use std::io::{self, BufWriter, ErrorKind, Write};
use std::path::{Path, PathBuf};

pub const BAD_INPUT: u8 = 2;

pub fn complain(text: &str) {
    _ = anstream::stderr().write_all(text.as_bytes());
}

/// Prints the text, and returns `code` unless that fails. A reader that has gone away is no failure.
pub fn print(text: &str, code: u8) -> u8 {
    print_with(code, |out| out.write_all(text.as_bytes()))
}

fn print_with(code: u8, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> u8 {
    let mut out = BufWriter::new(anstream::stdout());
    match write(&mut out).and_then(|()| out.flush()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            complain(&format!("error: cannot write the output: {error}\n"));
            BAD_INPUT
        }
        _ => code,
    }
}

/// One run on one line.
fn row(title: &str, code: u8) -> String {
    format!("{:8} {title}\n", ["ok", "FAILED", "ERROR", "unknown"][usize::from(code)])
}

pub struct Printer<'a> {
    output: &'a Output,
    /// The files that have been read.
    inputs: Vec<PathBuf>,
    /// Each run's title and exit code.
    results: Vec<(String, u8)>,
    /// Kept only if some file is to be saved.
    reports: Vec<Report>,
    /// For JUnit: each run by its title, with its report or its error.
    suites: Vec<(String, Result<Report, String>)>,
}

impl<'a> Printer<'a> {
    /// Refuses, before any work, to write where it cannot or over an input.
    pub fn new<'p>(output: &'a Output, inputs: impl IntoIterator<Item = &'p Path>) -> Result<Self, String> {
        let mut printer =
            Printer { output, inputs: Vec::new(), results: Vec::new(), reports: Vec::new(), suites: Vec::new() };
        printer.protect(inputs)?;
        output.traces.iter().chain(&output.report).try_for_each(|path| require_writable(path))?;
        if let Some(page) = output.report.as_ref().filter(|page| output.traces.iter().any(|path| replaces(page, path)))
        {
            return Err(cannot_write(page, "--trace and --report name the same file; give each its own"));
        }
        Ok(printer)
    }

    /// Learns of more inputs, and refuses to go on if one is an output too.
    pub fn protect<'p>(&mut self, inputs: impl IntoIterator<Item = &'p Path>) -> Result<(), String> {
        self.inputs.extend(inputs.into_iter().map(PathBuf::from));
        self.output.traces.iter().chain(&self.output.report).try_for_each(|path| self.spare_inputs(path))
    }

    fn spare_inputs(&self, path: &Path) -> Result<(), String> {
        if actproof::is_model(path) || self.inputs.iter().any(|input| replaces(path, input)) {
            return Err(cannot_write(path, "that is an input, or named like a model; choose another name"));
        }
        Ok(())
    }

    pub fn refuse(&mut self, path: &Path, error: &str) {
        complain(error);
        self.suites.push((shown(path), Err(anstream::adapter::strip_str(error).to_string())));
        if self.output.quiet && self.output.format == Format::Text {
            print(&row(&shown(path), BAD_INPUT), BAD_INPUT);
        }
        self.results.push((shown(path), BAD_INPUT));
    }

    pub fn add(&mut self, title: &str, report: Report) {
        let code = report.exit_code(false);
        let code = match self.output.format {
            Format::Text if self.output.quiet => {
                let details = (code != 0).then(|| format!("\n{}\n", report.clone().with_surprises_only().styled()));
                print(&(row(&printable(title), code) + &details.unwrap_or_default()), code)
            }
            Format::Junit => {
                self.suites.push((title.into(), Ok(report.clone().with_surprises_only())));
                code
            }
            Format::Text => {
                print(&format!("{}{}", if self.results.is_empty() { "" } else { "\n" }, report.styled()), code)
            }
            Format::Json => print_with(code, |out| {
                serde_json::to_writer(&mut *out, &report)?;
                writeln!(out)
            }),
        };
        self.results.push((printable(title), code));
        self.inputs.extend(report.files().map(PathBuf::from));
        self.reports.extend((self.output.report.is_some() || !self.output.traces.is_empty()).then_some(report));
    }

    pub fn finish(self) -> u8 {
        let codes = || self.results.iter().map(|result| result.1);
        let mut worst = codes().max_by_key(|code| [0, 3, 1, BAD_INPUT].iter().position(|own| own == code)).unwrap_or(0);
        if self.results.len() > 1 && self.output.format == Format::Text {
            let passed = codes().filter(|code| *code == 0).count();
            let rows = self
                .results
                .iter()
                .filter(|_| !self.output.quiet)
                .map(|(title, code)| format!("  {}", row(title, *code)))
                .join("");
            worst = print(&format!("\n{passed} of {} runs are ok\n{rows}", self.results.len()), worst);
        } else if self.output.format == Format::Junit {
            worst = print_with(worst, |out| actproof::junit(&self.suites, out));
        }
        if self.reports.is_empty() || self.save_all() { worst } else { BAD_INPUT }
    }

    /// Says whether every file was written. One that fails does not stop the others.
    fn save_all(&self) -> bool {
        let traces = self.output.traces.iter().unique().flat_map(|path| self.exports(path));
        let page = self.output.report.iter().map(|path| (path.clone(), actproof::html(&self.reports)));
        let mut written: Vec<PathBuf> = Vec::new();
        let mut has_failed = false;
        for (path, text) in traces.chain(page) {
            let saved = match written.iter().any(|earlier| replaces(&path, earlier)) {
                true => Err(cannot_write(&path, "another output has just gone there; choose another name")),
                false => self.spare_inputs(&path).and_then(|()| save(&path, &text)),
            };
            has_failed |= saved.is_err();
            complain(&saved.err().unwrap_or(format!("wrote {}\n", shown(&path))));
            written.push(path);
        }
        !has_failed
    }

    /// The files for one `--trace`. With no trace there is none, so the one that showed the bug outlives its fix.
    fn exports(&self, path: &Path) -> Vec<(PathBuf, String)> {
        let rows = self.reports.iter().flat_map(|report| &report.properties);
        let rows = rows.filter(|row| row.verdict != Verdict::NotInductive && row.trace.is_some());
        let rows = rows.sorted_by_key(|row| row.verdict != Verdict::Violated).collect_vec();
        if rows.is_empty() {
            complain(&format!("there is no trace, so {} is not written\n", shown(path)));
            return Vec::new();
        }
        let mermaid: fn(&PropertyReport) -> Option<String> = |row| row.trace.as_ref().map(Trace::mermaid);
        let formats = [(".mmd", mermaid), (".mermaid", mermaid), (".itf.json", PropertyReport::itf)];
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let Some((stem, ending, export)) =
            formats.into_iter().find_map(|(ending, export)| Some((name.strip_suffix(ending)?, ending, export)))
        else {
            return vec![(path.into(), Recording::text_of(&self.reports))];
        };
        // These formats hold one trace each.
        let numbered =
            |number| if number == 1 { path.into() } else { path.with_file_name(format!("{stem}-{number}{ending}")) };
        rows.into_iter().filter_map(export).zip(1..).map(|(text, number)| (numbered(number), text)).collect()
    }
}
