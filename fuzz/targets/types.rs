//! Any syntax tree gives a model, or errors that can be shown.
#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| {
    let model = actproof::Model::parse("fuzz.act", text, &Default::default());
    model.map_or_else(|errors| errors, |model| model.warnings()).to_string();
});
