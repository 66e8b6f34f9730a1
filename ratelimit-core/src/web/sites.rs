//! The keys of a layer, whose rule is named at run time.

use std::collections::BTreeMap;
use std::panic::Location;

use parking_lot::Mutex;

use crate::key::{Head, Role, Site};

/// What the subject of a request that has none of its own starts with.
pub(super) const ANONYMOUS: &str = "anonymous:";

/// Templates, as an attribute has, so that a subject can never choose the rule.
pub(super) struct Sites {
    pub(super) rule: &'static str,
    /// `rule:{subject}`
    pub(super) subject: Site,
    /// `rule:anonymous:{address}`
    pub(super) anonymous: Site,
}

impl Sites {
    /// Keys refer to their sites for ever, so each rule and place has one pair however often it is asked for.
    pub(super) fn of(rule: &str, place: &'static Location<'static>) -> &'static Self {
        static MADE: Mutex<BTreeMap<(String, &Location<'_>), &Sites>> = Mutex::new(BTreeMap::new());
        MADE.lock().entry((rule.to_owned(), place)).or_insert_with(|| {
            let rule = &*rule.to_owned().leak();
            let site =
                |literals| Site::new(Head::Written(rule), literals, Role::Direct, place.file(), place.line());
            Box::leak(Box::new(Self {
                rule,
                subject: site(&[":", ""]),
                anonymous: site(&[":anonymous:", ""]),
            }))
        })
    }
}
