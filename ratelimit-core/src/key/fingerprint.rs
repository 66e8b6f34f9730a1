//! The keyed 128-bit hash by which the process knows a key.
//!
//! A key is hashed one colon-separated part at a time. A part that spells a number or an address
//! is hashed as that number, so a value need not be formatted to meet the same key as text.

use std::hash::{BuildHasher, RandomState};
use std::net::Ipv4Addr;
use std::sync::LazyLock;

use xxhash_rust::xxh3::{SecretInput, xxh3_128_with_secret_input};

use super::value::{Buffer, Value};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Fingerprint {
    pub(crate) high: u64,
    pub(crate) low: u64,
}

/// Random for each process, so that callers cannot aim a subject at another's bucket.
pub(super) struct Secret {
    rounds: [[u64; 2]; 3],
    text: SecretInput<[u8; 192]>,
}

pub(super) fn secret() -> &'static Secret {
    static SECRET: LazyLock<Secret> = LazyLock::new(|| {
        let random = || RandomState::new().hash_one(());
        Secret {
            rounds: std::array::from_fn(|_| [random(), random() | 1 | 1 << 63]),
            text: SecretInput::new(std::array::from_fn(|_| random() as u8)),
        }
    });
    &SECRET
}

const NUMBER: u64 = 0x243f_6a88_85a3_08d3;
const IPV4: u64 = 0x1319_8a2e_0370_7344;
const IPV6: u64 = 0xa409_3822_299f_31d0;

/// How the text of every IPv6 network ends.
const NETWORK_END: &[u8] = b"::/64";

impl Fingerprint {
    /// A rule's name, or the literal parts that a key starts with, ready for [`Self::with_tail`].
    pub(crate) fn of_head(head: &str) -> Self {
        Self::default().parts(head.as_bytes(), secret())
    }

    /// A whole key.
    pub(crate) fn of_text(text: &[u8]) -> Self {
        match split_network(text) {
            Some((before, network)) => Self::default().parts(before, secret()).mix(network, IPV6, secret()),
            None => Self::default().parts(text, secret()),
        }
    }

    /// The key that is `head`, of which this is the fingerprint, then `tail`: nothing, or a colon and more.
    #[inline]
    pub(crate) fn with_tail(self, head: &str, tail: &[u8]) -> Self {
        match tail {
            [] if !ends_like_network(head.as_bytes()) => self,
            [b':', parts @ ..] if !ends_like_network(parts) => self.parts(parts, secret()),
            _ => {
                let mut whole = Buffer::default();
                whole.push(head.as_bytes());
                whole.push(tail);
                Self::of_text(&whole.0)
            }
        }
    }

    /// Adds a colon and `value`; `None` if that cannot be done without writing the key out.
    #[inline(always)]
    pub(super) fn with_value(self, value: &Value<'_>, is_last: bool, secret: &Secret) -> Option<Self> {
        match *value {
            Value::Number(number) => Some(self.mix(number, NUMBER, secret)),
            Value::Ipv4(address) => Some(self.mix(address.into(), IPV4, secret)),
            Value::Ipv6(network) if is_last && network as u16 != 0 => Some(self.mix(network, IPV6, secret)),
            Value::Text(text) => self.with_text(text, is_last, secret),
            _ => None,
        }
    }

    #[inline(never)]
    fn with_text(self, text: &[u8], is_last: bool, secret: &Secret) -> Option<Self> {
        let is_one_part =
            !contains(text, b':') && (is_last || !contains(text, b'\\')) && !ends_like_network(text);
        is_one_part.then(|| self.part(text, secret))
    }

    #[inline]
    fn parts(self, text: &[u8], secret: &Secret) -> Self {
        if contains(text, b':') {
            text.split(|&byte| byte == b':').fold(self, |print, part| print.part(part, secret))
        } else {
            self.part(text, secret)
        }
    }

    #[inline(always)]
    fn part(self, text: &[u8], secret: &Secret) -> Self {
        let numeric = if text.first().is_some_and(u8::is_ascii_digit) { as_numeric(text) } else { None };
        let (first, second) = numeric.unwrap_or_else(|| {
            let hash = xxh3_128_with_secret_input(text, &secret.text);
            (hash as u64, (hash >> 64) as u64)
        });
        self.mix(first, second, secret)
    }

    /// Three Feistel rounds: a permutation, so two keys that differ in one number never collide.
    #[inline(always)]
    fn mix(self, first: u64, second: u64, secret: &Secret) -> Self {
        let round = |half: u64, [offset, factor]: [u64; 2]| {
            let product = u128::from(half ^ offset) * u128::from(factor);
            product as u64 ^ (product >> 64) as u64
        };
        let (mut high, mut low) = (self.high ^ first, self.low ^ second);
        low ^= round(high, secret.rounds[0]);
        high ^= round(low, secret.rounds[1]);
        low ^= round(high, secret.rounds[2]);
        Self { high, low }
    }
}

#[inline(always)]
fn ends_like_network(text: &[u8]) -> bool {
    matches!(text, [.., b'/', b'6', b'4'])
}

/// Searches eight bytes at a time, which on short text beats a call to `memchr`.
#[inline(always)]
fn contains(text: &[u8], needle: u8) -> bool {
    const ONES: u64 = u64::MAX / 0xff;
    let matches = |chunk: &[u8; 8]| {
        let differences = u64::from_ne_bytes(*chunk) ^ (ONES * u64::from(needle));
        differences.wrapping_sub(ONES) & !differences & (ONES << 7) != 0
    };
    match text.last_chunk() {
        Some(last) => matches(last) || text.as_chunks().0.iter().any(matches),
        None => text.iter().fold(false, |found, &byte| found | (byte == needle)),
    }
}

/// What `text` is hashed as, if it is exactly how a `u64` or an IPv4 address displays.
fn as_numeric(text: &[u8]) -> Option<(u64, u64)> {
    let digits = text.iter().take_while(|byte| byte.is_ascii_digit()).count();
    match text.get(digits) {
        None if text[0] != b'0' || digits == 1 => {
            let append = |number: u64, digit: &u8| number.checked_mul(10)?.checked_add((digit - b'0').into());
            Some((text.iter().try_fold(0, append)?, NUMBER))
        }
        Some(b'.') => Some((str::from_utf8(text).ok()?.parse::<Ipv4Addr>().ok()?.to_bits().into(), IPV4)),
        _ => None,
    }
}

/// Splits off a final IPv6 network that is written with all four groups.
///
/// With fewer, text does not say where the network starts, so it is hashed part by part.
fn split_network(text: &[u8]) -> Option<(&[u8], u64)> {
    let mut parts = text.strip_suffix(NETWORK_END)?.rsplitn(5, |&byte| byte == b':');
    let mut network = 0;
    for shift in [0, 16, 32, 48] {
        let digits = parts.next()?;
        let is_tidy = digits.iter().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
            && !matches!(digits, [b'0', _, ..]);
        let group = u16::from_str_radix(str::from_utf8(digits).ok().filter(|_| is_tidy)?, 16).ok()?;
        network |= u64::from(group) << shift;
    }
    (network as u16 != 0).then_some((parts.next()?, network))
}
