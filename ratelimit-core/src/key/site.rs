//! The places in the program that write a key: each attribute, and each `key!`.

#![expect(missing_docs, reason = "only generated code uses these")]

use std::collections::HashMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{LazyLock, OnceLock};

use once_cell::race::OnceRef;

use super::fingerprint::{Secret, secret};
use super::value::{Buffer, Value};
use super::{Fingerprint, registry};
use crate::rules::Lane;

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
    prepared: OnceLock<Box<Prepared>>,
    /// The same, once the site has been used, if it [is colon-separated](Prepared::is_colon_separated).
    colon_separated: OnceRef<'static, Prepared>,
    /// The site's lane in the process's default limiter.
    pub(crate) default_lane: OnceRef<'static, Lane>,
    pub(super) link: registry::Link,
}

/// What is worked out about a site once, at run time.
pub(crate) struct Prepared {
    /// The position in [`Site::all`], or a number past its end for a site that came later.
    pub(crate) index: usize,
    pub(crate) head: &'static str,
    head_print: Fingerprint,
    /// Whether the key is its head and then a colon before each value.
    is_colon_separated: bool,
    parts: Option<Box<[Part]>>,
    secret: Secret,
}

enum Part {
    Literal(&'static str),
    Value(usize),
}

impl Site {
    pub const fn new(
        head: Head,
        literals: &'static [&'static str],
        role: Role,
        file: &'static str,
        line: u32,
    ) -> Self {
        Self {
            head,
            literals,
            role,
            file,
            line,
            prepared: OnceLock::new(),
            colon_separated: OnceRef::new(),
            default_lane: OnceRef::new(),
            link: OnceLock::new(),
        }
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
        self.prepared.get().map(Box::as_ref).unwrap_or_else(|| self.prepare_all())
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

    fn prepare(&self, index: usize, head: &'static str) -> Box<Prepared> {
        let is_colon_separated = self.literals.split_last().is_some_and(|(last, before)| {
            last.is_empty() && before.iter().all(|literal| *literal == ":") && !head.ends_with("/64")
        });
        let (head_print, parts) = (Fingerprint::of_head(head), parts(self.literals));
        Prepared { index, head, head_print, is_colon_separated, parts, secret: *secret() }.into()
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

    /// The fingerprint of the key that this site makes of `values`.
    #[inline(always)]
    pub(super) fn fingerprint<const M: usize>(&'static self, values: &[Value<'_>; M]) -> Fingerprint {
        if values.iter().any(|value| matches!(value, Value::Text(_))) {
            self.fingerprint_text(values)
        } else {
            self.fingerprint_by(values, Fingerprint::with_number)
        }
    }

    /// Hashing text takes too much code to repeat in every function.
    #[inline(never)]
    fn fingerprint_text<const M: usize>(&'static self, values: &[Value<'_>; M]) -> Fingerprint {
        self.fingerprint_by(values, Fingerprint::with_value)
    }

    #[inline(always)]
    fn fingerprint_by<const M: usize>(
        &'static self,
        values: &[Value<'_>; M],
        add: impl Fn(Fingerprint, &Value<'_>, bool, &Secret) -> Option<Fingerprint>,
    ) -> Fingerprint {
        // Copied before the atomic load, after which the compiler would forget which kinds they are.
        let values = *values;
        let Some(site) = self.colon_separated.get() else { return self.fingerprint_any(&{ values }) };
        let mut print = site.head_print;
        for position in 0..M {
            match add(print, &values[position], position + 1 == M, &site.secret) {
                Some(longer) => print = longer,
                None => return self.fingerprint_any(&{ values }),
            }
        }
        print
    }

    #[inline(never)]
    fn fingerprint_any(&'static self, values: &[Value<'_>]) -> Fingerprint {
        let site = self.prepared();
        if site.is_colon_separated {
            self.colon_separated.get_or_init(|| site);
        }
        let by_parts = site.parts.as_ref().and_then(|parts| {
            parts.iter().try_fold(site.head_print, |print, part| match *part {
                Part::Literal(text) => Some(print.parts(text.as_bytes(), &site.secret)),
                Part::Value(position) => print.with_value(values.get(position)?, false, &site.secret),
            })
        });
        by_parts.unwrap_or_else(|| {
            let mut tail = Buffer::default();
            self.write_tail(values, &mut tail);
            site.head_print.with_tail(site.head, &tail.0)
        })
    }
}

/// What follows a key's head, if each value has a colon or the key's end on either side.
fn parts(literals: &[&'static str]) -> Option<Box<[Part]>> {
    let (last, before) = literals.split_last()?;
    let mut parts = Vec::new();
    for (position, literal) in before.iter().enumerate() {
        if *literal != ":" {
            parts.push(Part::Literal(literal.strip_prefix(':')?.strip_suffix(':')?));
        }
        parts.push(Part::Value(position));
    }
    if !last.is_empty() {
        parts.push(Part::Literal(last.strip_prefix(':').filter(|last| !last.ends_with("/64"))?));
    }
    Some(parts.into()).filter(|_| !before.is_empty())
}
