#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    leaseq_fuzz::backup(bytes);
});
