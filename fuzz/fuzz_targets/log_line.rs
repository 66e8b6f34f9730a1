//! Any line is read or rejected, and nothing that a client sends changes whose call it is, or when.

#![no_main]

#[path = "../../ratelimit-cli/src/replay/line.rs"]
mod line;

use line::{Client, LineReader};

libfuzzer_sys::fuzz_target!(|text: &[u8]| {
    let mut reader = LineReader::new();
    if let Ok((Client::Name(name), _)) = reader.read(text) {
        assert!((1..=255).contains(&name.len()));
    }

    // Servers escape the quotes in a user's name.
    let user = text.iter().map(|&byte| if byte == b'"' { b'_' } else { byte }).collect::<Vec<_>>();
    let line = [b"192.0.2.7 - ", &*user, b" [01/Jan/2000:01:00:00 +0100] \"", text].concat();
    let read = reader.read(&line);
    assert!(matches!(read, Ok((Client::Address(ip), 946_684_800_000_000)) if ip.to_string() == "192.0.2.7"));
});
