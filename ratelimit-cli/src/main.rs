//! `ratelimitctl`: checks policies, replays access logs, and inspects or resets keys.

mod check;
mod failure;
mod peek;
mod policies;
mod replay;
mod reset;
mod table;
mod target;
mod words;

use std::io::{self, Write};
use std::process::ExitCode;

use clap::{Parser, Subcommand};
use serde_json::{Value, json};

use crate::failure::Failure;

const EXIT_CODES: &str = "Exit codes: 0 done, 1 invalid policies, log or Redis settings, 2 wrong usage, 3 a file or server is out of reach";

/// Operates rate limits made with ratelimit-core.
#[derive(Parser)]
#[command(name = "ratelimitctl", version, after_help = EXIT_CODES)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// Print one JSON object, for scripts
    #[arg(long, global = true)]
    json: bool,
}

#[derive(Subcommand)]
enum Command {
    /// Validate a policy file or a ZooKeeper group, and say each policy in plain words
    Check(check::Check),
    /// Run an nginx or Apache access log through policies, to see whom they would refuse
    Replay(replay::Replay),
    /// Say whether a call on one key in Redis would pass, and why not
    Peek(peek::Peek),
    /// Clear one key's counts and locks in Redis
    Reset(target::Target),
}

/// What a command found, for people and for scripts.
trait Report {
    fn text(&self) -> String;
    fn json(&self) -> Value;
}

fn main() -> ExitCode {
    let Cli { command, json } = Cli::parse();
    if let Command::Peek(peek::Peek { target, .. }) | Command::Reset(target) = &command
        && let Some(note) = target.address_note()
    {
        let _ = writeln!(io::stderr(), "note: {note}");
    }
    let done = match command {
        Command::Check(check) => show(check.run(), json),
        Command::Replay(replay) => show(replay.run(), json),
        Command::Peek(peek) => show(peek.run(), json),
        Command::Reset(target) => show(reset::run(&target), json),
    };
    let Err(failure) = done else {
        return ExitCode::SUCCESS;
    };
    if json {
        let _ = print(&format!("{:#}\n", json!({ "error": failure.message })));
    }
    let _ = writeln!(io::stderr(), "error: {}", failure.message);
    failure.code
}

fn show(report: Result<impl Report, Failure>, json: bool) -> Result<(), Failure> {
    let report = report?;
    print(&if json { format!("{:#}\n", report.json()) } else { report.text() })
}

/// A reader that has seen enough, such as `head`, is no failure.
fn print(text: &str) -> Result<(), Failure> {
    match io::stdout().write_all(text.as_bytes()) {
        Err(cause) if cause.kind() != io::ErrorKind::BrokenPipe => {
            Err(Failure::out_of_reach(format!("cannot write the output: {cause}")))
        }
        _ => Ok(()),
    }
}
