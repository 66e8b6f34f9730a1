//! Finds room for a new key in a table that holds `max_keys`.

use std::sync::atomic::Ordering;

use ratelimit_policy::Policy;

use super::{IsOwn, Table, random, route, split};
use crate::clock::Now;
use crate::store::memory::directory::ROUTE_BITS;
use crate::store::memory::page::SLOTS;
use crate::store::memory::record::Record;
use crate::store::memory::slot::Tag;

/// It looks at this many keys for one to displace, and at the first few for one that has
/// recovered altogether.
const SAMPLE: usize = 128;
const SAMPLE_FOR_RECOVERED: usize = 8;

/// If that fails it sweeps up to this many pages.
const SWEPT_PAGES: usize = 64;

/// After a whole round in vain, sweeps rest for about thirty times as long as it took, so that
/// refusing a flood stays cheap.
const KEYS_PER_US_OF_REST: usize = 4;

const ROUND: u64 = 1 << ROUTE_BITS;

/// Goes round the pages, so the next to be swept is the one that has waited longest.
#[derive(Default)]
pub(super) struct Hand {
    route: u64,
    /// How far it has gone since it last found a recovered key, or rested.
    in_vain: u64,
    rests_until_us: u64,
}

fn has_tag(is_own: IsOwn<'_>, tag: Tag) -> bool {
    is_own(&|print| split(print).0 == tag)
}

impl Table {
    /// Says whether there may now be room.
    pub(super) fn free_a_place(&self, now: Now, policy: &Policy, is_own: IsOwn<'_>) -> bool {
        self.displace(now, policy, is_own).or_else(|| self.sweep(now, is_own)).is_some()
            || self.len() < self.max_keys
    }

    /// Removes one recovered or lightly used key, if a sample has one.
    fn displace(&self, now: Now, policy: &Policy, is_own: IsOwn<'_>) -> Option<()> {
        let mut sampled = 0;
        for _ in 0..=SAMPLE_FOR_RECOVERED {
            let mut editor = self.edit(route(Tag::new(u64::from(random()) << 32)))?;
            let start = random() as usize % SLOTS;
            for index in start..start + SLOTS {
                let Some((tag, record)) = editor.lock(index) else {
                    continue;
                };
                sampled += 1;
                let recovered = record.is_recovered(now);
                if (recovered || (sampled > SAMPLE_FOR_RECOVERED && record.is_light(now, policy)))
                    && !has_tag(is_own, tag)
                {
                    editor.remove(index, record);
                    self.len.0.fetch_sub(1, Ordering::Relaxed);
                    drop(editor);
                    if !recovered {
                        self.pressure.displaced();
                    }
                    return Some(());
                }
                if sampled == SAMPLE {
                    return None;
                }
            }
        }
        None
    }

    /// Drops the recovered keys of the next page that has any.
    fn sweep(&self, now: Now, is_own: IsOwn<'_>) -> Option<()> {
        let mut hand = Some(self.hand.lock()).filter(|hand| hand.rests_until_us <= now.us)?;
        let is_idle = |tag, record: &Record| record.is_recovered(now) && !has_tag(is_own, tag);
        for _ in 0..SWEPT_PAGES {
            let mut editor = self.edit(hand.route)?;
            let (before, width) = (editor.layout.len, ROUND >> editor.layout.depth);
            hand.route = (hand.route / width + 1) * width % ROUND;
            if editor.count(|record| record.is_recovered(now)) > 0 {
                editor.rebuild(|tag, record| Some(record).filter(|record| !is_idle(tag, record)));
            }
            if editor.layout.len < before {
                self.len.0.fetch_sub(before - editor.layout.len, Ordering::Relaxed);
                hand.in_vain = 0;
                return Some(());
            }
            hand.in_vain += width;
            if hand.in_vain >= ROUND {
                (hand.in_vain, hand.rests_until_us) = (0, now.us + (self.len() / KEYS_PER_US_OF_REST) as u64);
                break;
            }
        }
        None
    }
}
