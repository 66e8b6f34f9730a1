//! Every other way to make a call, each beside governor's token bucket on the same keys.

use std::net::IpAddr;
use std::pin::pin;
use std::task::{Context, Poll, Waker};

use ratelimit_core::{Limiter, PolicySource, RateLimited, Rule, RuleSet, SourceError, key, rate_limit};

use crate::harness::{Load, heading, row};
use crate::keyed::limited;
use crate::peers::{self, beside_governor};

type Answer = Result<(), RateLimited>;

const DEEP: &str = "1/min burst 50000000";

/// A tier and ten thousand subjects. It stays attached for every row, as an unchanged file would.
pub struct Overrides;

impl PolicySource for Overrides {
    fn load(&mut self) -> Result<RuleSet, SourceError> {
        let (mut rules, tiered) = (RuleSet::new(), Rule::new().tier("pro", DEEP));
        rules
            .insert("overridden", &(0..10_000).fold(tiered, |rule, n| rule.subject(n.to_string(), "9/s")))?;
        Ok(rules)
    }

    fn has_changed(&mut self) -> bool {
        false
    }
}

limited!("50000000/day"; sliding(id: u64) = "sliding:{id}";);
limited!("50000000/366day fixed"; fixed(id: u64) = "fixed:{id}";);
limited!("50000000/day lockout"; lockout(id: u64) = "lockout:{id}";);
limited!("1/min burst 50000000 stepped"; stepped(id: u64) = "stepped:{id}";);
limited!("1/min leaky 50000000"; leaky(id: u64) = "leaky:{id}";);
limited!("50000000 calls/day; 1/min burst 50000000"; two_limits(id: u64) = "two_limits:{id}";);
limited!("20 concurrent"; in_flight(id: u64) = "in_flight:{id}";);
limited! { "1/h burst 1";
    spent(id: u64) = "spent:{id}";
    spent_email(email: str) = "spent_email:{email}";
}
limited! { "1/min burst 50000000";
    six(ip: IpAddr) = "six:{ip}";
    mixed(who: (String, IpAddr)) = "mixed:{who.0}:{who.1}";
    suffixed(id: u64) = "suffixed:{id}:posts";
    skewed(id: u64) = "skewed:{id}";
    overridden(id: u64) = "overridden:{id}";
}

#[rate_limit(key = "first:{id}", limit = "1/min burst 50000000")]
#[rate_limit(key = "second:{org}", limit = "1/min burst 50000000")]
fn two_keys(id: u64, org: u64) -> Answer {
    Ok(())
}

#[rate_limit(key = "first:{id}")]
#[rate_limit(key = "second:{org}")]
#[rate_limit(key = "third:{region}", limit = "1/min burst 50000000")]
fn three_keys(id: u64, org: u64, region: u64) -> Answer {
    Ok(())
}

#[rate_limit(key = "first:{id}")]
async fn awaited(id: u64) -> Answer {
    Ok(())
}

#[rate_limit(key = "first:{id}", cost = id % 3 + 1, skip_if = id == 0, wait = "1s")]
fn with_options(id: u64) -> Answer {
    Ok(())
}

#[rate_limit(key = "overridden:{id}", tier = tier)]
fn tiered(id: u64, tier: &str) -> Answer {
    Ok(())
}

#[rate_limit(key = "refunded:{id}", limit = "5/min lockout", count_if = Result::is_err)]
fn refunded(id: u64) -> Answer {
    Ok(())
}

#[rate_limit(key = "settled:{id}", limit = "1/min burst 50000000", cost = 3, permit = permit)]
fn settled(id: u64) -> Answer {
    permit.settle(1);
    Ok(())
}

/// Inlined, so that the future is built in place, as `.await` builds it.
#[inline(always)]
fn is_ready_ok<T, E>(future: impl Future<Output = Result<T, E>>) -> bool {
    matches!(pin!(future).poll(&mut Context::from_waker(Waker::noop())), Poll::Ready(Ok(_)))
}

pub fn run() {
    let limiter = Limiter::current();
    let ids = Load::uniform(1_000, peers::integer);
    macro_rules! rows {
        ($load:expr; $($name:literal => $call:expr,)*) => {{
            let load = $load;
            $(beside_governor($name, &load, load.of($call));)*
        }};
    }

    heading("Other algorithms, 1000 integer keys");
    rows! { &ids;
        "sliding window" => |id| sliding(id).is_ok(),
        "fixed window" => |id| fixed(id).is_ok(),
        "counter with lockout" => |id| lockout(id).is_ok(),
        "stepped bucket" => |id| stepped(id).is_ok(),
        "leaky bucket" => |id| leaky(id).is_ok(),
        "two limits on one key" => |id| two_limits(id).is_ok(),
        "concurrent, taken and freed" => |id| in_flight(id).is_ok(),
    }

    heading("Options and interfaces, 1000 keys");
    rows! { &ids;
        "async fn" => |id| is_ready_ok(awaited(*id)),
        "cost, skip_if and wait" => |id| with_options(*id).is_ok(),
        "10000 subject overrides" => |id| overridden(id).is_ok(),
        "the same, and a tier" => |id| tiered(*id, "pro").is_ok(),
        "count_if, charged and refunded" => |id| refunded(*id).is_ok(),
        "permit, charged and settled" => |id| settled(*id).is_ok(),
        "text after the value" => |id| suffixed(id).is_ok(),
        "check(key!(..))" => |id| limiter.check(key!("first:{id}")).is_ok(),
        "check_async(key!(..))" => |id| is_ready_ok(limiter.check_async(key!("first:{id}"))),
    }
    rows! { Load::uniform(1_000, |n| format!("first:{}", peers::email(n)));
        "check(&str)" => |key| limiter.check(key).is_ok(),
        "consume_token(&str, ..)" => |key| limiter.consume_token(key, 1, 60, 50_000_000),
    }
    rows!(Load::uniform(1_000, peers::ipv6); "IPv6 address" => |ip| six(ip).is_ok(),);
    rows!(Load::uniform(1_000, |n| (peers::email(n), peers::ipv4(n))); "text and address" => |who| mixed(who).is_ok(),);
    rows!(Load::skewed(1_000_000, peers::integer); "skewed traffic on a million integers" => |id| skewed(id).is_ok(),);

    heading("Stacked keys, beside as many checks");
    for (name, count) in [("two keys", 2), ("three keys", 3)] {
        let shipped: Vec<_> = (0..count).map(|_| peers::shipped(peers::deep())).collect();
        let folded: Vec<_> = (0..count).map(|_| peers::with_foldhash(peers::deep())).collect();
        let ours = if count == 2 {
            ids.of(|id| two_keys(*id, id + 1).is_ok())
        } else {
            ids.of(|id| three_keys(*id, id + 1, id + 2).is_ok())
        };
        row(
            name,
            &[
                ours,
                ids.of(|id| shipped.iter().all(|check| check(id))),
                ids.of(|id| folded.iter().all(|check| check(id))),
            ],
        );
    }

    heading("Refusals, 1000 keys");
    rows!(Load::uniform(1_000, peers::integer).refused(); "integer" => |id| spent(id).is_ok(),);
    rows!(Load::uniform(1_000, peers::email).refused(); "text" => |email| spent_email(email).is_ok(),);
}
