//! One way to write to any framework's headers.

use std::sync::LazyLock;

/// A framework's header map.
pub(super) trait Headers {
    fn has(&self, name: Name) -> bool;

    /// Replaces the header. `value` is printable ASCII.
    fn set(&mut self, name: Name, value: &str);

    fn unset(&mut self, name: Name);

    fn set_number(&mut self, name: Name, value: u64);
}

/// The text of a number below 10,000, as most are, which then needs no allocation.
#[inline]
fn small_number(number: u64) -> Option<&'static str> {
    static ALL: LazyLock<String> =
        LazyLock::new(|| (0..10_000).map(|number| format!("{number:04}")).collect());
    let digits = number.checked_ilog10().unwrap_or(0) as usize + 1;
    (digits <= 4).then(|| &ALL[(number as usize + 1) * 4 - digits..][..digits])
}

/// Declares [`Name`], and implements [`Headers`] for each version of the `http` types, so that
/// names are parsed at compile time.
macro_rules! headers {
    ($($name:ident = $text:literal,)*) => {
        #[derive(Clone, Copy)]
        pub(super) enum Name {
            $($name,)*
        }

        #[cfg(feature = "actix")]
        headers!(in actix_web::http::header: $($name = $text),*);
        #[cfg(feature = "tower")]
        headers!(in http::header: $($name = $text),*);
    };
    (in $module:path: $($name:ident = $text:literal),*) => {
        const _: () = {
            use $module as header;
            use header::{HeaderMap, HeaderName, HeaderValue};

            #[inline]
            fn parsed(name: Name) -> HeaderName {
                match name {
                    $(Name::$name => const { HeaderName::from_static($text) },)*
                }
            }

            impl Headers for HeaderMap {
                /// A response has few headers, so looking at each beats hashing the name.
                #[inline]
                fn has(&self, name: Name) -> bool {
                    let name = parsed(name);
                    self.keys().any(|key| *key == name)
                }

                #[inline]
                fn set(&mut self, name: Name, value: &str) {
                    if let Ok(value) = HeaderValue::from_str(value) {
                        self.insert(parsed(name), value);
                    }
                }

                #[inline(always)]
                fn set_number(&mut self, name: Name, value: u64) {
                    let text = small_number(value).map_or_else(|| value.into(), HeaderValue::from_static);
                    self.insert(parsed(name), text);
                }

                fn unset(&mut self, name: Name) {
                    self.remove(parsed(name));
                }
            }
        };
    };
}

headers! {
    ContentEncoding = "content-encoding",
    ContentLength = "content-length",
    ContentType = "content-type",
    DraftPolicy = "ratelimit-policy",
    DraftStanding = "ratelimit",
    Etag = "etag",
    Limit = "x-ratelimit-limit",
    Remaining = "x-ratelimit-remaining",
    Reset = "x-ratelimit-reset",
    RetryAfter = "retry-after",
}
