//! Whatever a client writes in a forwarding header, the entry that a proxy adds is read first and right.

#![no_main]

#[path = "../../ratelimit-core/src/web/forwarded.rs"]
mod forwarded;

/// Each entry, whether it is in `Forwarded`, and its address.
const ENTRIES: [(&str, bool, &str); 4] = [
    (", 192.0.2.7", false, "192.0.2.7"),
    (",[2001:db8::1]:443", false, "2001:db8::1"),
    (", for=192.0.2.7;proto=https", true, "192.0.2.7"),
    (",host=\"a,b;c\";For=\"[2001:db8::1]:80\"", true, "2001:db8::1"),
];

libfuzzer_sys::fuzz_target!(|from_client: &[u8]| {
    for (entry, is_rfc_7239, address) in ENTRIES {
        let line = [from_client, entry.as_bytes()].concat();
        let entries: Vec<_> = forwarded::from_the_right(&line, is_rfc_7239).collect();
        assert_eq!(entries[0], Some(address.parse().unwrap()));
        assert!(entries.iter().flatten().all(|address| *address == address.to_canonical()));
    }
});
