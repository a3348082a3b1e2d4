//! Any trace file or log is replayed, or gets errors that can be shown.
#![no_main]

use actproof::{Options, Recording};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let model = concat!(env!("CARGO_MANIFEST_DIR"), "/../models/two_phase.act");
    let max_time = Some(std::time::Duration::from_secs(1));
    let options = Options { threads: Some(1), max_states: Some(500), max_time, ..Options::default() };
    match Recording::parse("fuzz", text).and_then(|saved| saved.replay(model, &Default::default(), &options, None)) {
        Ok(reports) => reports.iter().for_each(|report| _ = report.to_string()),
        Err(errors) => _ = errors.to_string(),
    }
});
