//! Reports as JUnit XML, for a CI server.

use crate::outcome::{PropertyReport, Report, Verdict};
use crate::source::printable;
use itertools::Itertools;
use quick_xml::Writer;
use quick_xml::events::{BytesDecl, BytesText, Event};
use std::io::{self, Write};

/// Why a case has not passed.
#[derive(Clone, Copy, PartialEq)]
enum Mark {
    Failure,
    Error,
    Skipped,
}

struct Case {
    name: String,
    mark: Option<Mark>,
    message: String,
    details: String,
}

impl Case {
    fn of(report: &Report, row: &PropertyReport) -> Case {
        let mark = match row.exit_code(report.is_strict) {
            0 => (row.verdict == Verdict::Skipped).then_some(Mark::Skipped),
            1 => Some(Mark::Failure),
            _ => Some(Mark::Error),
        };
        let expected = row.expected.map(|expected| format!(", but {expected} is expected")).unwrap_or_default();
        let reason = row.reason.as_ref().map(|reason| format!(": {reason}")).unwrap_or_default();
        Case {
            name: row.name.clone(),
            mark,
            message: format!("{}{expected}{reason}", row.verdict),
            details: row.trace_text(),
        }
    }

    fn write(&self, suite: &str, xml: &mut Writer<impl Write>) -> io::Result<()> {
        let case =
            xml.create_element("testcase").with_attributes([("name", &*legal(&self.name)), ("classname", suite)]);
        let tag = match self.mark {
            None => return case.write_empty().map(drop),
            Some(Mark::Failure) => "failure",
            Some(Mark::Error) => "error",
            Some(Mark::Skipped) => "skipped",
        };
        case.write_inner_content(|xml| {
            let mark = xml.create_element(tag).with_attribute(("message", &*legal(&self.message)));
            mark.write_text_content(BytesText::new(&self.details.lines().map(legal).join("\n"))).map(drop)
        })?;
        Ok(())
    }
}

/// XML cannot hold control characters, nor these two, even as references.
fn legal(text: &str) -> String {
    printable(text).replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")
}

/// Writes a suite for each run: its title, and its report or the error that it was refused with. Each property is a case,
/// with a `failure` if it earns the exit code 1, and an `error` if it earns 3.
pub fn junit(runs: &[(String, Result<Report, String>)], out: impl Write) -> io::Result<()> {
    let mut xml = Writer::new_with_indent(out, ' ', 2);
    xml.write_event(Event::Decl(BytesDecl::new("1.0", Some("UTF-8"), None)))?;
    let all = xml.create_element("testsuites").with_attribute(("name", "actproof"));
    all.write_inner_content(|xml| runs.iter().try_for_each(|(title, result)| suite(&legal(title), result, xml)))?;
    writeln!(xml.get_mut())
}

fn suite(title: &str, result: &Result<Report, String>, xml: &mut Writer<impl Write>) -> io::Result<()> {
    let cases = match result {
        Ok(report) => report.properties.iter().map(|row| Case::of(report, row)).collect(),
        Err(error) => {
            let message = error.lines().next().unwrap_or_default().into();
            vec![Case { name: "input".into(), mark: Some(Mark::Error), message, details: error.clone() }]
        }
    };
    let count = |mark| cases.iter().filter(|case| case.mark == Some(mark)).count().to_string();
    let attributes = [
        ("name", title.into()),
        ("tests", cases.len().to_string()),
        ("failures", count(Mark::Failure)),
        ("errors", count(Mark::Error)),
        ("skipped", count(Mark::Skipped)),
        ("time", result.as_ref().map_or(0.0, |report| report.seconds).to_string()),
    ];
    let suite =
        xml.create_element("testsuite").with_attributes(attributes.iter().map(|(name, value)| (*name, value.as_str())));
    suite.write_inner_content(|xml| cases.iter().try_for_each(|case| case.write(title, xml))).map(drop)
}
