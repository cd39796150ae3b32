#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    permafrost_harness::targets::run("spelling", input);
});
