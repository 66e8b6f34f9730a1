//! Policies in real files.

use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use ratelimit_core::{ErrorKind, Key, Limiter, Mode, OnStoreFailure, PolicyFile, PolicySource, RuleSet};
use ratelimit_workspace::{Logs, eventually};
use tempfile::TempDir;

const SAMPLE: &str = r#"search = "10/s"
xxxxLimitKey = "120,60,240"

[api]
limit = "10 calls/s; 10000/month fixed"
tiers = { pro = "100 calls/s; 5000000/month fixed", internal = "unlimited" }
subjects = { acme = "1000/s" }
mode = "shadow"
on_store_failure = "refuse"
"#;

fn saved(text: impl AsRef<[u8]>) -> (TempDir, PathBuf) {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("limits.toml");
    fs::write(&path, text).unwrap();
    (folder, path)
}

fn following(path: &PathBuf) -> Limiter {
    Limiter::builder().policy_file(path).build().unwrap()
}

#[track_caller]
fn applies_within_a_second(limiter: &Limiter, limit: u64) {
    let took = eventually(|| limiter.peek("api:a").unwrap().limit() == limit);
    assert!(took < Duration::from_secs(1), "the edit took {took:?}");
}

#[test]
fn every_field_is_read() {
    let (_folder, path) = saved(SAMPLE);
    let limiter = following(&path);
    let keys = ["search:a", "xxxxLimitKey", "api:a", "api:acme"];
    assert_eq!(keys.map(|key| limiter.peek(key).unwrap().limit()), [10, 240, 10, 1000]);
    assert_eq!(limiter.peek(Key::from("api:a").tier("pro")).unwrap().limit(), 100);
    let api = limiter.rules().remove(0);
    assert_eq!(api.settings().mode(), Some(Mode::Shadow));
    assert_eq!(api.settings().on_store_failure(), Some(OnStoreFailure::Refuse));
    assert_eq!(api.origin().unwrap().to_string(), path.display().to_string());
}

#[test]
fn files_as_people_save_them_load_the_same() {
    let variants = [
        format!("\u{feff}{SAMPLE}"),
        SAMPLE.replace('\n', "\r\n"),
        SAMPLE.replace('\n', "  # größer\n\t"),
        SAMPLE.replace('"', "'").trim_end().to_owned(),
        SAMPLE.replace("10/s", " 10 Per Second ").replace("120,60,", "120, 60, ").replace("shadow", "Shadow"),
        SAMPLE.replace("subjects = { acme = \"1000/s\" }\n", "") + "[api.subjects]\nacme = \"1_000/sec\"\n",
    ];
    let clean = RuleSet::from_toml("clean", SAMPLE).unwrap();
    for text in variants {
        assert_eq!(PolicyFile::new(saved(&text).1).load().unwrap(), clean, "{text}");
    }
}

#[test]
fn a_bad_file_fails_the_build_with_its_line_and_cause() {
    let cases: &[(&[u8], &str)] = &[
        (
            b"a = '1/s'\r\n\r\nz = '10/m'\r\nb = ''",
            ":3: rule `z`: invalid policy `10/m`: `m` could mean minutes",
        ),
        (b"a = '1/s'\na = '2/s'", ":2: invalid TOML: duplicate key"),
        (b"a = '1/s'\nb = '2/", ":2: invalid TOML"),
        (b"a = 10/s", ":1: invalid TOML: string values must be quoted"),
        (b"a = 10", ":1: rule `a`: expected a policy in quotes"),
        (b"[a]\nlimt = '1/s'", ":2: rule `a`: unknown field `limt`"),
        (b"[a]\nmode = 'dry'", ":2: rule `a`: `mode` must be \"enforce\" or \"shadow\""),
        (b"[a]\ntiers = ['pro']", ":2: rule `a`: `tiers` is a table"),
        (b"[a.tiers]\npro = '0/s'", ":2: rule `a`, tier `pro`: invalid policy `0/s`"),
        (
            b"[a.subjects]\n10.0.0.1 = 'blocked'",
            ":2: rule `a`: each of `subjects` is a name and a policy; put",
        ),
        (b"\n['a:']", ":2: the rule name \"a:\" starts or ends with a colon"),
        (b"a = '1/s'\n# gr\xf6\xdfer", ":2: this is not UTF-8 text"),
        (b"\xff\xfea\0", ":1: this is not UTF-8 text"),
        (b"\xef\xbb\xbf \r\n", ": it is empty"),
    ];
    for (text, expected) in cases {
        let (_folder, path) = saved(text);
        let error = Limiter::builder().policy_file(&path).build().unwrap_err();
        assert!(error.to_string().starts_with(&format!("{}{expected}", path.display())), "{error}");
        assert_eq!(error.kind(), ErrorKind::Invalid);
    }
}

#[test]
fn a_pasted_space_or_quote_is_named() {
    for (text, named) in [("a\u{a0}= '1/s'", "U+00A0"), ("a = \u{201c}1/s\u{201d}", "U+201C")] {
        let error = RuleSet::from_toml("f", format!("b = '1/s'\n{text}")).unwrap_err().to_string();
        assert!(error.starts_with("f:2: ") && error.contains(named), "{error}");
    }
}

#[test]
fn a_file_of_comments_holds_no_rules() {
    assert_eq!(RuleSet::from_toml("f", "# search = 'blocked'\n").unwrap(), RuleSet::new());
}

#[test]
fn a_missing_file_fails_the_build() {
    let error = Limiter::builder().policy_file("no/such.toml").build().unwrap_err();
    assert!(error.to_string().starts_with("no/such.toml: cannot read the file: "), "{error}");
    assert_eq!(error.kind(), ErrorKind::Source);
}

#[test]
fn errors_never_repeat_a_subject() {
    for line in
        ["s3cret = '1/m'", "s3cret = 1", "s3cret", "s3cret.x = '1/s'", "s3cret = '1/s'\ns3cret = '2/s'"]
    {
        let error = RuleSet::from_toml("f", format!("[a.subjects]\n{line}")).unwrap_err();
        assert!(!error.to_string().contains("s3cret"), "{error}");
    }
}

#[test]
fn a_file_at_the_size_limit_loads_and_one_past_it_is_refused_unread() {
    let (_folder, path) = saved(format!("a = '1/s'\n#{}", "x".repeat((8 << 20) - 11)));
    assert_eq!(PolicyFile::new(&path).load().unwrap().iter().len(), 1);
    fs::File::options().write(true).open(&path).unwrap().set_len(1 << 36).unwrap();
    let error = Limiter::builder().policy_file(&path).build().unwrap_err();
    assert!(error.to_string().ends_with("limits.toml: it is over the limit of 8 MiB"), "{error}");
}

#[test]
fn deep_nesting_is_an_error() {
    for text in [format!("a = {}", "[".repeat(100_000)), format!("a{} = 1", ".a".repeat(100_000))] {
        assert!(RuleSet::from_toml("f", text).unwrap_err().to_string().starts_with("f:1: "));
    }
}

#[test]
fn writes_in_place_and_renames_keep_applying() {
    let (folder, path) = saved("api = '1/h'");
    let limiter = following(&path);
    limiter.check("api:a").unwrap();
    for limit in 2..6 {
        let target = if limit % 2 == 0 { folder.path().join("next") } else { path.clone() };
        fs::write(&target, format!("api = '{limit}/h'")).unwrap();
        fs::rename(target, &path).unwrap();
        applies_within_a_second(&limiter, limit);
    }
    assert_eq!(limiter.peek("api:a").unwrap().remaining(), 4);
}

#[cfg(unix)]
#[test]
fn config_map_swaps_keep_applying() {
    use std::os::unix::fs::symlink;
    let folder = TempDir::new().unwrap();
    let at = |name: &str| folder.path().join(name);
    let publish = |limit: u64| {
        fs::create_dir(at(&format!("..{limit}"))).unwrap();
        fs::write(at(&format!("..{limit}/limits.toml")), format!("api = '{limit}/h'")).unwrap();
        symlink(format!("..{limit}"), at("..data_tmp")).unwrap();
        fs::rename(at("..data_tmp"), at("..data")).unwrap();
    };
    publish(1);
    symlink("..data/limits.toml", at("limits.toml")).unwrap();
    let limiter = following(&at("limits.toml"));
    for limit in 2..4 {
        publish(limit);
        fs::remove_dir_all(at(&format!("..{}", limit - 1))).unwrap();
        applies_within_a_second(&limiter, limit);
    }
}

#[test]
fn half_a_file_that_parses_is_not_loaded() {
    let (_folder, path) = saved("a = '1/s'\nb = '1/s'");
    let mut file = PolicyFile::new(&path);
    file.load().unwrap();
    let looks = ["a = '2/s'\n", "a = '2/s'\nb = '2/s'", "a = '2/s'\nb = '2/s'"].map(|text| {
        fs::write(&path, text).unwrap();
        file.has_changed()
    });
    assert_eq!(looks, [false, false, true]);
    fs::write(&path, "a = '3/s'\n").unwrap();
    assert_eq!(file.load().unwrap().iter().len(), 2);
}

#[test]
fn a_bad_empty_or_vanished_file_keeps_the_last_good_set() {
    let logs = Logs::everywhere();
    let (_folder, path) = saved("api = '5/h'");
    let limiter = following(&path);
    let edits = [
        (Some("api = '9/h'\nb = '1/m'"), ":2: rule `b`"),
        (Some(""), ": it is empty"),
        (None, ": cannot read"),
    ];
    for (text, _) in edits {
        limiter.check("api:a").unwrap();
        let failures = limiter.sources()[0].failures();
        text.map_or_else(|| fs::remove_file(&path), |text| fs::write(&path, text)).unwrap();
        eventually(|| limiter.sources()[0].failures() > failures);
        std::thread::sleep(Duration::from_millis(500));
        assert_eq!(limiter.peek("api:a").unwrap().limit(), 5);
    }
    for (_, cause) in edits {
        assert_eq!(logs.containing(&format!("{}{cause}", path.display())).len(), 1, "{cause}");
    }
    fs::write(&path, "api = '6/h'").unwrap();
    applies_within_a_second(&limiter, 6);
    assert_eq!(limiter.peek("api:a").unwrap().remaining(), 3);
    eventually(|| limiter.sources()[0].error().is_none());
}
