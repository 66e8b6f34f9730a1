//! The keyed 128-bit hash by which the process knows a key.
//!
//! A key is hashed one colon-separated part at a time. A part that spells a number or an address
//! is hashed as that number, so a value need not be formatted to meet the same key as text.

use std::hash::{BuildHasher, RandomState};
use std::net::Ipv4Addr;
use std::sync::LazyLock;

use super::value::{Buffer, Value};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Fingerprint {
    pub(crate) high: u64,
    pub(crate) low: u64,
}

/// Random for each process, so that callers cannot aim a subject at another's bucket.
#[derive(Clone, Copy)]
pub(super) struct Secret([[u64; 2]; 2]);

pub(super) fn secret() -> &'static Secret {
    static SECRET: LazyLock<Secret> = LazyLock::new(|| {
        let random = || RandomState::new().hash_one(());
        Secret(std::array::from_fn(|_| [random(), random() | 1 | 1 << 63]))
    });
    &SECRET
}

impl Secret {
    /// Text may hold any words, so its last are mixed under a secret that depends on its length.
    #[inline(always)]
    fn for_end_of_text(&self, len: usize) -> Self {
        let [[offset, factor], second] = self.0;
        Self([[offset, factor ^ (TEXT ^ len as u64) << 1], second])
    }
}

// Each part ends in a way that says what it was, so no two keys are mixed alike.
const NUMBER: u64 = 0x243f_6a88_85a3_08d3;
const IPV4: u64 = 0x1319_8a2e_0370_7344;
const IPV6: u64 = 0xa409_3822_299f_31d0;
const TEXT: u64 = 0x082e_fa98_ec4e_6c89;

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

    /// The bits of `low` that a table keeps.
    #[inline(always)]
    pub(crate) fn check(self) -> u32 {
        self.low as u32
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
        let Value::Text(text) = *value else { return self.with_number(value, is_last, secret) };
        let is_one_part =
            !contains(text, b':') && (is_last || !contains(text, b'\\')) && !ends_like_network(text);
        is_one_part.then(|| self.part(text, secret))
    }

    /// The same for a value that is not text.
    #[inline(always)]
    pub(super) fn with_number(self, value: &Value<'_>, is_last: bool, secret: &Secret) -> Option<Self> {
        match *value {
            Value::Number(number) => Some(self.mix(number, NUMBER, secret)),
            Value::Ipv4(address) => Some(self.mix(address.into(), IPV4, secret)),
            Value::Ipv6(network) if is_last && network as u16 != 0 => Some(self.mix(network, IPV6, secret)),
            _ => None,
        }
    }

    /// Adds a colon and `text`, which may hold more colons.
    #[inline]
    pub(super) fn parts(mut self, mut text: &[u8], secret: &Secret) -> Self {
        loop {
            let colon = contains(text, b':').then(|| text.iter().position(|&byte| byte == b':')).flatten();
            self = self.part(&text[..colon.unwrap_or(text.len())], secret);
            let Some(colon) = colon else { return self };
            text = &text[colon + 1..];
        }
    }

    #[inline(always)]
    fn part(self, text: &[u8], secret: &Secret) -> Self {
        let numeric = if text.first().is_some_and(u8::is_ascii_digit) { as_numeric(text) } else { None };
        if let Some((number, kind)) = numeric {
            return self.mix(number, kind, secret);
        }
        let absorb = |print: Self, [first, second]: [u64; 2]| print.mix(first, second, secret);
        let (print, [first, second]) = match text.last_chunk() {
            Some(last) => {
                let (blocks, _) = text[..text.len() - 1].as_chunks();
                (blocks.iter().map(words).fold(self, absorb), words(last))
            }
            None => (self, short_words(text)),
        };
        let Self { high, low } = print.mix(first, second, &secret.for_end_of_text(text.len()));
        // Each bit of `second` has reached only its own bit of `low`, and half of those are not kept.
        Self { high, low: low.wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(32) }
    }

    /// Two Feistel rounds: a permutation, so two keys that differ in one number differ in their 128 bits.
    #[inline(always)]
    fn mix(self, first: u64, second: u64, secret: &Secret) -> Self {
        let round = |half: u64, [offset, factor]: [u64; 2]| {
            let product = u128::from(half ^ offset) * u128::from(factor);
            product as u64 ^ (product >> 64) as u64
        };
        let high = self.high ^ first;
        let low = self.low ^ second ^ round(high, secret.0[0]);
        Self { high: high ^ round(low, secret.0[1]), low }
    }
}

type Block = [u8; 16];

#[inline(always)]
fn words(block: &Block) -> [u64; 2] {
    let block = u128::from_ne_bytes(*block);
    [block as u64, (block >> 64) as u64]
}

/// Every byte of text that is shorter than a block, some of them twice, and otherwise zeros.
#[inline(always)]
fn short_words(text: &[u8]) -> [u64; 2] {
    if let (Some(first), Some(last)) = (text.first_chunk(), text.last_chunk()) {
        [*first, *last].map(u64::from_ne_bytes)
    } else if let (Some(first), Some(last)) = (text.first_chunk(), text.last_chunk()) {
        [*first, *last].map(|half| u32::from_ne_bytes(half).into())
    } else {
        [text.iter().fold(0, |bytes, &byte| bytes << 8 | u64::from(byte)), 0]
    }
}

#[inline(always)]
fn ends_like_network(text: &[u8]) -> bool {
    matches!(text, [.., b'/', b'6', b'4'])
}

/// Searches a block at a time, which on short text beats a call to `memchr`.
#[inline(always)]
fn contains(text: &[u8], needle: u8) -> bool {
    const ONES: u64 = u64::MAX / 0xff;
    let in_block = |block: &Block| block.iter().fold(false, |found, &byte| found | (byte == needle));
    let in_word = |word: u64| {
        let differences = word ^ (ONES * u64::from(needle));
        differences.wrapping_sub(ONES) & !differences & (ONES << 7) != 0
    };
    match text.last_chunk() {
        Some(last) => text.as_chunks().0.iter().any(in_block) || in_block(last),
        None => short_words(text).into_iter().any(in_word),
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

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    /// The bits that a table keeps.
    fn kept(print: Fingerprint) -> (u64, u32) {
        (print.high >> 2, print.check())
    }

    #[test]
    fn every_bit_of_text_of_every_length_counts() {
        let mut seen = HashSet::new();
        for (len, filler) in (1..70).flat_map(|len| [(len, 0), (len, b'x')]) {
            let mut text = vec![filler; len];
            assert!(seen.insert(kept(Fingerprint::of_text(&text))));
            for bit in 0..len * 8 {
                text[bit / 8] ^= 1 << (bit % 8);
                assert!(seen.insert(kept(Fingerprint::of_text(&text))), "{text:?}");
                text[bit / 8] ^= 1 << (bit % 8);
            }
        }
    }

    #[test]
    fn the_check_alone_tells_apart_keys_that_differ_in_a_few_bytes() {
        for (before, after) in
            [("r:session-", ""), ("r:a", "-session"), ("r:user", "@example.com"), ("r:", "")]
        {
            let check = |n| Fingerprint::of_text(format!("{before}{n:04}{after}").as_bytes()).check();
            assert!((0..10_000).map(check).collect::<HashSet<_>>().len() > 9_990, "{before}");
        }
    }

    #[test]
    fn a_colon_is_found_wherever_it_is() {
        for len in 0..70 {
            let text = vec![b'x'; len];
            assert!(!contains(&text, b':'));
            assert!((0..len).all(|at| contains(&[&text[..at], b":", &text[at + 1..]].concat(), b':')));
        }
    }

    #[test]
    fn numbers_in_step_spread_over_pages_and_slots() {
        let head = Fingerprint::of_head("rule");
        for step in [1, 1 << 8, 1 << 32, 1_000_003] {
            let prints: Vec<_> = (0..1 << 16).map(|n| head.mix(n * step, NUMBER, secret()).high).collect();
            for shift in [2, 56] {
                let mut counts = [0; 256];
                prints.iter().for_each(|high| counts[usize::from((high >> shift) as u8)] += 1);
                assert!(counts.iter().all(|count| (128..400).contains(count)), "{step}: {counts:?}");
            }
        }
    }
}
