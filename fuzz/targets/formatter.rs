//! What is formatted once stays as it is.
#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| {
    if let Ok(once) = actproof::format("fuzz.act", text) {
        assert_eq!(actproof::format("fuzz.act", &once).unwrap(), once);
    }
});
