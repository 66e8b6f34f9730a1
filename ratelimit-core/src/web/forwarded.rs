//! Reads forwarding headers. Their left end is the client's to write, so nothing there may change
//! how the right end is read.

use std::net::IpAddr;

/// One header line's entries, nearest proxy first. One that is not an address is `None`.
pub(super) fn from_the_right(line: &[u8], is_rfc_7239: bool) -> impl Iterator<Item = Option<IpAddr>> {
    split_from_the_right(line, b',')
        .map(move |entry| address(if is_rfc_7239 { for_parameter(entry)? } else { entry }))
}

/// Splits at each `separator` that is not between quotes.
fn split_from_the_right(text: &[u8], separator: u8) -> impl Iterator<Item = &[u8]> {
    let mut is_quoted = false;
    let parts = text.rsplit(move |&byte| {
        is_quoted ^= byte == b'"';
        byte == separator && !is_quoted
    });
    parts.map(<[u8]>::trim_ascii)
}

/// The value of `for` in an element such as `for="[2001:db8::1]:80";proto=https`.
fn for_parameter(element: &[u8]) -> Option<&[u8]> {
    // An escaped quote, in a host that the client chose, would hide where the quoted text starts.
    if element.contains(&b'\\') {
        return None;
    }
    let value = split_from_the_right(element, b';').find_map(|pair| {
        pair.split_at_checked(4).and_then(|(name, value)| name.eq_ignore_ascii_case(b"for=").then_some(value))
    })?;
    Some(value.strip_prefix(b"\"").and_then(|value| value.strip_suffix(b"\"")).unwrap_or(value))
}

/// An address, with or without brackets and a port.
fn address(text: &[u8]) -> Option<IpAddr> {
    let text = str::from_utf8(text).ok()?;
    let host = match (text.strip_prefix('['), text.split_once(':')) {
        (Some(bracketed), _) => bracketed.split_once(']')?.0,
        (None, Some((ipv4, _port))) if ipv4.contains('.') => ipv4,
        (None, _) => text,
    };
    host.parse().ok().map(|address: IpAddr| address.to_canonical())
}
