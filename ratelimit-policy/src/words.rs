//! Splits policy text into numbers, words and marks.

use crate::ParseError;
use crate::error::reject;

const MAX_TEXT_BYTES: usize = 1024;

/// A cursor over lower-case text that skips white space.
pub(crate) struct Words<'a> {
    rest: &'a str,
}

/// Folds letter case, refusing text far longer than any policy.
pub(crate) fn normalize(text: &str) -> Result<String, ParseError> {
    if text.len() > MAX_TEXT_BYTES {
        reject!("the text is {} bytes long; the most is {MAX_TEXT_BYTES}", text.len());
    }
    Ok(text.to_ascii_lowercase())
}

impl<'a> Words<'a> {
    pub(crate) fn new(text: &'a str) -> Self {
        Self { rest: text.trim() }
    }

    /// The next number, word or mark; empty at the end.
    pub(crate) fn peek(&self) -> &'a str {
        let Some(first) = self.rest.chars().next() else {
            return "";
        };
        let end = if first.is_ascii_digit() {
            self.rest.find(|c: char| !c.is_ascii_digit() && c != '_' && c != '.')
        } else if first.is_alphabetic() {
            self.rest.find(|c: char| !c.is_alphabetic())
        } else {
            Some(first.len_utf8())
        };
        &self.rest[..end.unwrap_or(self.rest.len())]
    }

    pub(crate) fn take(&mut self) -> &'a str {
        let word = self.peek();
        self.rest = self.rest[word.len()..].trim_start();
        word
    }

    /// Steps over the next word if it is one of `words`.
    pub(crate) fn eat(&mut self, words: &[&str]) -> bool {
        let found = words.contains(&self.peek());
        if found {
            self.take();
        }
        found
    }

    pub(crate) fn at_number(&self) -> bool {
        self.rest.starts_with(|c: char| c.is_ascii_digit())
    }

    /// Reads a whole number. One too large for `u64` saturates, for the range checks to reject.
    pub(crate) fn number(&mut self, expected: &str) -> Result<u64, ParseError> {
        if !self.at_number() {
            reject!("expected {expected}, found {}", self.found());
        }
        let word = self.take();
        if word.contains('.') {
            reject!("`{word}` is not a whole number; use another period or unit, such as `1/2s` or `1500ms`");
        }
        Ok(word.replace('_', "").parse().unwrap_or(u64::MAX))
    }

    /// The next word as an error message names it.
    pub(crate) fn found(&self) -> String {
        match self.peek() {
            "" => "nothing".to_owned(),
            word => format!("`{}`", word.escape_debug()),
        }
    }
}
