mod session;

use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use self::session::{Node, Session};
use super::text::Text;
use super::{PolicySource, SourceError, one_line};
use crate::{Error, LimiterBuilder, RuleSet};

/// While edits keep coming, they are loaded after this many looks all the same.
const MAX_BUSY_LOOKS: u8 = 4;

/// Rules in the children of a ZooKeeper node: the source behind [`LimiterBuilder::zookeeper`].
///
/// Each child is named after a rule, and holds a policy or the body of the rule's TOML table. A
/// group has up to 10,000 children and 8 MiB. The server must be version 3.6 or later.
///
/// ```no_run
/// use ratelimit_core::{Limiter, ZooKeeperGroup};
///
/// let group = ZooKeeperGroup::new("zk1:2181,zk2:2181", "/config/shop/1.0.0/rate-limit");
/// let limiter = Limiter::builder().source(group.digest("shop", std::env::var("ZK_PASSWORD")?)).build()?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct ZooKeeperGroup {
    address: Address,
    session: Option<Session>,
    has_failed: bool,
    /// How many looks in a row have found edits.
    busy_looks: u8,
}

struct Address {
    servers: String,
    path: String,
    /// `user:password`
    digest: Option<String>,
}

impl Address {
    fn name(&self) -> String {
        one_line(&format!("{}{}", self.servers, self.path))
    }

    fn child(&self, node: &str) -> String {
        format!("{}/{node}", self.path.trim_end_matches('/'))
    }

    fn name_of_child(&self, node: &str) -> String {
        one_line(&format!("{}{}", self.servers, self.child(node)))
    }
}

impl ZooKeeperGroup {
    /// The group at `path`, on `servers`: one or more of `host:port`, separated by commas.
    pub fn new(servers: impl AsRef<str>, path: impl AsRef<str>) -> Self {
        let servers = servers.as_ref().split(',').map(str::trim).collect::<Vec<_>>().join(",");
        let path = format!("/{}", path.as_ref().trim().trim_matches('/'));
        Self {
            address: Address { servers, path, digest: None },
            session: None,
            has_failed: false,
            busy_looks: 0,
        }
    }

    /// Authenticates with ZooKeeper's `digest` scheme.
    #[must_use]
    pub fn digest(mut self, user: impl AsRef<str>, password: impl AsRef<str>) -> Self {
        self.address.digest = Some(format!("{}:{}", user.as_ref(), password.as_ref()));
        self
    }

    fn read(&mut self) -> Result<Vec<Node>, Error> {
        let session = match self.session.take().filter(Session::is_connected) {
            Some(session) => session,
            None => Session::open(&self.address)?,
        };
        self.session.insert(session).read(&self.address)
    }
}

/// The rule that a node's name stands for.
///
/// The Java library names a node after the start of its key's expression, such as `'getUserByPhone:'`.
fn rule_name(node: &str) -> &str {
    let quoted = node.strip_prefix('\'').and_then(|rest| rest.split_once('\''));
    quoted.map_or(node, |(literal, _)| literal).trim_end_matches(':')
}

impl PolicySource for ZooKeeperGroup {
    fn load(&mut self) -> Result<RuleSet, SourceError> {
        let nodes = self.read();
        (self.has_failed, self.busy_looks) = (nodes.is_err(), 0);
        let (nodes, mut rules, mut named_by) = (nodes?, RuleSet::new(), BTreeMap::new());
        for Node { name, data } in &nodes {
            let (place, rule) = (self.address.name_of_child(name), rule_name(name));
            if let Some(other) = named_by.insert(rule, name) {
                let cause =
                    format!("{place}: the node `{other}` also names rule `{rule}`; remove one of them");
                return Err(Error::invalid(cause).into());
            }
            Text::new(&place, data)?.read_rule(&mut rules, rule)?;
        }
        Ok(rules)
    }

    fn name(&self) -> String {
        self.address.name()
    }

    fn interval(&self) -> Duration {
        Duration::from_millis(if self.has_failed { 500 } else { 100 })
    }

    /// Waits for a look with no edits, so that a run of them, such as deleting the group, is seen as one.
    fn has_changed(&mut self) -> bool {
        let is_busy = self.session.as_mut().is_some_and(Session::take_events);
        self.busy_looks = self.busy_looks.saturating_add(is_busy.into());
        self.has_failed || self.busy_looks >= if is_busy { MAX_BUSY_LOOKS } else { 1 }
    }
}

impl fmt::Debug for ZooKeeperGroup {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Address { servers, path, .. } = &self.address;
        f.debug_struct("ZooKeeperGroup").field("servers", servers).field("path", path).finish_non_exhaustive()
    }
}

impl LimiterBuilder {
    /// Takes rules from the children of the node at `path`, and follows their edits. See [`ZooKeeperGroup`].
    pub fn zookeeper(self, servers: impl AsRef<str>, path: impl AsRef<str>) -> Self {
        self.source(ZooKeeperGroup::new(servers, path))
    }
}
