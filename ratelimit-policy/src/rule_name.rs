use crate::ParseError;
use crate::error::reject;

const MAX_RULE_NAME_BYTES: usize = 1024;

/// Checks that `name` can name a rule, in a key or in a source of policies.
///
/// # Errors
///
/// If it is empty, longer than 1,024 bytes, starts or ends with a colon or a space, or holds a
/// control character.
pub fn check_rule_name(name: &str) -> Result<(), ParseError> {
    if name.is_empty() {
        reject!("the rule name is empty; start the key with one, as in `login:{{user}}`");
    }
    if name.len() > MAX_RULE_NAME_BYTES {
        reject!("the rule name is {} bytes long; the most is {MAX_RULE_NAME_BYTES}", name.len());
    }
    if name.contains(char::is_control) {
        reject!("the rule name {name:?} holds a control character; remove it");
    }
    if name.trim_matches(|c: char| c == ':' || c.is_whitespace()) != name {
        reject!("the rule name {name:?} starts or ends with a colon or a space; remove it");
    }
    Ok(())
}
