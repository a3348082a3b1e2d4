//! Any text gives a syntax tree, or errors that can be shown.
#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| {
    // The stray brace is an error that keeps the type checker from running.
    let model = actproof::Model::parse("fuzz.act", &format!("{text}\n}}"), &Default::default());
    _ = model.map_err(|errors| errors.to_string());
});
