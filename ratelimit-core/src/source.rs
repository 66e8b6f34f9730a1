//! Places that policies are read from while the program runs. They feed the rules and know nothing of stores.

#[cfg(feature = "file")]
mod file;
mod follower;
mod log;
mod status;
#[cfg(any(feature = "file", feature = "zookeeper"))]
mod text;
mod unused;
#[cfg(feature = "zookeeper")]
mod zookeeper;

use std::time::Duration;

#[cfg(feature = "file")]
pub use self::file::PolicyFile;
pub use self::status::SourceStatus;
pub(crate) use self::status::Sources;
#[cfg(feature = "zookeeper")]
pub use self::zookeeper::ZooKeeperGroup;
use crate::report::printable;
use crate::{LimiterBuilder, RuleSet};

/// Why a [`PolicySource`] could not load. Its text is logged, so keep secrets out of it.
pub type SourceError = Box<dyn std::error::Error + Send + Sync>;

/// A place that rules are read from, again and again, such as a database or a configuration service.
///
/// The limiter gives each source a thread of its own, so these methods may block. It loads once
/// during [`build`](LimiterBuilder::build), and then after each [`interval`](Self::interval) in
/// which the source [`has_changed`](Self::has_changed), until the last clone of the limiter is dropped.
///
/// ```
/// use ratelimit_core::{Limiter, PolicySource, Rule, RuleSet, SourceError};
///
/// struct Plans;
///
/// impl PolicySource for Plans {
///     fn load(&mut self) -> Result<RuleSet, SourceError> {
///         let mut rules = RuleSet::new();
///         rules.insert("api", &Rule::new().limit("10/s").tier("pro", "100/s"))?;
///         Ok(rules)
///     }
/// }
///
/// let limiter = Limiter::builder().source(Plans).build()?;
/// assert_eq!(limiter.peek("api:acme")?.limit(), 10);
/// # Ok::<(), ratelimit_core::Error>(())
/// ```
pub trait PolicySource: Send + 'static {
    /// Reads every rule that the source has. The set replaces its last one, as a whole.
    ///
    /// # Errors
    ///
    /// If the rules cannot be read or are not valid. The first time, that fails `build()`. Later, the
    /// last good set stays and the cause is logged, once until it changes. A panic counts as an error.
    fn load(&mut self) -> Result<RuleSet, SourceError>;

    /// What errors, logs and listings call this source. The default is the name of its type.
    fn name(&self) -> String {
        std::any::type_name::<Self>().to_owned()
    }

    /// How long to wait before the next look. The default is half a second.
    fn interval(&self) -> Duration {
        Duration::from_millis(500)
    }

    /// Whether to load again, for a source that can tell more cheaply than by loading. The default is yes.
    fn has_changed(&mut self) -> bool {
        true
    }
}

impl LimiterBuilder {
    /// Takes rules from `source`, above those of the builder and of the sources added before it.
    pub fn source(mut self, source: impl PolicySource) -> Self {
        self.sources.push(Box::new(source));
        self
    }
}

/// The first few of some rules' names, for one line of the log.
fn summary(names: &[String]) -> String {
    const SHOWN: usize = 10;
    let shown: Vec<_> = names.iter().take(SHOWN).map(|name| printable(name)).collect();
    match names.len() - shown.len() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

/// `text` with its control characters escaped, so that it stays on one line of the log.
fn one_line(text: &str) -> String {
    let escape = |c: char| if c.is_control() { c.escape_debug().to_string() } else { c.to_string() };
    text.chars().map(escape).collect()
}
