//! Three replica processes under load while policies change, Redis fails and new keys pour in.
//!
//! Replicas print every call that passes, and a tally that uses none of the library holds those
//! against the policies. Run it with `scripts/soak.sh`.

mod call;
mod limits;
mod replica;
mod run;
mod tally;
mod verdict;

use std::process::ExitCode;
use std::time::Duration;

use anyhow::Context;

const REPLICAS: usize = 3;

fn main() -> anyhow::Result<ExitCode> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    if let [role, number, url, file] = &arguments[..]
        && role == "replica"
    {
        replica::serve(number.parse()?, url, file)?;
        return Ok(ExitCode::SUCCESS);
    }
    let minutes = arguments.first().and_then(|text| text.parse::<u32>().ok()).filter(|&minutes| minutes > 0);
    let minutes = minutes.context("give a whole number of minutes, 1 or more")?;
    let faults = verdict::report(&run::soak(Duration::from_secs(60) * minutes)?);
    faults.iter().for_each(|fault| println!("FAILED: {fault}"));
    if faults.is_empty() {
        println!("Passed.");
    }
    Ok(ExitCode::from(u8::from(!faults.is_empty())))
}
