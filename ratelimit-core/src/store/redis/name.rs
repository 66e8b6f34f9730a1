//! What a key is called in Redis.

use std::sync::Arc;

use sha2::{Digest, Sha256};

use crate::key::{Buffer, Fingerprint, KeyRef};

pub(super) const SLOTS: u16 = 16_384;

/// `prefix:rule:digest`, with the fingerprint by which this process knows the same key.
#[derive(Clone)]
pub(crate) struct Name {
    pub(super) text: Arc<[u8]>,
    pub(super) print: Fingerprint,
}

impl Name {
    /// Only the first part of the rule is spelled out, so the name does not depend on which rules
    /// a replica has. `consume_token`'s buckets, which are `loose`, have no rule.
    pub(super) fn new(prefix: &str, key: KeyRef<'_>, print: Fingerprint, is_loose: bool) -> Self {
        let (mut whole, mut text) = (Buffer::default(), Buffer::default());
        key.write(&mut whole);
        let rule = whole.0.split(|&byte| byte == b':').next().filter(|_| !is_loose).unwrap_or_default();
        let (digest, mut hex) = (Sha256::digest(&whole.0), [0; 32]);
        for (digits, byte) in hex.as_chunks_mut().0.iter_mut().zip(digest) {
            *digits = [byte >> 4, byte & 15].map(|nibble| b"0123456789abcdef"[usize::from(nibble)]);
        }
        [prefix.as_bytes(), b":", rule, b":", &hex].iter().for_each(|part| text.push(part));
        Self { text: text.0[..].into(), print }
    }

    /// The key's slot in a Cluster, by the braces in its prefix or rule if it has any.
    pub(super) fn slot(&self) -> u16 {
        let tag = self.text.iter().position(|&byte| byte == b'{').and_then(|open| {
            let inside = &self.text[open + 1..];
            Some(&inside[..inside.iter().position(|&byte| byte == b'}').filter(|&close| close > 0)?])
        });
        crc16::State::<crc16::XMODEM>::calculate(tag.unwrap_or(&self.text)) % SLOTS
    }
}
