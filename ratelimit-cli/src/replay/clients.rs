use std::net::IpAddr;

use foldhash::HashMap;
use ratelimit_core::{Error, Limiter, key};

use super::line::Client;

/// Numbers the clients of a log, in the order in which they first appear.
pub struct Clients {
    /// Refuses every call, and so tells which key a real limiter would give an address.
    namer: Limiter,
    by_address: HashMap<IpAddr, usize>,
    by_name: HashMap<String, usize>,
    /// Printable ASCII, whatever the log held.
    pub names: Vec<String>,
}

impl Clients {
    pub fn new() -> Result<Self, Error> {
        let namer = Limiter::builder().policy("client", "blocked").build()?;
        Ok(Self { namer, by_address: HashMap::default(), by_name: HashMap::default(), names: Vec::new() })
    }

    pub fn number(&mut self, client: Client<'_>) -> usize {
        match client {
            Client::Name(name) => self.named(name.escape_ascii().to_string()),
            Client::Address(address) => self.by_address.get(&address).copied().unwrap_or_else(|| {
                let refusal = self.namer.check(key!("client:{address}")).err();
                let subject = refusal.as_ref().and_then(|refusal| refusal.key().strip_prefix("client:"));
                let number = self.named(subject.unwrap_or_default().to_owned());
                self.by_address.insert(address, number);
                number
            }),
        }
    }

    fn named(&mut self, name: String) -> usize {
        *self.by_name.entry(name).or_insert_with_key(|name| {
            self.names.push(name.clone());
            self.names.len() - 1
        })
    }
}
