//! Runs the built `ratelimitctl` as its users do.

mod check;
mod keys;
mod replay;

use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

struct Ran {
    code: i32,
    stdout: String,
    stderr: String,
}

impl Ran {
    #[track_caller]
    fn json(&self) -> Value {
        assert_eq!(self.code, 0, "{}", self.stderr);
        serde_json::from_str(&self.stdout).unwrap()
    }

    /// The words of each line of the output.
    fn rows(&self) -> Vec<String> {
        self.stdout.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")).collect()
    }
}

/// Runs the program in a folder that holds `files`. The first is also its standard input.
fn run(files: &[(&str, &[u8])], args: &[&str]) -> Ran {
    let folder = TempDir::new().unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_ratelimitctl"));
    for (name, bytes) in files.iter().rev() {
        std::fs::write(folder.path().join(name), bytes).unwrap();
        command.stdin(std::fs::File::open(folder.path().join(name)).unwrap());
    }
    let output = command.args(args).env_clear().current_dir(&folder).output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Ran { code: output.status.code().unwrap(), stdout: text(output.stdout), stderr: text(output.stderr) }
}
