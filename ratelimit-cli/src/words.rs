//! Numbers and times as people read them.

use std::time::Duration;

/// `1,234,567`
pub fn number(value: u64) -> String {
    match value {
        0..1_000 => value.to_string(),
        _ => format!("{},{:03}", number(value / 1_000), value % 1_000),
    }
}

/// `1 rule`, `2 rules`
pub fn counted(count: u64, noun: &str) -> String {
    format!("{} {noun}{}", number(count), if count == 1 { "" } else { "s" })
}

/// `15 minutes`, in the longest unit that divides it.
pub fn span(us: u64) -> String {
    const UNITS: [(u64, &str); 5] = [
        (604_800_000_000, "week"),
        (86_400_000_000, "day"),
        (3_600_000_000, "hour"),
        (60_000_000, "minute"),
        (1_000_000, "second"),
    ];
    let unit = UNITS.into_iter().find(|&(unit_us, _)| us.is_multiple_of(unit_us));
    let (unit_us, name) = unit.unwrap_or((1_000, "millisecond"));
    counted(us / unit_us, name)
}

/// [`span`] as it follows "per" or "any": `minute`, `15 minutes`.
pub fn period(us: u64) -> String {
    let span = span(us);
    span.strip_prefix("1 ").unwrap_or(&span).to_owned()
}

/// `14min 59s`, rounded up to a second.
pub fn wait(time: Duration) -> String {
    let seconds = time.as_secs() + u64::from(time.subsec_nanos() > 0);
    let parts = [
        (seconds / 86_400, "d"),
        (seconds / 3_600 % 24, "h"),
        (seconds / 60 % 60, "min"),
        (seconds % 60, "s"),
    ];
    let parts: Vec<_> =
        parts.iter().filter(|(count, _)| *count > 0).map(|(count, unit)| format!("{count}{unit}")).collect();
    if parts.is_empty() { "0s".to_owned() } else { parts.join(" ") }
}
