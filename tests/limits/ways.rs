//! The same call made in each way that the library offers, since they take different paths.

use ratelimit_core::{Key, Limiter, Permit, RateLimited, key, rate_limit};

/// Two keys under one rule, and one under another.
pub const KEYS: [&str; 3] = ["a:0", "b:1", "a:2"];

/// The positions in [`KEYS`] that a call may name together.
pub const COMBINATIONS: [&[usize]; 5] = [&[0], &[1], &[2], &[0, 1], &[1, 2, 0]];

#[derive(Clone, Copy, Debug)]
pub enum Way {
    Text,
    KeyMacro,
    Attribute,
    AttributeWithPermit,
}

pub const WAYS: [Way; 4] = [Way::Text, Way::KeyMacro, Way::Attribute, Way::AttributeWithPermit];

/// One permit for each key, or none if the call has already ended.
type Answer = Result<Vec<Permit<'static>>, RateLimited>;

impl Way {
    /// Calls on one of the [`COMBINATIONS`], with a cost for each key.
    pub fn call(self, limiter: &Limiter, keys: &[(usize, u64)]) -> Answer {
        match (self, keys) {
            (Self::Attribute, &[(1, cost)]) => on_b(limiter, cost),
            (Self::Attribute, &[(id, cost)]) => on_a(limiter, id, cost),
            (Self::Attribute, &[(_, a), (_, b)]) => on_two(limiter, a, b),
            (Self::Attribute, &[(_, b), (_, other), (_, a)]) => on_three(limiter, [b, other, a]),
            (Self::AttributeWithPermit, &[(id @ (0 | 2), cost)]) => holding_a(limiter, id, cost),
            (Self::AttributeWithPermit, &[(_, a), (_, b)]) => holding_two(limiter, a, b),
            (_, &[one]) => limiter.check(self.key(one)).map(|permit| vec![permit.into_owned()]),
            (_, &[a, b]) => limiter.check_all([a, b].map(|key| self.key(key))).map(owned),
            (_, &[a, b, c]) => limiter.check_all([a, b, c].map(|key| self.key(key))).map(owned),
            _ => unreachable!(),
        }
    }

    fn key(self, (id, cost): (usize, u64)) -> Key {
        match (self, id) {
            (Self::Text, _) => Key::from(KEYS[id]).cost(cost),
            (_, 1) => key!("b:{id}").cost(cost),
            _ => key!("a:{id}").cost(cost),
        }
    }
}

fn owned<const N: usize>(permits: [Permit<'_>; N]) -> Vec<Permit<'static>> {
    permits.map(Permit::into_owned).into()
}

#[rate_limit(key = "a:{id}", cost = cost, limiter = limiter)]
fn on_a(limiter: &Limiter, id: usize, cost: u64) -> Answer {
    Ok(Vec::new())
}

#[rate_limit(key = "b:1", cost = cost, limiter = limiter)]
fn on_b(limiter: &Limiter, cost: u64) -> Answer {
    Ok(Vec::new())
}

#[rate_limit(key = "a:{0_u8}", cost = a, limiter = limiter)]
#[rate_limit(key = "b:{1_u8}", cost = b)]
fn on_two(limiter: &Limiter, a: u64, b: u64) -> Answer {
    Ok(Vec::new())
}

#[rate_limit(key = "b:{1_u8}", cost = costs[0], limiter = limiter)]
#[rate_limit(key = "a:{2_u8}", cost = costs[1])]
#[rate_limit(key = "a:0", cost = costs[2])]
fn on_three(limiter: &Limiter, costs: [u64; 3]) -> Answer {
    Ok(Vec::new())
}

#[rate_limit(key = "a:{id}", cost = cost, permit = permit, limiter = limiter)]
fn holding_a(limiter: &Limiter, id: usize, cost: u64) -> Answer {
    Ok(vec![permit])
}

#[rate_limit(key = "a:0", cost = a, permit = first, limiter = limiter)]
#[rate_limit(key = "b:{1_u8}", cost = b, permit = second)]
fn holding_two(limiter: &Limiter, a: u64, b: u64) -> Answer {
    Ok(vec![first, second])
}
