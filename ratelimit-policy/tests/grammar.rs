//! What the policy grammar accepts, and what it says about the rest.

use std::num::NonZeroU32;
use std::time::Duration;

use ratelimit_policy::{Policy, check_rule_name, parse_duration};

fn policy(text: &str) -> Policy {
    text.parse().unwrap_or_else(|error| panic!("{text}: {error}"))
}

#[test]
fn text_as_people_type_it_reads_as_the_tidy_form() {
    for (typed, tidy) in [
        ("100 per minute", "100/min"),
        ("100 / Min", "100/min"),
        (" 10/sec\r\n", "10/s"),
        ("10\u{a0}/\ts;", "10/s"),
        ("1_000/hour", "1000/h"),
        ("5 per 15 minutes", "5/15min"),
        ("120, 60, 240", "120/min burst 240"),
        ("10/s LEAKY 20", "10/s leaky 20"),
        ("120/60s stepped burst 240", "120/min burst 240 stepped"),
        ("5/min lockout", "5/min lockout 1min"),
        ("10/5s lockout 10000day", "10/5s lockout 10000day"),
        ("9/7day fixed", "9/week fixed"),
        ("9/Month Fixed", "9/month fixed"),
        ("500 calls/min;200000/min", "500 calls/min; 200000/min"),
        ("20 concurrent calls", "20 concurrent"),
        ("Unlimited", "unlimited"),
        ("BLOCKED", "blocked"),
        ("1000000000000/ms", "1000000000000/ms"),
        ("1/366day burst 99", "1/366day burst 99"),
    ] {
        assert_eq!(policy(typed).to_string(), tidy);
        assert_eq!(policy(tidy), policy(typed));
    }
}

#[test]
fn equal_rates_are_equal_policies() {
    assert_eq!(policy("120,60,240"), policy("600,300,240"));
    assert_eq!(policy("120,60,240"), policy("2,1,240"));
    assert_eq!(policy("1/s; 9/h"), policy("9/h; 1/s"));
    assert_ne!(policy("120/min"), policy("2/s"));
    assert_ne!(policy("2,1,240"), policy("2,1,241"));
    assert_ne!(policy("unlimited"), policy("blocked"));
}

#[test]
fn a_rejection_names_its_cause() {
    for (text, cause) in [
        ("", "empty"),
        ("0/s", "`blocked` to refuse every call or `unlimited`"),
        ("0 concurrent", "a count of 0"),
        ("1/s burst 0", "a bucket of size 0"),
        ("10", "as in `10/min`"),
        ("10/m", "write `min`, `ms` or `month`"),
        ("10/month", "`10/month fixed`"),
        ("10/2month fixed", "`10/month fixed`"),
        ("10/fortnight", "found `fortnight`"),
        ("1,000/h", "`1_000/h`"),
        ("1,000,000", "`1_000/h`"),
        ("1,234,567/h", "`1_000/h`"),
        ("1.5/s", "not a whole number"),
        ("-1/s", "expected a count"),
        ("1000000000001/s", "at most 1_000_000_000_000"),
        ("99999999999999999999999/s", "at most 1_000_000_000_000"),
        ("1/0s", "from 1 ms to 366 days"),
        ("1/367day", "from 1 ms to 366 days"),
        ("1/s lockout 36526day", "at most 100 years"),
        ("1/day burst 36526", "over 100 years to fill"),
        ("1/s lockout 15", "expected a unit"),
        ("1/s burst", "the bucket's size"),
        ("1/s stepped", "`1/s burst 1 stepped`"),
        ("1/s brust 2", "unknown word `brust`"),
        ("1/s fixed burst 2", "does not go with"),
        ("10/s, 100/h", "separate limits with `;`"),
        ("10/s; unlimited", "a whole policy"),
        ("1/\u{1b}[2J", "`\\u{1b}`"),
        (&"1/s;".repeat(17), "at most 16 limits"),
        (&"1".repeat(1 << 20), "the most is 1024"),
    ] {
        let error = text.parse::<Policy>().unwrap_err().to_string();
        assert!(error.contains(cause), "{text:.40}: {error}");
    }
}

#[test]
fn a_share_rounds_up_and_always_fits_the_cost() {
    let three = NonZeroU32::new(3).unwrap();
    assert_eq!(policy("10/s; 100/min burst 7").share(three, 1), policy("4/s; 34/min burst 3"));
    assert_eq!(policy("10/s; 9 calls/h").share(three, 8), policy("8/s; 3 calls/h"));
}

#[test]
fn durations_need_a_number_and_a_unit() {
    assert_eq!(parse_duration("2s"), Ok(Duration::from_secs(2)));
    assert_eq!(parse_duration(" 500 MS "), Ok(Duration::from_millis(500)));
    for text in ["", "2", "s", "1min 30s", "1.5s", "40000day"] {
        assert!(parse_duration(text).is_err(), "{text}");
    }
}

#[test]
fn rule_names_are_checked() {
    for name in ["login", "api:search", "app::auth::login", "登录"] {
        assert_eq!(check_rule_name(name), Ok(()));
    }
    for name in ["", "login:", ":login", " login", "a\nb", &"a".repeat(1025)] {
        assert!(check_rule_name(name).is_err(), "{name:?}");
    }
}
