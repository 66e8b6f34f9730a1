//! Finds room for a new key in a table that holds `max_keys`.

use std::sync::atomic::Ordering;

use ratelimit_policy::Policy;

use super::{IsOwn, Table, random, route, split};
use crate::clock::Now;
use crate::store::memory::directory::{ROUTE_BITS, prefix};
use crate::store::memory::page::SLOTS;
use crate::store::memory::record::Record;
use crate::store::memory::slot::Tag;

/// It looks at this many keys for one to displace, and at the first few for one that has
/// recovered altogether.
const SAMPLE: usize = 128;
const SAMPLE_FOR_RECOVERED: usize = 8;

/// If that fails it sweeps up to this many pages. If that does too, sweeps rest, so that refusing a
/// flood stays cheap.
const SWEPT_PAGES: usize = 4;
const REST_US: u64 = 1_000;

/// Goes round the pages, so the next to be swept is the one that has waited longest.
#[derive(Default)]
pub(super) struct Hand {
    route: u64,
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
            let (depth, before) = (editor.layout.depth, editor.layout.len);
            hand.route = ((prefix(hand.route, depth) as u64 + 1) << (ROUTE_BITS - depth)) % (1 << ROUTE_BITS);
            editor.rebuild(|tag, record| Some(record).filter(|record| !is_idle(tag, record)));
            if editor.layout.len < before {
                self.len.0.fetch_sub(before - editor.layout.len, Ordering::Relaxed);
                return Some(());
            }
        }
        hand.rests_until_us = now.us + REST_US;
        None
    }
}
