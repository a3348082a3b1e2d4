//! The trace file, and the log that an implementation writes.

use super::claim::Claim;
use super::log::{Line, LogOrder};
use crate::load::{Diagnostics, Loaded, Loader, Settings};
use crate::outcome::{Report, RowKind, Trace, Verdict};
use crate::source::{self, Diagnostic, Sources};
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use std::path::Path;
use std::sync::Arc;

const FORMAT: &str = "actproof-trace";
const VERSION: u32 = 1;
const MAX_BYTES: u64 = 1 << 30;

#[derive(Serialize, Deserialize)]
struct File<T> {
    format: String,
    version: u32,
    traces: Vec<Entry<T>>,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Entry<T> {
    model: String,
    /// These three hold only what differed from the model's file.
    #[serde(default)]
    params: IndexMap<String, String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    network: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    bounds: Vec<String>,
    pub name: String,
    pub kind: RowKind,
    pub verdict: Verdict,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    description: Option<String>,
    /// So that a step that is cut out is noticed.
    length: usize,
    pub trace: T,
}

/// The parts of a [`Trace`] that replay reads.
#[derive(Debug, Default, Deserialize)]
pub struct Claims {
    pub initial: IndexMap<String, String>,
    #[serde(default)]
    pub in_flight: Vec<String>,
    pub steps: Vec<Claim>,
    pub loop_start: Option<usize>,
}

/// Saved traces, or a log, to replay against a model.
#[derive(Debug)]
pub struct Recording {
    pub(super) name: String,
    pub(super) contents: Contents,
    pub(super) order: LogOrder,
}

#[derive(Debug)]
pub(super) enum Contents {
    Traces(Vec<Entry<Claims>>),
    Log(Vec<Line>),
}

impl<T> Entry<T> {
    /// The model at `path`, set up as this trace's was, with the caller's settings on top.
    pub fn model(&self, path: &Path, settings: &Settings) -> Result<Loaded, Diagnostics> {
        let loader = Loader::read(path)?;
        let settings = self.settings(settings, |name| loader.declares(name));
        loader.finish(path, &Default::default(), &settings)
    }

    pub fn settings(&self, settings: &Settings, is_param: impl Fn(&str) -> bool) -> Settings {
        let saved =
            self.params.iter().filter(|(name, _)| is_param(name)).map(|(name, value)| (name.clone(), value.clone()));
        Settings {
            params: saved.chain(settings.params.iter().cloned()).collect(),
            network: self
                .network
                .iter()
                .chain(&settings.network)
                .cloned()
                .reduce(|first, later| format!("{first}; {later}")),
            bounds: [&self.bounds[..], &settings.bounds].concat(),
        }
    }
}

impl Recording {
    /// The text of a trace file that holds the reports' traces, failed inductions aside.
    pub fn text_of(reports: &[Report]) -> String {
        let entries = reports.iter().flat_map(|report| {
            report.properties.iter().filter(|property| property.verdict != Verdict::NotInductive).filter_map(
                move |property| {
                    let trace: &Trace = property.trace.as_ref()?;
                    let Settings { params, network, bounds } =
                        trace.origin.as_ref().map_or(&report.model, |origin| &origin.0).settings();
                    Some(Entry {
                        model: report.file.clone(),
                        params: params.into_iter().collect(),
                        network,
                        bounds,
                        name: property.name.clone(),
                        kind: property.row,
                        verdict: property.verdict,
                        description: property.description.clone(),
                        length: trace.steps.len(),
                        trace,
                    })
                },
            )
        });
        let file = File { format: FORMAT.into(), version: VERSION, traces: entries.collect() };
        serde_json::to_string_pretty(&file).expect("a trace has only string keys") + "\n"
    }

    /// Reads a trace file, or a log with one JSON object on each line.
    pub fn load(path: impl AsRef<Path>) -> Result<Recording, Diagnostics> {
        Recording::parse(&path.as_ref().display().to_string(), &source::read_up_to(MAX_BYTES, path.as_ref(), None)?)
    }

    /// Adds the lines of another log, such as that of another node.
    pub fn and(mut self, other: Recording) -> Result<Recording, Diagnostics> {
        match (&mut self.contents, other.contents) {
            (Contents::Log(lines), Contents::Log(more)) if lines.iter().all(|line| *line.file != *other.name) => {
                lines.extend(more);
                Ok(Recording { name: format!("{}, {}", self.name, other.name), ..self })
            }
            _ => Err(Diagnostic::error(None, format!("cannot replay {} together with {}", other.name, self.name))
                .help("give one trace file, or logs, each once")
                .into()),
        }
    }

    /// Says which of a log's lines are in order.
    pub fn in_order(self, order: LogOrder) -> Recording {
        Recording { order, ..self }
    }

    /// Reads one from text. `name` names it in messages.
    pub fn parse(name: &str, text: &str) -> Result<Recording, Diagnostics> {
        let mut sources = Sources::default();
        let file = sources.add(name, text);
        let text = sources.text(file);
        let first = text.lines().map(str::trim).find(|line| !line.is_empty()).unwrap_or_default();
        let contents = if first == "{" || first.contains(FORMAT) {
            traces(text).map(Contents::Traces)
        } else {
            log(name.into(), text).map(Contents::Log)
        };
        contents.map(|contents| Recording { name: name.into(), contents, order: LogOrder::default() }).map_err(
            |Fault { offset, message, help }| {
                let place = offset.map(|offset| sources.point(file, offset));
                let message = if place.is_some() { message } else { format!("{name}: {message}") };
                Diagnostics {
                    list: vec![Diagnostic::error(place, message).help(help)],
                    sources: Arc::new(sources.clone()),
                }
            },
        )
    }
}

struct Fault {
    offset: Option<usize>,
    message: String,
    help: &'static str,
}

impl Fault {
    /// `text` is what was parsed, and it begins at `start`.
    fn of(error: &serde_json::Error, text: &str, start: usize, help: &'static str) -> Fault {
        let line: usize = text.split_inclusive('\n').take(error.line().saturating_sub(1)).map(str::len).sum();
        let said = error.to_string();
        let message = if error.is_eof() {
            "the text is cut off here"
        } else {
            said.rsplit_once(" at line ").map_or(&said[..], |parts| parts.0)
        };
        Fault {
            offset: Some(
                start + (line + error.column().saturating_sub(1)).min(text.trim_end().len().saturating_sub(1)),
            ),
            message: message.into(),
            help,
        }
    }
}

fn traces(text: &str) -> Result<Vec<Entry<Claims>>, Fault> {
    #[derive(Deserialize)]
    struct Header {
        #[serde(default)]
        format: String,
        #[serde(default)]
        version: u32,
    }
    const SAVE: &str = "save the traces again, with --trace";
    let fault = |message: String, help| Err(Fault { offset: None, message, help });
    let header: Header = serde_json::from_str(text).map_err(|error| Fault::of(&error, text, 0, SAVE))?;
    if header.format != FORMAT {
        return fault(
            format!("this is not a trace file: its `format` is not `{FORMAT}`"),
            "write one with --trace OUT.json; a log has each JSON object on one line",
        );
    } else if header.version != VERSION {
        return fault(
            format!("the file has version {}, and this actproof reads version {VERSION}", header.version),
            "use a newer actproof",
        );
    }
    let file: File<Claims> = serde_json::from_str(text).map_err(|error| Fault::of(&error, text, 0, SAVE))?;
    for Entry { name, kind, verdict, length, trace, .. } in &file.traces {
        // Nothing could break such a trace, so it would always seem to be prevented.
        let is_check = crate::eval::Builtin::ALL.iter().any(|check| check.name() == name);
        let can_be_violated = match kind {
            RowKind::Declared(kind) => *kind != crate::model::PropertyKind::Reachable,
            RowKind::Builtin => is_check,
            RowKind::Test | RowKind::Log => false,
        };
        if *verdict == Verdict::Violated && !can_be_violated {
            return fault(format!("no trace can violate a `{}` called `{name}`", kind.name()), SAVE);
        } else if trace.steps.len() != *length {
            return fault(
                format!("the trace of `{name}` has {} steps, but its `length` is {length}", trace.steps.len()),
                "if the change is meant, mend `length` and any `loop_start`",
            );
        } else if trace.loop_start.is_some_and(|start| start >= *length) {
            return fault(format!("the `loop_start` of `{name}` is past its last step"), SAVE);
        } else if let Some(at) = trace.steps.iter().position(|step| !step.is_whole()) {
            return fault(format!("step {} of `{name}` lacks its `actor`, `kind` or `name`", at + 1), SAVE);
        }
    }
    if file.traces.is_empty() {
        return fault("the file holds no trace".into(), "a check that finds nothing saves none");
    }
    Ok(file.traces)
}

fn log(file: Arc<str>, text: &str) -> Result<Vec<Line>, Fault> {
    const FORM: &str = r#"a log has one step on each line, as in {"actor": "Node[0]", "name": "start"}"#;
    let mut steps = Vec::new();
    let mut start = 0;
    for (line, number) in text.split_inclusive('\n').zip(1..) {
        if !line.trim().is_empty() {
            let claim: Claim = serde_json::from_str(line).map_err(|error| Fault::of(&error, line, start, FORM))?;
            claim.fault().map_or(Ok(()), |message| Err(Fault { offset: Some(start), message, help: FORM }))?;
            steps.push(Line { file: file.clone(), number, progress: start as f64 / text.len() as f64, claim });
        }
        start += line.len();
    }
    if steps.is_empty() {
        Err(Fault { offset: None, message: "the file is empty".into(), help: FORM })
    } else {
        Ok(steps)
    }
}
