//! The options that say where policies are.

use clap::Args;
use ratelimit_core::ZooKeeperGroup;

use crate::failure::Failure;

#[derive(Args)]
pub struct ZooKeeperArgs {
    /// Read policies from these ZooKeeper servers
    #[arg(long, value_name = "HOST:PORT,..", requires = "group")]
    zookeeper: Option<String>,
    /// The ZooKeeper node whose children are the rules
    #[arg(long, value_name = "PATH", requires = "zookeeper")]
    group: Option<String>,
    /// Credentials for ZooKeeper; other users of this machine can see an option, so prefer the variable
    #[arg(long, value_name = "USER:PASSWORD", env = "RATELIMIT_ZOOKEEPER_DIGEST", hide_env_values = true)]
    digest: Option<String>,
}

impl ZooKeeperArgs {
    pub fn source(&self) -> Result<Option<ZooKeeperGroup>, Failure> {
        let (Some(servers), Some(path)) = (&self.zookeeper, &self.group) else {
            return Ok(None);
        };
        let group = ZooKeeperGroup::new(servers, path);
        // Checked here, since the option parser's error would repeat the value.
        match self.digest.as_ref().map(|digest| digest.split_once(':')) {
            None => Ok(Some(group)),
            Some(Some((user, password))) => Ok(Some(group.digest(user, password))),
            Some(None) => Err(Failure::invalid("the digest has no colon; write `user:password`".to_owned())),
        }
    }
}
