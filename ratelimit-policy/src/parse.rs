//! The grammar of one limit.

use crate::duration::{read_span, read_unit};
use crate::error::reject;
use crate::words::Words;
use crate::{Algorithm, Limit, ParseError};

/// Parses lower-case text that holds no `;`.
pub(crate) fn limit(text: &str) -> Result<Limit, ParseError> {
    let mut words = Words::new(text);
    if let word @ ("unlimited" | "blocked") = words.peek() {
        reject!("`{word}` is a whole policy; remove the rest");
    }
    let count = words.number("a count, as in `10/s`, or `unlimited` or `blocked`")?;
    let limit = if words.peek() == "," {
        triple(count, &mut words)?
    } else {
        let counts_calls = words.eat(&["calls", "call"]);
        if words.eat(&["concurrent"]) {
            words.eat(&["calls", "call"]);
            Limit { counts_calls: true, ..Limit::new(Algorithm::Concurrent, count, 0) }
        } else {
            Limit { counts_calls, ..rate(count, &mut words)? }
        }
    };
    if !words.peek().is_empty() {
        reject!("unexpected {}; separate limits with `;`, as in `10/s; 1000/h`", words.found());
    }
    limit.check_counts()?;
    Ok(limit)
}

/// `120,60,240`, after its first number.
fn triple(fillrate: u64, words: &mut Words<'_>) -> Result<Limit, ParseError> {
    const COMMAS: &str = "commas separate `fillrate,seconds,capacity`, as in `120,60,240`; group digits with `_`, as in `1_000/h`";
    let mut next = || {
        if !words.eat(&[","]) || (words.peek().len() > 1 && words.peek().starts_with('0')) {
            reject!("{COMMAS}");
        }
        words.number("a number of `fillrate,seconds,capacity`")
    };
    let (seconds, capacity) = (next()?, next()?);
    if matches!(words.peek(), "/" | "per" | ",") {
        reject!("{COMMAS}");
    }
    Limit::token_bucket(fillrate, seconds, capacity)
}

/// `/min burst 240`, after the count.
fn rate(count: u64, words: &mut Words<'_>) -> Result<Limit, ParseError> {
    if !words.eat(&["/", "per"]) {
        reject!("expected `/` and a period, as in `{count}/min`, found {}", words.found());
    }
    let periods = if words.at_number() { words.number("a period")? } else { 1 };
    if words.eat(&["month", "months"]) {
        if periods != 1 || !words.eat(&["fixed"]) {
            reject!(
                "months differ in length; write `{count}/month fixed` for the calendar month, or a number of days"
            );
        }
        return Ok(Limit::new(Algorithm::FixedWindow, count, 0));
    }
    let period_us = periods.saturating_mul(read_unit(words)?);
    let limit = algorithm(Limit::new(Algorithm::SlidingWindow, count, period_us), words)?;
    if let word @ ("burst" | "leaky" | "stepped" | "fixed" | "lockout") = words.peek() {
        reject!(
            "`{word}` does not go with `{limit}`; give each algorithm a limit of its own, separated by `;`"
        );
    }
    limit.check_counts()?;
    limit.check_times()?;
    Ok(limit)
}

/// Applies the words after the period to `window`, which is what their absence means.
fn algorithm(window: Limit, words: &mut Words<'_>) -> Result<Limit, ParseError> {
    let mut limit = window;
    let stepped_first = words.eat(&["stepped"]);
    if words.eat(&["burst"]) {
        limit.capacity = words.number("the bucket's size after `burst`")?;
        let stepped = stepped_first || words.eat(&["stepped"]);
        limit.algorithm = if stepped { Algorithm::SteppedBucket } else { Algorithm::TokenBucket };
    } else if stepped_first {
        reject!("`stepped` needs the bucket's size, as in `{window} burst {} stepped`", window.count);
    } else if words.eat(&["leaky"]) {
        limit.capacity = words.number("the funnel's size after `leaky`")?;
        limit.algorithm = Algorithm::TokenBucket;
        limit.leaky = true;
    } else if words.eat(&["fixed"]) {
        limit.algorithm = Algorithm::FixedWindow;
    } else if words.eat(&["lockout"]) {
        limit.lock_us = if words.at_number() { read_span(words)? } else { window.period_us };
        limit.algorithm = Algorithm::Lockout;
        if limit.lock_us == 0 {
            reject!("a lockout is at least 1 ms");
        }
    } else if words.peek().starts_with(char::is_alphabetic) {
        reject!(
            "unknown word {}; after the period comes `burst N`, `burst N stepped`, `leaky N`, `fixed` or `lockout TIME`",
            words.found()
        );
    }
    Ok(limit)
}
