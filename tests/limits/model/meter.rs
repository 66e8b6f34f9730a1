use super::{ALL_PERIODS, Kind, Spec};

/// What one limit has counted on one key.
#[derive(Default)]
pub struct Meter {
    /// The id, time and units of each charge.
    charges: Vec<(u64, u64, u64)>,
    /// When a lockout's window opened, or a bucket's level was written.
    since: u64,
    /// What a bucket lacks, in units times `ALL_PERIODS`.
    level: u64,
    /// The level that a smooth bucket drained per microsecond when it was last charged.
    drain: u64,
    pub locked_until: u64,
    /// The count of the limit that last charged or locked it.
    count: u64,
}

impl Meter {
    pub fn used(&self, spec: &Spec, now: u64) -> u64 {
        let counts = |at: u64| match spec.kind {
            Kind::Sliding => now < at + spec.period,
            Kind::Fixed => now / spec.period == at / spec.period,
            Kind::Lockout => self.is_open(spec, now),
            _ => true,
        };
        match spec.kind {
            Kind::Bucket | Kind::Stepped => self.level(spec, now).div_ceil(ALL_PERIODS),
            _ => self.charges.iter().filter(|charge| counts(charge.1)).map(|charge| charge.2).sum(),
        }
    }

    fn is_open(&self, spec: &Spec, now: u64) -> bool {
        self.charges.iter().any(|charge| charge.2 > 0)
            && now < (self.since + spec.period).max(self.locked_until)
    }

    fn level(&self, spec: &Spec, now: u64) -> u64 {
        let elapsed = now - self.since;
        self.level.saturating_sub(match spec.kind {
            Kind::Bucket => elapsed.saturating_mul(drain(spec).max(self.drain)),
            _ => (elapsed / spec.period * spec.count).saturating_mul(ALL_PERIODS),
        })
    }

    pub fn charge(&mut self, spec: &Spec, id: u64, units: u64, now: u64) {
        if units == 0 {
            return;
        }
        match spec.kind {
            Kind::Bucket | Kind::Stepped => {
                let level = self.level(spec, now);
                let keeps_beat = spec.kind == Kind::Stepped && level > 0;
                self.since = if keeps_beat { now - (now - self.since) % spec.period } else { now };
                (self.level, self.drain) = (level + units * ALL_PERIODS, drain(spec));
            }
            Kind::Lockout if !self.is_open(spec, now) => *self = Self { since: now, ..Self::default() },
            _ => {}
        }
        self.count = spec.count;
        self.charges.push((id, now, units));
    }

    pub fn lock(&mut self, spec: &Spec, now: u64) {
        self.count = spec.count;
        self.locked_until = (now + spec.lock).max(self.since + spec.period);
    }

    /// Not for buckets, whose refunds have only a bound.
    pub fn refund(&mut self, spec: &Spec, id: u64, units: u64, now: u64) {
        if let Some(charge) = self.charges.iter_mut().find(|charge| charge.0 == id) {
            charge.2 -= units;
            if self.used(spec, now) < self.count {
                self.locked_until = 0;
            }
        }
    }
}

fn drain(spec: &Spec) -> u64 {
    spec.count * (ALL_PERIODS / spec.period)
}
