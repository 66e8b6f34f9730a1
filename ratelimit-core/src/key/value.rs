//! The values that a key's placeholders hold, and their text.

use std::fmt;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use smallvec::SmallVec;

/// Text being put together, on the stack unless it is long.
#[derive(Default)]
pub struct Buffer(pub(crate) SmallVec<[u8; 96]>);

impl Buffer {
    #[inline]
    pub(crate) fn push(&mut self, bytes: &[u8]) {
        self.0.extend_from_slice(bytes);
    }

    /// Appends as much as `value` writes before any error of its own.
    pub(crate) fn display(&mut self, value: &dyn fmt::Display) {
        let _ = fmt::Write::write_fmt(self, format_args!("{value}"));
    }

    #[inline(always)]
    pub fn value(&self) -> Value<'_> {
        Value::Text(&self.0)
    }
}

impl fmt::Write for Buffer {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.push(text.as_bytes());
        Ok(())
    }
}

/// One placeholder's value. Numbers and addresses are not turned into text unless it is needed.
#[derive(Clone, Copy)]
pub enum Value<'a> {
    Number(u64),
    Negative(i64),
    Ipv4(u32),
    /// The first 64 bits of the address.
    Ipv6(u64),
    /// UTF-8.
    Text(&'a [u8]),
}

impl Value<'_> {
    #[inline(always)]
    pub fn value(self) -> Self {
        self
    }

    /// The client at `address`: an IPv4 address however it is spelled, or an IPv6 /64.
    #[inline(always)]
    pub(crate) fn client(address: IpAddr) -> Self {
        match address.to_canonical() {
            IpAddr::V4(v4) => Self::Ipv4(v4.to_bits()),
            IpAddr::V6(v6) => Self::Ipv6((v6.to_bits() >> 64) as u64),
        }
    }

    /// This value, unless it borrows.
    #[inline(always)]
    pub(super) fn detached(self) -> Option<Value<'static>> {
        match self {
            Self::Number(number) => Some(Value::Number(number)),
            Self::Negative(number) => Some(Value::Negative(number)),
            Self::Ipv4(address) => Some(Value::Ipv4(address)),
            Self::Ipv6(network) => Some(Value::Ipv6(network)),
            Self::Text(_) => None,
        }
    }

    pub(super) fn write(self, out: &mut Buffer) {
        match self {
            Self::Number(number) => out.push(itoa::Buffer::new().format(number).as_bytes()),
            Self::Negative(number) => out.push(itoa::Buffer::new().format(number).as_bytes()),
            Self::Ipv4(address) => {
                for (position, octet) in Ipv4Addr::from_bits(address).octets().into_iter().enumerate() {
                    out.0.extend((position > 0).then_some(b'.'));
                    out.push(itoa::Buffer::new().format(octet).as_bytes());
                }
            }
            Self::Ipv6(network) => {
                out.display(&format_args!("{}/64", Ipv6Addr::from_bits(u128::from(network) << 64)))
            }
            Self::Text(text) => out.push(text),
        }
    }

    /// Writes a value that `separator` follows, so that the two cannot be confused.
    pub(super) fn write_escaped(self, separator: &str, out: &mut Buffer) {
        let separator = &separator.as_bytes()[..separator.chars().next().map_or(0, char::len_utf8)];
        let start = out.0.len();
        self.write(out);
        if !out.0[start..].iter().any(|byte| *byte == b'\\' || Some(byte) == separator.first()) {
            return;
        }
        let plain = Buffer(out.0.drain(start..).collect());
        for (position, &byte) in plain.0.iter().enumerate() {
            if byte == b'\\' || plain.0[position..].starts_with(separator) {
                out.0.push(b'\\');
            }
            out.0.push(byte);
        }
    }
}

/// How a key spells the client at `address`. It is public only for `ratelimitctl`.
#[doc(hidden)]
pub fn client_text(address: IpAddr) -> String {
    let mut text = Buffer::default();
    Value::client(address).write(&mut text);
    String::from_utf8_lossy(&text.0).into_owned()
}
