//! Remembers each site's rule and policy, so that most calls need not consult the rules at all.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use crossbeam_utils::atomic::AtomicCell;
use once_cell::race::OnceBox;
use parking_lot::Mutex;

use super::{ActiveRule, Ledger};
use crate::key::{Fingerprint, Site};
use crate::store::memory::Shape;

/// Lanes for sites that are made at run time, as a layer's are. Any more do without.
const LATE_SITES: usize = 128;

const FILTER_WORDS: usize = 4096;

/// One limiter's lanes, one for each site. Every change to the rules shuts them all.
pub(crate) struct Lanes {
    by_site: Box<[OnceBox<Lane>]>,
    /// The version of the rules under which lanes may open.
    version: Mutex<u64>,
}

/// What the rules say of one site's keys that have no tier or policy of their own.
pub(crate) struct Lane {
    /// The policy, while the lane is open.
    shape: AtomicCell<Option<Shape>>,
    /// If the site later takes another rule, its lane stays shut.
    pub(crate) ledger: Arc<Ledger>,
    /// A Bloom filter of the subjects that have, or once had, a policy of their own.
    overridden: OnceBox<[AtomicU64; FILTER_WORDS]>,
}

/// A word of the filter, and two bits in it.
#[inline(always)]
fn filter_bits(print: Fingerprint) -> (usize, u64) {
    ((print.high >> 12) as usize % FILTER_WORDS, 1 << (print.high % 64) | 1 << (print.high / 64 % 64))
}

#[cold]
fn may_hold(filter: &[AtomicU64; FILTER_WORDS], print: Fingerprint) -> bool {
    let (index, bits) = filter_bits(print);
    filter[index].load(Ordering::Relaxed) & bits == bits
}

impl Lane {
    /// The policy of one of the site's keys, if the lane can tell.
    #[inline(always)]
    pub(crate) fn shape_for(&self, print: Fingerprint) -> Option<Shape> {
        self.shape.load().filter(|_| self.overridden.get().is_none_or(|filter| !may_hold(filter, print)))
    }
}

impl Lanes {
    pub(super) fn new(version: u64) -> Self {
        let by_site = (0..Site::all().len() + LATE_SITES).map(|_| OnceBox::new()).collect();
        Self { by_site, version: Mutex::new(version) }
    }

    #[inline(always)]
    pub(crate) fn get(&self, site: &Site) -> Option<&Lane> {
        self.by_site.get(site.prepared().index)?.get()
    }

    /// Opens the lane of a site whose rule is `rule` under `version` of the rules, if that is still in force.
    pub(crate) fn open(&self, site: &Site, version: u64, rule: &ActiveRule, ledger: &Arc<Ledger>) {
        let Some(place) = self.by_site.get(site.prepared().index) else { return };
        let lane = place.get_or_init(|| {
            Box::new(Lane {
                shape: AtomicCell::new(None),
                ledger: Arc::clone(ledger),
                overridden: OnceBox::new(),
            })
        });
        if lane.shape.load().is_none()
            && Arc::ptr_eq(&lane.ledger, ledger)
            && let Some(_in_force) = self.version.try_lock().filter(|in_force| **in_force == version)
        {
            for (index, bits) in rule.overridden_subjects().map(filter_bits) {
                let filter = lane.overridden.get_or_init(|| Box::new([const { AtomicU64::new(0) }; _]));
                filter[index].fetch_or(bits, Ordering::Relaxed);
            }
            lane.shape.store(rule.shape());
        }
    }

    /// Shuts every lane, before `version` of the rules comes into force.
    pub(super) fn shut_for(&self, version: u64) {
        let mut in_force = self.version.lock();
        *in_force = version;
        self.by_site.iter().filter_map(OnceBox::get).for_each(|lane| lane.shape.store(None));
    }
}
