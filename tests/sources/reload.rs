//! What was used stays used.

use std::time::Duration;

use ratelimit_core::Key;
use ratelimit_workspace::eventually;

use crate::{Editable, passing};

#[test]
fn a_reload_hands_out_no_new_burst() {
    for policy in ["5/min", "5/min burst 5", "5/min burst 5 stepped", "5/min fixed", "5/min lockout 1h"] {
        let source = Editable::new("same", &[("api", policy)]);
        let (limiter, _) = source.limiter();
        assert_eq!(passing(&limiter, "api:a", 9), 5, "{policy}");
        source.edit(&[("api", policy), ("other", "1/s")]);
        assert_eq!(passing(&limiter, "api:a", 9), 0, "{policy}");
        source.edit(&[("api", "unlimited")]);
        source.edit(&[("api", policy)]);
        assert_eq!(passing(&limiter, "api:a", 9), 0, "{policy}");
    }
}

#[test]
fn a_lowered_limit_reaches_existing_keys() {
    let source = Editable::new("lowered", &[("api", "100/min")]);
    let (limiter, _) = source.limiter();
    assert_eq!(passing(&limiter, "api:a", 1), 1);
    source.edit(&[("api", "10/min")]);
    assert_eq!(passing(&limiter, "api:a", 50), 9);
}

#[test]
fn a_raised_limit_helps_since_refusals_never_counted() {
    let source = Editable::new("raised", &[("api", "10/h")]);
    let (limiter, _) = source.limiter();
    assert_eq!(passing(&limiter, "api:a", 50), 10);
    source.edit(&[("api", "20/h")]);
    assert_eq!(passing(&limiter, "api:a", 50), 10);
}

#[test]
fn a_raised_limit_wakes_a_waiter() {
    let source = Editable::new("waiter", &[("api", "1/h")]);
    let (limiter, _) = source.limiter();
    limiter.check("api:a").unwrap();
    let clone = limiter.clone();
    let waiter = std::thread::spawn(move || {
        clone.check(Key::from("api:a").wait(Duration::from_secs(7_200))).map(|permit| permit.limit())
    });
    std::thread::sleep(Duration::from_millis(100));
    assert!(!waiter.is_finished());
    source.edit(&[("api", "2/h")]);
    eventually(|| waiter.is_finished());
    assert_eq!(waiter.join().unwrap().unwrap(), 2);
}

#[test]
fn a_slot_taken_before_an_edit_is_freed_after_it() {
    let source = Editable::new("slots", &[("export", "2 concurrent")]);
    let (limiter, _) = source.limiter();
    let held = limiter.check("export:a").unwrap();
    source.edit(&[("export", "1 concurrent")]);
    assert!(limiter.check("export:a").is_err());
    drop(held);
    assert!(limiter.check("export:a").is_ok());
}

#[test]
fn only_a_load_that_changes_something_counts_as_a_reload() {
    let source = Editable::new("counted", &[("api", "1/s")]);
    let (limiter, _) = source.limiter();
    let first = limiter.sources().remove(0);
    source.settle();
    assert_eq!((limiter.sources()[0].reloads(), limiter.sources()[0].changed_at()), (0, first.changed_at()));
    source.edit(&[("api", "2/s")]);
    assert_eq!(limiter.sources()[0].reloads(), 1);
    assert!(limiter.sources()[0].changed_at() > first.changed_at());
}
