use std::net::IpAddr;

use foldhash::HashMap;
use ratelimit_core::client_text;

use super::line::Client;

/// Numbers the clients of a log, in the order in which they first appear.
#[derive(Default)]
pub struct Clients {
    by_address: HashMap<IpAddr, usize>,
    by_name: HashMap<String, usize>,
    /// Printable ASCII, whatever the log held.
    pub names: Vec<String>,
}

impl Clients {
    pub fn number(&mut self, client: Client<'_>) -> usize {
        match client {
            Client::Name(name) => self.named(name.escape_ascii().to_string()),
            Client::Address(address) => self.by_address.get(&address).copied().unwrap_or_else(|| {
                let number = self.named(client_text(address));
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
