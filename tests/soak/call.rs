//! What a replica reports of a call that passed.

use std::fmt;
use std::time::SystemTime;

/// The wall clock, which every process here shares with Redis.
pub fn now_us() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap().as_micros() as u64
}

/// It was decided at some instant from `asked_us` to `answered_us`.
#[derive(Clone, Copy, Debug, Default)]
pub struct Call {
    /// Its position in [`RULES`](crate::limits::RULES).
    pub rule: usize,
    /// After settling.
    pub cost: u64,
    pub is_degraded: bool,
    pub asked_us: u64,
    pub answered_us: u64,
    /// Just before its permit was given up.
    pub ended_us: u64,
}

impl Call {
    pub fn parse(line: &str) -> Option<Self> {
        let numbers: Vec<u64> = line.split(' ').map(|word| word.parse().ok()).collect::<Option<_>>()?;
        let [rule, cost, degraded, asked_us, answered_us, ended_us] = numbers[..] else { return None };
        Some(Self { rule: rule as usize, cost, is_degraded: degraded == 1, asked_us, answered_us, ended_us })
    }
}

impl fmt::Display for Call {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { rule, cost, is_degraded, asked_us, answered_us, ended_us } = self;
        write!(f, "{rule} {cost} {} {asked_us} {answered_us} {ended_us}", u8::from(*is_degraded))
    }
}
