//! The way in for the fuzz target on stored values, which are otherwise private.

use ratelimit_policy::Policy;

use super::value::Stored;
use crate::clock::Now;
use crate::store::decision::{self, Demand, Powers};
use crate::store::{Adjustment, Outcome};

/// Does with `value` all that a batch of calls can: decides, settles both ways, locks, peeks and resets.
pub fn use_stored_value(value: &[u8], policy: &Policy, cost: u64, now_us: u64) {
    let Some(Stored { entry, .. }) = Stored::decode(value, now_us / 1_000) else { return };
    let (now, mut entries, mut outcomes) = (Now::at(now_us), [entry], [Outcome::Untouched]);
    let demand = Some(Demand { policy, cost, is_shadow: false });
    decision::decide([demand].into_iter(), &mut entries, &mut outcomes, now, Powers::all_if(true));

    let ([mut entry], [outcome]) = (entries, outcomes);
    let refund = match outcome {
        Outcome::Charged(receipt) => {
            Some(Adjustment::refund(policy, receipt.stamp, &receipt.marks, cost, cost, true))
        }
        _ => None,
    };
    let debt = Adjustment::Debt { policy: policy.clone(), units: u64::MAX };
    for adjustment in refund.into_iter().chain([debt, Adjustment::Lock { for_us: 1 }, Adjustment::Reset]) {
        entry.adjust(&adjustment, now, entry.stamp + 1);
        decision::status(policy, &entry, now);
    }
}
