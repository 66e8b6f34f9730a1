//! Rules written as TOML: a whole file, or the body of one rule's table.

use toml::Spanned;
use toml::de::{DeTable, DeValue};

use crate::report::printable;
use crate::{Error, Mode, OnStoreFailure, Rule, RuleSet};

/// The most text that one source may hold.
pub(super) const MAX_BYTES: usize = 8 << 20;

const MODES: [(&str, Mode); 2] = [("enforce", Mode::Enforce), ("shadow", Mode::Shadow)];
const ACTIONS: [(&str, OnStoreFailure); 3] =
    [("local", OnStoreFailure::Local), ("refuse", OnStoreFailure::Refuse), ("allow", OnStoreFailure::Allow)];

type Value<'a> = Spanned<DeValue<'a>>;

/// Text that holds rules. Its errors give a line but never quote it, since it may hold a subject.
pub(super) struct Text<'a> {
    place: &'a str,
    text: &'a str,
}

impl<'a> Text<'a> {
    /// `place` is what errors call the text.
    pub(super) fn new(place: &'a str, bytes: &'a [u8]) -> Result<Self, Error> {
        check_size(place, bytes.len())?;
        let not_utf8 = |at| fault(place, bytes, at, "this is not UTF-8 text; save it as UTF-8");
        let text = str::from_utf8(bytes).map_err(|error| not_utf8(error.valid_up_to()))?;
        Ok(Self { place, text: text.trim_start_matches('\u{feff}') })
    }

    /// Reads a whole file: one entry for each rule.
    #[cfg(feature = "file")]
    pub(super) fn read_rules(&self) -> Result<RuleSet, Error> {
        if self.text.trim().is_empty() {
            let place = self.place;
            return Err(Error::invalid(format!(
                "{place}: it is empty; write a rule, such as `search = \"10/s\"`"
            )));
        }
        let mut rules = RuleSet::new();
        for (name, value) in entries(&self.parse()?) {
            if let DeValue::Table(fields) = value.get_ref() {
                self.insert(&mut rules, name, Rule::new(), value.span().start)?;
                self.read_fields(&mut rules, name, fields)?;
            } else {
                self.read_field(&mut rules, name, "limit", value)?;
            }
        }
        Ok(rules)
    }

    /// Reads one rule: a bare policy, which never holds `=`, or the body of its table.
    #[cfg(feature = "zookeeper")]
    pub(super) fn read_rule(&self, rules: &mut RuleSet, name: &str) -> Result<(), Error> {
        if self.text.contains('=') {
            self.read_fields(rules, name, &self.parse()?)
        } else {
            let inserted = rules.insert(name, &Rule::new().limit(self.text));
            inserted.map_err(|cause| Error::invalid(format!("{}: {cause}", self.place)))
        }
    }

    fn parse(&self) -> Result<DeTable<'a>, Error> {
        DeTable::parse(self.text).map(Spanned::into_inner).map_err(|error| {
            let at = error.span().map_or(0, |span| span.start);
            let line = self.text.lines().nth(lines_before(self.text.as_bytes(), at)).unwrap_or_default();
            let hint = line.chars().find(|&c| is_lookalike(c)).map_or_else(String::new, |c| {
                format!("; the line holds U+{:04X}, which is not a plain space or quote", u32::from(c))
            });
            self.fault(at, &format!("invalid TOML: {}{hint}", error.message()))
        })
    }

    fn read_fields(&self, rules: &mut RuleSet, name: &str, fields: &DeTable<'_>) -> Result<(), Error> {
        entries(fields).into_iter().try_for_each(|(field, value)| self.read_field(rules, name, field, value))
    }

    fn read_field(
        &self,
        rules: &mut RuleSet,
        name: &str,
        field: &str,
        value: &Value<'_>,
    ) -> Result<(), Error> {
        let rule = match field {
            "limit" => Rule::new().limit(self.policy(name, value)?),
            "mode" => Rule::new().mode(self.choice(name, field, value, &MODES)?),
            "on_store_failure" => Rule::new().on_store_failure(self.choice(name, field, value, &ACTIONS)?),
            "tiers" | "subjects" => return self.read_overrides(rules, name, field, value),
            _ => {
                let cause = format!(
                    "unknown field `{}`; the fields are `limit`, `tiers`, `subjects`, `mode` and `on_store_failure` (other rules go above the first [table], and a name with a dot in quotes)",
                    printable(field)
                );
                return Err(self.fault_in(name, value, &cause));
            }
        };
        self.insert(rules, name, rule, value.span().start)
    }

    fn read_overrides(
        &self,
        rules: &mut RuleSet,
        name: &str,
        field: &str,
        table: &Value<'_>,
    ) -> Result<(), Error> {
        let DeValue::Table(overrides) = table.get_ref() else {
            let cause = format!("`{field}` is a table, as in `{field} = {{ name = \"100/s\" }}`");
            return Err(self.fault_in(name, table, &cause));
        };
        for (whose, value) in entries(overrides) {
            if value.get_ref().is_table() {
                let cause =
                    format!("each of `{field}` is a name and a policy; put a name that has a dot in quotes");
                return Err(self.fault_in(name, value, &cause));
            }
            let set = if field == "tiers" { Rule::tier } else { Rule::subject };
            self.insert(rules, name, set(Rule::new(), whose, self.policy(name, value)?), value.span().start)?;
        }
        Ok(())
    }

    fn policy<'v>(&self, name: &str, value: &'v Value<'_>) -> Result<&'v str, Error> {
        value.get_ref().as_str().ok_or_else(|| {
            let found = value.get_ref().type_str();
            self.fault_in(
                name,
                value,
                &format!("expected a policy in quotes, such as \"10/s; 1000/h\", found {found}"),
            )
        })
    }

    fn choice<T: Copy>(
        &self,
        name: &str,
        field: &str,
        value: &Value<'_>,
        options: &[(&str, T)],
    ) -> Result<T, Error> {
        let written = value.get_ref().as_str().unwrap_or_default().trim();
        let chosen = options.iter().find(|(word, _)| word.eq_ignore_ascii_case(written));
        chosen.map(|&(_, option)| option).ok_or_else(|| {
            let words: Vec<_> = options.iter().map(|(word, _)| format!("\"{word}\"")).collect();
            self.fault_in(name, value, &format!("`{field}` must be {}", words.join(" or ")))
        })
    }

    fn insert(&self, rules: &mut RuleSet, name: &str, rule: Rule, at: usize) -> Result<(), Error> {
        rules.insert(name, &rule).map_err(|cause| self.fault(at, &cause.to_string()))
    }

    fn fault_in(&self, name: &str, value: &Value<'_>, cause: &str) -> Error {
        self.fault(value.span().start, &format!("rule `{}`: {cause}", printable(name)))
    }

    fn fault(&self, at: usize, cause: &str) -> Error {
        fault(self.place, self.text.as_bytes(), at, cause)
    }
}

pub(super) fn check_size(place: &str, bytes: usize) -> Result<(), Error> {
    if bytes > MAX_BYTES {
        return Err(Error::invalid(format!("{place}: it is over the limit of {} MiB", MAX_BYTES >> 20)));
    }
    Ok(())
}

fn fault(place: &str, text: &[u8], at: usize, cause: &str) -> Error {
    Error::invalid(format!("{place}:{}: {cause}", lines_before(text, at) + 1))
}

fn lines_before(text: &[u8], at: usize) -> usize {
    text.iter().take(at).filter(|&&byte| byte == b'\n').count()
}

/// The spaces and quotes that come with text pasted from a web page or a chat, and are hard to see.
fn is_lookalike(c: char) -> bool {
    !c.is_ascii() && (c.is_whitespace() || matches!(c, '\u{200b}' | '\u{feff}' | '\u{2018}'..='\u{201d}'))
}

/// A table's entries as they were written, so that the fault reported is the first.
fn entries<'t, 'a>(table: &'t DeTable<'a>) -> Vec<(&'t str, &'t Value<'a>)> {
    let mut entries: Vec<_> = table.iter().map(|(key, value)| (key.get_ref().as_ref(), value)).collect();
    entries.sort_by_key(|(_, value)| value.span().start);
    entries
}
