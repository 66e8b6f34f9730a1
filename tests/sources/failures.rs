//! Sources that fail, and how their threads end.

use std::sync::Arc;

use ratelimit_core::{ErrorKind, Limiter};
use ratelimit_workspace::{Logs, eventually};

use crate::{Editable, passing};

#[test]
fn a_failed_load_keeps_the_last_good_set_and_is_logged_once() {
    let logs = Logs::everywhere();
    let source = Editable::new("flaky", &[("api", "3/h")]);
    let (limiter, _) = source.limiter();
    assert_eq!(passing(&limiter, "api:a", 1), 1);
    source.answer(|| Err("the database is down".into()));
    source.settle();
    assert_eq!(passing(&limiter, "api:a", 9), 2);
    let status = limiter.sources().remove(0);
    assert_eq!(status.error().unwrap().to_string(), "flaky: the database is down");
    assert_eq!((status.name(), status.failures()), ("flaky", 1));
    assert_eq!(logs.containing("flaky: the database is down").len(), 1);

    source.edit(&[("api", "3/h")]);
    assert_eq!(limiter.sources()[0].error(), None);
    assert_eq!(logs.containing("loads again; no policy has changed source=flaky").len(), 1);
}

#[test]
fn a_source_that_panics_is_still_followed() {
    let source = Editable::new("panicky", &[("api", "1/h")]);
    let (limiter, _) = source.limiter();
    source.answer(|| panic!("a bug in the source"));
    assert_eq!(limiter.sources()[0].error().unwrap().to_string(), "panicky: the source panicked");
    source.edit(&[("api", "2/h")]);
    assert_eq!(passing(&limiter, "api:a", 9), 2);
}

#[test]
fn a_failed_first_load_fails_the_build_on_one_line_and_stops_every_source() {
    let (good, bad) = (Editable::new("good", &[]), Editable::new("bad", &[]));
    bad.state().0 = Box::new(|| Err("no\nway\u{1b}[2J".into()));
    let error = Limiter::builder().source(good.clone()).source(bad.clone()).build().unwrap_err();
    assert_eq!((error.kind(), &*error.to_string()), (ErrorKind::Source, r"bad: no\nway\u{1b}[2J"));
    eventually(|| Arc::strong_count(&good.state) == 1 && Arc::strong_count(&bad.state) == 1);
}

#[test]
fn a_source_is_followed_until_the_last_clone_is_dropped() {
    let source = Editable::new("dropped", &[("api", "1/h")]);
    let clone = source.limiter().0.clone();
    source.edit(&[("api", "2/h")]);
    assert_eq!(passing(&clone, "api:a", 9), 2);
    drop(clone);
    eventually(|| Arc::strong_count(&source.state) == 1);
}
