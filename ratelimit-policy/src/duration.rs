use std::fmt;
use std::time::Duration;

use crate::error::reject;
use crate::words::{Words, normalize};
use crate::{MAX_SPAN_US, ParseError};

pub(crate) const MILLISECOND_US: u64 = 1_000;
pub(crate) const SECOND_US: u64 = 1_000 * MILLISECOND_US;
pub(crate) const DAY_US: u64 = 86_400 * SECOND_US;

/// Each unit's length and spellings, longest unit and preferred spelling first.
const UNITS: [(u64, &[&str]); 6] = [
    (7 * DAY_US, &["week", "weeks", "wk", "w"]),
    (DAY_US, &["day", "days", "d"]),
    (3_600 * SECOND_US, &["h", "hr", "hrs", "hour", "hours"]),
    (60 * SECOND_US, &["min", "mins", "minute", "minutes"]),
    (SECOND_US, &["s", "sec", "secs", "second", "seconds"]),
    (MILLISECOND_US, &["ms", "msec", "millis", "millisecond", "milliseconds"]),
];

/// Parses a length of time such as `2s`, `500ms` or `15 minutes`.
///
/// # Errors
///
/// If the text is not a whole number and a unit, or is longer than 100 years.
pub fn parse_duration(text: &str) -> Result<Duration, ParseError> {
    let text = normalize(text)?;
    let mut words = Words::new(&text);
    let us = read_span(&mut words)?;
    if !words.peek().is_empty() {
        reject!("unexpected {}; write one number and one unit, such as `90s`", words.found());
    }
    if us > MAX_SPAN_US {
        reject!("a duration is at most 100 years");
    }
    Ok(Duration::from_micros(us))
}

/// Reads a number and a unit, as microseconds.
pub(crate) fn read_span(words: &mut Words<'_>) -> Result<u64, ParseError> {
    let number = words.number("a length of time, such as `2s`")?;
    Ok(number.saturating_mul(read_unit(words)?))
}

/// Reads a unit, as microseconds.
pub(crate) fn read_unit(words: &mut Words<'_>) -> Result<u64, ParseError> {
    if let Some((us, _)) = UNITS.iter().find(|(_, names)| words.eat(names)) {
        return Ok(*us);
    }
    match words.peek() {
        "m" => reject!("`m` could mean minutes, milliseconds or months; write `min`, `ms` or `month`"),
        "month" | "months" => reject!("months differ in length; write a number of days, such as `30day`"),
        "year" | "years" | "y" => reject!("years differ in length; write `365day`"),
        _ => reject!(
            "expected a unit of time (`ms`, `s`, `min`, `h`, `day` or `week`), found {}",
            words.found()
        ),
    }
}

/// Displays microseconds in the longest unit that divides them, such as `15min`.
///
/// The alternate form, `{:#}`, leaves out a number of 1, as a period does.
#[derive(Clone, Copy, Debug)]
pub struct Span(pub u64);

impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match UNITS.iter().find(|(us, _)| self.0.is_multiple_of(*us)) {
            _ if self.0 == 0 => f.write_str("0s"),
            Some((us, names)) if self.0 == *us && f.alternate() => f.write_str(names[0]),
            Some((us, names)) => write!(f, "{}{}", self.0 / us, names[0]),
            None => write!(f, "{}us", self.0),
        }
    }
}
