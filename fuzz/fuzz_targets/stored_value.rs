//! No value in Redis, however damaged, makes the process that reads it panic.

#![no_main]

use std::sync::LazyLock;

use ratelimit_core::Policy;

/// Between them they use every kind of record, at the least and the greatest sizes.
static POLICIES: LazyLock<[Policy; 4]> = LazyLock::new(|| {
    [
        "10/h burst 10; 10/h burst 10 stepped; 10/h; 10/h fixed; 10/h lockout; 3 concurrent",
        "1/ms burst 1000000000000 stepped; 1000000000000/366day burst 1000000000000",
        "1000000000000/ms burst 9; 1/366day burst 90 stepped; 1000000000000/month fixed; 9 calls/h",
        "1000000000000/h; 1000000000000/h fixed; 1000000000000/h lockout 366day",
    ]
    .map(|text| text.parse().unwrap())
});

libfuzzer_sys::fuzz_target!(|value: &[u8]| {
    for (policy, cost) in POLICIES.iter().flat_map(|policy| [0, 1, 9].map(|cost| (policy, cost))) {
        ratelimit_core::__fuzzing::use_stored_value(value, policy, cost, 946_684_800_000_000);
    }
});
