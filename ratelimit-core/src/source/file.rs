use std::fmt;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::text::{MAX_BYTES, Text};
use super::{PolicySource, SourceError, one_line};
use crate::{Error, ErrorKind, LimiterBuilder, RuleSet};

/// A file's bytes, or why it cannot be read.
type Contents = Result<Vec<u8>, String>;

/// Rules in a TOML file of up to 8 MiB: the source behind [`LimiterBuilder::policy_file`].
///
/// The path is read five times a second, which follows a write in place, a rename and a swapped
/// symbolic link alike. A change is loaded once two reads agree, since half a file may still parse.
pub struct PolicyFile {
    name: String,
    path: PathBuf,
    last_read: Option<Contents>,
    is_pending: bool,
    /// Whether `has_changed` has just passed `last_read`, for `load` to use.
    is_settled: bool,
}

impl PolicyFile {
    /// The file at `path`. A relative path starts at the present working directory.
    pub fn new(path: impl AsRef<Path>) -> Self {
        let path = path.as_ref();
        Self {
            name: one_line(&path.to_string_lossy()),
            path: std::path::absolute(path).unwrap_or_else(|_| path.to_owned()),
            last_read: None,
            is_pending: false,
            is_settled: false,
        }
    }

    fn read(&self) -> Contents {
        let read = || -> io::Result<_> {
            let mut bytes = Vec::new();
            File::open(&self.path)?.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes)?;
            Ok(bytes)
        };
        read().map_err(|cause| format!("{}: cannot read the file: {cause}", self.name))
    }
}

impl PolicySource for PolicyFile {
    fn load(&mut self) -> Result<RuleSet, SourceError> {
        let settled = self.last_read.take().filter(|_| std::mem::take(&mut self.is_settled));
        let contents = settled.unwrap_or_else(|| self.read());
        let contents = self.last_read.insert(contents);
        let bytes = contents.as_ref().map_err(|cause| Error::new(ErrorKind::Source, cause))?;
        Ok(Text::new(&self.name, bytes)?.read_rules()?)
    }

    fn name(&self) -> String {
        self.name.clone()
    }

    fn interval(&self) -> Duration {
        Duration::from_millis(200)
    }

    fn has_changed(&mut self) -> bool {
        let contents = Some(self.read());
        let differs = contents != self.last_read;
        self.is_settled = self.is_pending && !differs;
        (self.last_read, self.is_pending) = (contents, differs);
        self.is_settled
    }
}

impl fmt::Debug for PolicyFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PolicyFile").field("path", &self.path).finish_non_exhaustive()
    }
}

impl LimiterBuilder {
    /// Takes rules from a TOML file, and follows its edits. See [`PolicyFile`].
    pub fn policy_file(self, path: impl AsRef<Path>) -> Self {
        self.source(PolicyFile::new(path))
    }
}

impl RuleSet {
    /// Reads rules in the policy file's format, for a source that fetches such a file from elsewhere.
    ///
    /// # Errors
    ///
    /// If the text is empty, over 8 MiB or not valid. The error gives `place`, the line and the cause.
    pub fn from_toml(place: &str, text: impl AsRef<[u8]>) -> Result<Self, Error> {
        Text::new(place, text.as_ref())?.read_rules()
    }
}
