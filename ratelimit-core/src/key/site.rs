//! The places in the program that write a key: each attribute, and each `key!`.

#![expect(missing_docs, reason = "only generated code uses these")]

use std::collections::HashMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{LazyLock, OnceLock};

use super::fingerprint::{Secret, secret};
use super::value::{Buffer, Value};
use super::{Fingerprint, registry};

/// The literal start of a key: the longest name that its rule may have.
pub enum Head {
    Written(&'static str),
    /// Returns the type name of a closure inside the function that the rule is named after.
    Function(fn() -> &'static str),
}

/// What wrote a key.
pub enum Role {
    Attribute { limit: Option<&'static str>, own_limiter: bool },
    Direct,
}

/// What the macros know of a key at compile time.
pub struct Site {
    head: Head,
    /// The text before each value, and after the last.
    literals: &'static [&'static str],
    pub(crate) role: Role,
    pub(crate) file: &'static str,
    pub(crate) line: u32,
    prepared: OnceLock<Prepared>,
    pub(super) link: registry::Link,
}

/// What is worked out about a site once, at run time.
pub(crate) struct Prepared {
    /// The position in [`Site::all`], or one past its end for a site that came later.
    pub(crate) index: usize,
    pub(crate) head: &'static str,
    head_print: Fingerprint,
    /// Whether the key is its head and then a colon before each value.
    is_colon_separated: bool,
    secret: &'static Secret,
}

impl Site {
    pub const fn new(
        head: Head,
        literals: &'static [&'static str],
        role: Role,
        file: &'static str,
        line: u32,
    ) -> Self {
        Self { head, literals, role, file, line, prepared: OnceLock::new(), link: OnceLock::new() }
    }

    /// Every site in the program, in source order.
    pub(crate) fn all() -> &'static [&'static Self] {
        static ALL: LazyLock<Vec<&Site>> = LazyLock::new(|| {
            let mut sites = registry::sites();
            sites.sort_by_key(|site| (site.file, site.line));
            // Functions in sibling blocks, or in two versions of a crate, can have one path.
            let mut namesakes = HashMap::new();
            for (index, site) in sites.iter().enumerate() {
                let mut head = site.written_head();
                if site.is_keyless()
                    && let nth @ 2.. =
                        *namesakes.entry(head).and_modify(|count| *count += 1).or_insert(1_usize)
                {
                    head = format!("{head}#{nth}").leak();
                }
                site.prepared.get_or_init(|| site.prepare(index, head));
            }
            sites
        });
        &ALL
    }

    #[inline(always)]
    pub(crate) fn prepared(&self) -> &Prepared {
        self.prepared.get().unwrap_or_else(|| self.prepare_all())
    }

    #[inline(always)]
    pub(crate) fn if_prepared(&self) -> Option<&Prepared> {
        self.prepared.get()
    }

    #[cold]
    fn prepare_all(&self) -> &Prepared {
        Self::all();
        // Only a layer's site, or one in code that was loaded after the list was read, is still unprepared.
        static LATE: AtomicUsize = AtomicUsize::new(0);
        self.prepared.get_or_init(|| {
            self.prepare(Self::all().len() + LATE.fetch_add(1, Ordering::Relaxed), self.written_head())
        })
    }

    fn written_head(&self) -> &'static str {
        match self.head {
            Head::Written(head) => head,
            Head::Function(closure) => {
                let inside = closure().rsplit_once("::RATE_LIMIT_SITE").map_or(closure(), |(path, _)| path);
                inside.trim_end_matches("::{{closure}}")
            }
        }
    }

    fn prepare(&self, index: usize, head: &'static str) -> Prepared {
        let is_colon_separated = self.literals.split_last().is_some_and(|(last, before)| {
            last.is_empty() && before.iter().all(|literal| *literal == ":") && !head.ends_with("/64")
        });
        Prepared { index, head, head_print: Fingerprint::of_head(head), is_colon_separated, secret: secret() }
    }

    /// Whether the rule is named after a function, and so must match the whole head.
    pub(crate) fn is_keyless(&self) -> bool {
        matches!(self.head, Head::Function(_))
    }

    #[inline(always)]
    pub(super) fn is_colon_separated(&self) -> bool {
        self.prepared().is_colon_separated
    }

    /// The text of the key after its head.
    pub(super) fn write_tail(&self, values: &[Value<'_>], out: &mut Buffer) {
        for (position, literal) in self.literals.iter().enumerate() {
            out.push(literal.as_bytes());
            match (values.get(position), self.literals.get(position + 1)) {
                (Some(value), Some(separator)) if position + 1 < values.len() => {
                    value.write_escaped(separator, out)
                }
                (Some(value), _) => value.write(out),
                (None, _) => {}
            }
        }
    }

    #[inline(never)]
    fn fingerprint_written(&self, values: &[Value<'_>]) -> Fingerprint {
        let mut tail = Buffer::default();
        self.write_tail(values, &mut tail);
        self.fingerprint_tail(&tail.0)
    }

    #[inline]
    pub(super) fn fingerprint_tail(&self, tail: &[u8]) -> Fingerprint {
        let site = self.prepared();
        site.head_print.with_tail(site.head, tail)
    }
}

impl Prepared {
    /// The fingerprint of the key that `site`, which this was prepared for, makes of `values`.
    #[inline(always)]
    pub(crate) fn fingerprint(&self, site: &Site, values: &[Value<'_>]) -> Fingerprint {
        let print = match values {
            _ if !self.is_colon_separated => None,
            [] => Some(self.head_print),
            [only] => self.head_print.with_value(only, true, self.secret),
            [first, second] => match self.head_print.with_value(first, false, self.secret) {
                Some(print) => print.with_value(second, true, self.secret),
                None => None,
            },
            _ => values.iter().enumerate().try_fold(self.head_print, |print, (position, value)| {
                print.with_value(value, position + 1 == values.len(), self.secret)
            }),
        };
        print.unwrap_or_else(|| site.fingerprint_written(values))
    }
}
