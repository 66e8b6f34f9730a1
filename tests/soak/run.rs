//! Starts Redis and the replicas, disturbs them, and records what happened.

use std::io::{BufRead, BufReader};
use std::ops::Range;
use std::path::Path;
use std::process::{Child, ChildStdout, Command, Stdio};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use ratelimit_workspace::RedisServer;
use tempfile::TempDir;

use crate::REPLICAS;
use crate::call::{Call, now_us};
use crate::limits::{self, COUNTS};

const EDIT_EVERY_S: u64 = 7;
const FAIL_EVERY_S: u64 = 20;
const OUTAGES: [Duration; 3] = [Duration::from_secs(3), Duration::from_secs(2), Duration::from_millis(300)];

#[derive(Default)]
pub struct History {
    pub replicas: Vec<Report>,
    /// When each count was written to the policy file.
    pub edits: Vec<(u64, u64)>,
    /// From before each Redis process started until after it was dead.
    pub lives_us: Vec<Range<u64>>,
    /// When Redis was dead or frozen.
    pub outages_us: Vec<Range<u64>>,
    /// One a second.
    pub samples: Vec<Sample>,
}

/// All that one replica printed.
#[derive(Default)]
pub struct Report {
    pub calls: Vec<Call>,
    pub refusals: u64,
    pub new_keys: u64,
    pub new_keys_refused: u64,
}

pub struct Sample {
    pub resident_kb: Vec<u64>,
    pub redis_kb: u64,
    pub redis_keys: u64,
    pub redis_keys_without_ttl: u64,
}

/// It ends when its standard input is closed, so it cannot outlive this process.
struct Replica {
    process: Child,
    reader: JoinHandle<anyhow::Result<Report>>,
}

impl Replica {
    fn start(number: usize, redis: &RedisServer, file: &Path) -> anyhow::Result<Self> {
        let mut command = Command::new(std::env::current_exe()?);
        command.args(["replica", &number.to_string(), &redis.url()]).arg(file);
        let mut process = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        let output = process.stdout.take().unwrap();
        Ok(Self { process, reader: thread::spawn(|| read_report(output)) })
    }

    fn resident_kb(&self) -> anyhow::Result<u64> {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.process.id()))?;
        let line = status.lines().find_map(|line| line.strip_prefix("VmRSS:")).context("a replica died")?;
        Ok(line.trim_end_matches("kB").trim().parse()?)
    }

    fn finish(mut self) -> anyhow::Result<Report> {
        ensure!(self.process.wait()?.success(), "a replica failed");
        self.reader.join().unwrap()
    }
}

fn read_report(output: ChildStdout) -> anyhow::Result<Report> {
    let mut calls = Vec::new();
    for line in BufReader::new(output).lines() {
        let line = line?;
        if let ["totals", refusals, new_keys, refused] = line.split(' ').collect::<Vec<_>>()[..] {
            let (refusals, new_keys) = (refusals.parse()?, new_keys.parse()?);
            return Ok(Report { calls, refusals, new_keys, new_keys_refused: refused.parse()? });
        }
        calls.push(Call::parse(&line).with_context(|| format!("a replica printed {line:?}"))?);
    }
    anyhow::bail!("a replica printed no totals")
}

fn sample(redis: &RedisServer, replicas: &[Replica]) -> anyhow::Result<Sample> {
    let keyspace: String = redis.run("INFO keyspace");
    let figure = |name: &str| {
        keyspace.split([':', ',']).find_map(|field| field.strip_prefix(name)).map_or(Ok(0), str::parse::<u64>)
    };
    Ok(Sample {
        resident_kb: replicas.iter().map(Replica::resident_kb).collect::<Result<_, _>>()?,
        redis_kb: redis.figure("used_memory") / 1024,
        redis_keys: figure("keys=")?,
        redis_keys_without_ttl: figure("keys=")? - figure("expires=")?,
    })
}

impl History {
    fn edit(&mut self, file: &Path) -> std::io::Result<()> {
        let (count, draft) = (COUNTS[self.edits.len() % COUNTS.len()], file.with_extension("new"));
        std::fs::write(&draft, limits::file(count))?;
        self.edits.push((now_us(), count));
        std::fs::rename(draft, file)
    }

    /// Kills Redis and starts it empty, or every other time freezes it.
    fn fail(&mut self, redis: &mut RedisServer) {
        let (number, began_us) = (self.outages_us.len(), now_us());
        let outage = OUTAGES[number % OUTAGES.len()];
        if number.is_multiple_of(2) {
            redis.stop();
            self.lives_us.last_mut().unwrap().end = now_us();
            thread::sleep(outage);
            self.lives_us.push(now_us()..u64::MAX);
            redis.restart();
        } else {
            redis.signal("STOP");
            thread::sleep(outage);
            redis.signal("CONT");
        }
        self.outages_us.push(began_us..now_us());
    }
}

pub fn soak(length: Duration) -> anyhow::Result<History> {
    let (folder, mut history) = (TempDir::new()?, History::default());
    let (file, mut redis) = (folder.path().join("limits.toml"), RedisServer::start());
    history.lives_us.push(0..u64::MAX);
    history.edit(&file)?;
    let replicas: Vec<_> =
        (0..REPLICAS).map(|number| Replica::start(number, &redis, &file)).collect::<Result<_, _>>()?;

    let start = Instant::now();
    for second in 1..=length.as_secs() {
        thread::sleep(Duration::from_secs(second).saturating_sub(start.elapsed()));
        history.samples.push(sample(&redis, &replicas)?);
        if second % EDIT_EVERY_S == 0 {
            history.edit(&file)?;
        }
        if second % FAIL_EVERY_S == FAIL_EVERY_S / 4 {
            history.fail(&mut redis);
        }
        if second % 60 == 0 {
            let Sample { resident_kb, redis_kb, redis_keys, .. } = history.samples.last().unwrap();
            println!(
                "{:>3} min: replicas {resident_kb:?} kB; Redis {redis_kb} kB, {redis_keys} keys",
                second / 60
            );
        }
    }
    history.replicas = replicas.into_iter().map(Replica::finish).collect::<Result<_, _>>()?;
    Ok(history)
}
