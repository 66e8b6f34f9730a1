//! A policy file loads, or is rejected in one line of plain text that names it.

#![no_main]

use ratelimit_core::RuleSet;

libfuzzer_sys::fuzz_target!(|text: &[u8]| {
    match RuleSet::from_toml("limits.toml", text) {
        Ok(rules) => rules.iter().for_each(|(name, _)| ratelimit_policy::check_rule_name(name).unwrap()),
        Err(error) => {
            let message = error.to_string();
            assert!(
                message.starts_with("limits.toml:") && !message.contains(char::is_control),
                "{message:?}"
            );
        }
    }
});
