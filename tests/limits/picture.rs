//! The picture in `docs/policies.md`.

use ratelimit_core::Limiter;
use ratelimit_workspace::scenarios::{Stage, ms};

const POLICIES: [&str; 5] =
    ["5/10s", "5/10s burst 10", "5/10s burst 10 stepped", "5/10s fixed", "5/10s lockout 15s"];

/// Each column is half a second.
const COLUMNS: u64 = 80;
const FIRST_CALL: u64 = 14;

fn row(policy: &str) -> String {
    let stage = Stage::new(Limiter::builder(), policy);
    let mark = |column| match column {
        ..FIRST_CALL => ' ',
        _ if stage.at(ms(column * 500)).limiter.check("a").is_ok() => '#',
        _ => '.',
    };
    format!("{policy:24}{}\n", (0..COLUMNS).map(mark).collect::<String>())
}

#[test]
fn the_page_shows_what_each_algorithm_does() {
    let scale: String = (0..COLUMNS / 20).map(|tens| format!("|{:19}", format!("{} s", tens * 10))).collect();
    let picture = format!("```text\n{:24}{}\n{}```\n", "", scale.trim_end(), POLICIES.map(row).concat());
    assert!(include_str!("../../docs/policies.md").contains(&picture), "the page should show\n{picture}");
}
