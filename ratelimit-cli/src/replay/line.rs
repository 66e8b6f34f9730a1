//! One line of the common or combined log format.

use std::net::{IpAddr, SocketAddr};

use jiff::Timestamp;
use memchr::memmem::Finder;

pub enum Client<'a> {
    Address(IpAddr),
    /// A host name, or `unix:`.
    Name(&'a [u8]),
}

const MAX_NAME_BYTES: usize = 255;

pub struct LineReader {
    /// The time ends where the quoted request starts. A client can put brackets in its user name, but no bare quote.
    end_of_time: Finder<'static>,
    /// The last time read and its text, which the next line usually repeats.
    last_time: Option<(Vec<u8>, u64)>,
}

impl LineReader {
    pub fn new() -> Self {
        Self { end_of_time: Finder::new(b"] \""), last_time: None }
    }

    /// The line's client and its time in Unix microseconds, or what is wrong with it.
    pub fn read<'a>(&mut self, line: &'a [u8]) -> Result<(Client<'a>, u64), &'static str> {
        const NO_TIME: &str = "it has no `[time] \"request`";
        let end = self.end_of_time.find(line).ok_or(NO_TIME)?;
        let start = memchr::memrchr(b'[', &line[..end]).ok_or(NO_TIME)?;
        let at_us = self.time_us(&line[start + 1..end]).ok_or("its time is not valid")?;
        Ok((client(&line[..start]).ok_or("it has no client before its time")?, at_us))
    }

    fn time_us(&mut self, text: &[u8]) -> Option<u64> {
        if let Some((_, at_us)) = self.last_time.as_ref().filter(|(last, _)| last == text) {
            return Some(*at_us);
        }
        let time = match text {
            [_, _, _, _, b'-', ..] => str::from_utf8(text).ok()?.parse(),
            _ => Timestamp::strptime("%d/%b/%Y:%H:%M:%S%.f %z", text),
        };
        let at_us = time.ok()?.as_microsecond().try_into().ok()?;
        self.last_time = Some((text.to_vec(), at_us));
        Some(at_us)
    }
}

/// The first address among the fields before the time, which may start with a virtual host or a
/// log collector's prefix. With none, it is the field before the identity and the user.
fn client(before_time: &[u8]) -> Option<Client<'_>> {
    let fields = || before_time.split(|&byte| byte == b' ' || byte == b',').filter(|field| !field.is_empty());
    if let Some(address) = fields().find_map(|field| str::from_utf8(field).ok()?.parse().ok()) {
        return Some(Client::Address(address));
    }
    let host = fields().nth_back(2).filter(|host| host.len() <= MAX_NAME_BYTES && *host != b"-")?;
    let with_port = str::from_utf8(host).ok().and_then(|host| host.parse::<SocketAddr>().ok());
    Some(with_port.map_or(Client::Name(host), |socket| Client::Address(socket.ip())))
}
