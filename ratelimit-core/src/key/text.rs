//! A key's text as a [`Key`](super::Key) or a refusal owns it: 80 bytes, and no allocation for
//! a subject of up to 64.

use std::sync::Arc;

use super::value::Buffer;
use super::{KeyRef, Site, Value};

const INLINE_BYTES: usize = 70;

#[derive(Clone, Copy)]
pub(crate) struct Inline {
    len: u8,
    bytes: [u8; INLINE_BYTES],
}

impl Inline {
    #[inline(always)]
    fn new(before: &[u8], text: &[u8]) -> Option<Self> {
        let mut bytes = [0; INLINE_BYTES];
        let len = before.len() + text.len();
        let (first, second) = bytes.get_mut(..len)?.split_at_mut(before.len());
        first.copy_from_slice(before);
        second.copy_from_slice(text);
        Some(Self { len: len as u8, bytes })
    }

    #[inline(always)]
    fn get(&self) -> &[u8] {
        &self.bytes[..self.len.into()]
    }
}

#[derive(Clone)]
pub(crate) enum KeyText {
    /// Up to two values that are not text, to be formatted if anyone asks.
    Numbers {
        site: &'static Site,
        len: u8,
        values: [Value<'static>; 2],
    },
    /// What follows the site's head, or the whole key if there is no site.
    Short {
        site: Option<&'static Site>,
        text: Inline,
    },
    Long {
        site: Option<&'static Site>,
        text: Box<[u8]>,
    },
    /// A refusal's plain text, whose subject fits inline only without the rule.
    Ruled {
        rule: Arc<String>,
        tail: Inline,
    },
}

impl KeyText {
    #[inline(always)]
    pub(crate) fn new(key: KeyRef<'_>) -> Self {
        Self::with(key, |text| text)
    }

    /// Calls `then` from each branch, so that the text is written once, where it is to stay.
    #[inline(always)]
    fn with<T>(key: KeyRef<'_>, then: impl FnOnce(Self) -> T) -> T {
        let (site, values) = match key {
            KeyRef::Values(site, values) => (site, values),
            KeyRef::Tail(_, text) | KeyRef::Plain(text) => return then(Self::of_text(key.site(), &[], text)),
        };
        let numbers = match values {
            [] => Some([Value::Number(0); 2]),
            [Value::Text(text)] if site.is_colon_separated() => {
                return then(Self::of_text(Some(site), b":", text));
            }
            [only] => only.detached().map(|only| [only, Value::Number(0)]),
            [first, second] => first.detached().zip(second.detached()).map(Into::into),
            _ => None,
        };
        match numbers {
            Some(numbers) => then(Self::Numbers { site, len: values.len() as u8, values: numbers }),
            None => then(Self::written(site, values)),
        }
    }

    /// The same for a key whose rule is known, but only good for [`Self::to_text`].
    #[inline(always)]
    pub(crate) fn under_rule<T>(key: KeyRef<'_>, rule: &Arc<String>, then: impl FnOnce(Self) -> T) -> T {
        if let KeyRef::Plain(text) = key
            && text.len() > INLINE_BYTES
            && let Some(tail) = text.strip_prefix(rule.as_bytes()).and_then(|tail| Inline::new(&[], tail))
        {
            return then(Self::Ruled { rule: Arc::clone(rule), tail });
        }
        Self::with(key, then)
    }

    /// The whole key.
    pub(crate) fn to_text(&self) -> String {
        let mut text = Buffer::default();
        if let Self::Ruled { rule, .. } = self {
            text.push(rule.as_bytes());
        }
        self.as_ref().write(&mut text);
        String::from_utf8_lossy(&text.0).into_owned()
    }

    /// Text that starts with the key's rule.
    pub(crate) fn start(&self) -> &[u8] {
        match (self, self.as_ref()) {
            (Self::Ruled { rule, .. }, _) => rule.as_bytes(),
            (_, KeyRef::Values(site, _) | KeyRef::Tail(site, _)) => site.prepared().head.as_bytes(),
            (_, KeyRef::Plain(text)) => text,
        }
    }

    #[inline(never)]
    fn written(site: &'static Site, values: &[Value<'_>]) -> Self {
        let mut tail = Buffer::default();
        site.write_tail(values, &mut tail);
        Self::of_text(Some(site), &[], &tail.0)
    }

    #[inline(always)]
    fn of_text(site: Option<&'static Site>, before: &[u8], text: &[u8]) -> Self {
        match Inline::new(before, text) {
            Some(text) => Self::Short { site, text },
            None => Self::Long { site, text: [before, text].concat().into() },
        }
    }

    #[inline(always)]
    pub(crate) fn as_ref(&self) -> KeyRef<'_> {
        let (site, text) = match self {
            Self::Numbers { site, len, values } => return KeyRef::Values(site, &values[..usize::from(*len)]),
            Self::Short { site, text } => (site, text.get()),
            Self::Long { site, text } => (site, &**text),
            Self::Ruled { tail, .. } => (&None, tail.get()),
        };
        site.map_or(KeyRef::Plain(text), |site| KeyRef::Tail(site, text))
    }
}
