use serde_json::{Value, json};

use crate::{Ran, run};

/// A line of the combined format, `second` seconds after midnight.
fn line(client: &str, second: u32) -> String {
    let (hour, minute, second) = (second / 3_600, second / 60 % 60, second % 60);
    format!(
        "{client} - - [10/Oct/2026:{hour:02}:{minute:02}:{second:02} +0000] \"GET / HTTP/1.1\" 200 5 \"-\" \"curl\"\n"
    )
}

fn replay(log: impl AsRef<[u8]>, options: &[&str]) -> Ran {
    run(&[("access.log", log.as_ref())], &[&["replay", "access.log"], options].concat())
}

fn under(policy: &str, log: impl AsRef<[u8]>) -> Value {
    replay(log, &["--json", "--limit", policy]).json()
}

/// One client calls every second for three minutes, another ten times at once, a third once.
fn traffic() -> Vec<String> {
    let mut lines: Vec<_> = (0..180).map(|second| line("192.0.2.1", second)).collect();
    lines.splice(90..90, vec![line("192.0.2.2", 90); 10]);
    lines.push(line("192.0.2.3", 179));
    lines
}

#[test]
fn each_policy_refuses_what_its_algorithm_would() {
    let options = ["--json", "--limit", "30/min", "--limit", "60/min burst 4", "--limit", "unlimited"];
    let report = replay(traffic().concat(), &options).json();
    assert_eq!((&report["calls"], &report["clients"]), (&json!(191), &json!(3)));
    assert_eq!(
        (&report["first"], &report["last"]),
        (&json!("2026-10-10T00:00:00Z"), &json!("2026-10-10T00:02:59Z"))
    );
    let policies = &report["policies"];
    assert_eq!(policies[0]["top"], json!([{ "client": "192.0.2.1", "calls": 180, "refused": 90 }]));
    assert_eq!(policies[1]["top"], json!([{ "client": "192.0.2.2", "calls": 10, "refused": 6 }]));
    assert_eq!((&policies[2]["refused"], &policies[2]["clients_refused"]), (&json!(0), &json!(0)));
    assert_eq!(report["timeline"]["step_seconds"], 5);
    assert_eq!(policies[0]["refused_per_step"], json!([[0; 6], [5; 6]].concat().repeat(3)));
}

#[test]
fn the_text_has_a_summary_a_chart_and_the_clients() {
    let ran = replay(traffic().concat(), &["--limit", "30/min"]);
    let bars = format!("│{}", format!("{}{}", " ".repeat(12), "█".repeat(12)).repeat(3));
    assert_eq!(ran.stdout.lines().filter(|line| *line == bars).count(), 4, "{}", ran.stdout);
    for row in
        ["30/min 90 47.1% 1 33.3%", "`30/min`: refusals per 5 seconds, peak 5", "192.0.2.1 180 90 50.0%"]
    {
        assert!(ran.rows().iter().any(|found| found == row), "{row} is not in {}", ran.stdout);
    }
    assert_eq!(ran.stderr, "");
}

#[test]
fn order_splitting_and_line_ends_make_no_difference() {
    let (lines, expected) = (traffic(), under("30/min", traffic().concat()));
    assert_eq!(under("30/min", lines.iter().rev().cloned().collect::<String>()), expected);
    assert_eq!(
        under("30/min", format!("\u{feff}{}", lines.concat().replace('\n', "\r\n\r\n").trim_end())),
        expected
    );
    assert_eq!(under("30/min", lines.concat().replace('\n', "\r")), expected);
    let (older, newer) = (lines[..100].concat(), lines[100..].concat());
    let files = [("new", newer.as_bytes()), ("old", older.as_bytes())];
    assert_eq!(run(&files, &["replay", "-", "old", "--json", "--limit", "30/min"]).json(), expected);
}

#[test]
fn one_client_is_known_in_every_form_of_line() {
    let log = [
        r#"192.0.2.1 - frank [10/Oct/2026:00:00:00 +0000] "GET / HTTP/1.0" 200 2326"#,
        r#"::ffff:192.0.2.1 - - [10/Oct/2026:02:00:00 +0200] "-" 400 0 "-" "-""#,
        r#"10.0.0.1:80 192.0.2.1 - "" [09/Oct/2026:17:00:00 -0700] "GET /[x] " 200 1"#,
        r#"web-1  | 192.0.2.1 - - [2026-10-10T00:00:00+00:00] "GET /" 200 1"#,
        r#"192.0.2.1:50000 - - [10/Oct/2026:00:00:00.000 +0000] "GET /" 200 1"#,
        r#"192.0.2.1 - a [01/Jan/2099:00:00:00 +0000] \"b [10/Oct/2026:00:00:00 +0000] "GET /" 401 1"#,
        &format!(r#"192.0.2.1 - - [10/Oct/2026:00:00:00 +0000] "GET /{}" 414 1"#, "x".repeat(200_000)),
    ];
    let report = under("1/s", log.join("\n"));
    assert_eq!(report["policies"][0]["top"], json!([{ "client": "192.0.2.1", "calls": 7, "refused": 6 }]));
    assert_eq!(report["unreadable"], 0);
}

#[test]
fn ipv6_clients_are_grouped_as_the_attribute_groups_them() {
    let log =
        ["2001:db8:0:1::1", "2001:db8:0:1::2", "2001:db8:0:2::1"].map(|client| line(client, 0)).concat();
    let top = json!([{ "client": "2001:db8:0:1::/64", "calls": 2, "refused": 1 }]);
    assert_eq!(under("1/s", log)["policies"][0]["top"], top);
}

#[test]
fn unreadable_lines_are_counted_and_the_first_is_named() {
    let bad =
        [line("192.0.2.1", 0).replace("10/Oct", "31/Feb"), line("-", 0), "192.0.2.1 - - [10/Oct".to_owned()];
    let report = under(
        "1/s",
        [line("192.0.2.1", 0).replace('\n', "\r\n").as_bytes(), bad.concat().as_bytes(), b"\n\xff\0\n"]
            .concat(),
    );
    assert_eq!((&report["calls"], &report["unreadable"]), (&json!(1), &json!(4)));
    let warning = "Left out 4 lines that cannot be read; the first is access.log:2: its time is not valid.";
    assert_eq!(report["warnings"], json!([warning]));
}

#[test]
fn text_from_the_log_is_never_interpreted_by_the_terminal() {
    let log = line("evil\u{1b}[2J\u{9b}\u{202e}\u{7}", 0).repeat(2) + "\u{1b}]0;title\u{7}\n";
    for options in [&["--limit", "1/s"][..], &["--limit", "1/s", "--json"]] {
        let output = replay(&log, options).stdout;
        assert!(output.contains(r"x1b[2J"), "{output}");
        assert!(!output.contains(['\u{1b}', '\u{9b}', '\u{202e}', '\u{7}']), "{output}");
    }
}

#[test]
fn a_wild_date_loses_no_other_call_and_only_a_very_late_line_is_left_out() {
    let short = |second: u32| format!("h - - [10/Oct/2026:00:00:{second:02} +0000] \"\n");
    let log = [short(0).replace("2026", "9000"), short(1), short(2).repeat(1_010_000), short(0), short(3)];
    let report = under("unlimited", log.concat());
    assert_eq!((&report["calls"], &report["too_late"]), (&json!(1_010_003), &json!(1)));
}

#[test]
fn a_policy_finer_than_the_logs_clock_is_warned_about() {
    let warnings = |policy| under(policy, line("192.0.2.1", 0))["warnings"].as_array().unwrap().len();
    assert_eq!(
        ["10/s burst 5", "1/100ms", "10/s", "10/s burst 10", "9/month fixed"].map(warnings),
        [1, 1, 0, 0, 0]
    );
}

#[test]
fn what_cannot_be_replayed_is_an_error_that_names_the_cause() {
    let cases = [
        (replay("", &["--limit", "1/s"]), 1, "the log is empty"),
        (replay(b"\x1f\x8b\x08\0", &["--limit", "1/s"]), 1, "no line can be read; access.log:1: "),
        (replay("", &["--limit", "1/m"]), 2, "`m` could mean"),
        (replay("", &["--limit", "2 concurrent"]), 2, "how long calls last"),
        (replay("", &["absent.log", "--limit", "1/s"]), 3, "absent.log: cannot read the log"),
    ];
    for (ran, code, cause) in cases {
        assert!(ran.code == code && ran.stderr.contains(cause), "{}: {}", ran.code, ran.stderr);
    }
}
