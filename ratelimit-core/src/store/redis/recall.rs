//! Remembers refusals for a moment, so that a flood of them stops in this process.

use std::cell::RefCell;
use std::hash::{BuildHasher, Hash, Hasher};
use std::sync::Arc;

use parking_lot::Mutex;
use smallvec::SmallVec;

use super::router::Router;
use crate::algorithm::NEVER;
use crate::clock::{Clock, system_us};
use crate::key::Fingerprint;
use crate::store::{Claim, Denial, Outcome};

const LONGEST_US: u64 = 100_000;
const CAPACITY: usize = 1 << 14;

/// A call, and how many times this process had changed its keys, as one fingerprint.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Question(Fingerprint);

/// Readings of the limiter's clock and of the system's, which differ only under a manual clock.
#[derive(Clone, Copy)]
pub(super) struct Moment([u64; 2]);

impl Moment {
    pub(super) fn now(clock: &Clock) -> Self {
        let us = clock.now().us;
        Self([us, if let Clock::Manual(_) = clock { system_us() } else { us }])
    }
}

struct Memory {
    question: Question,
    asked: Moment,
    answered_us: u64,
    /// Until the first of the denials would no longer hold.
    holds_us: u64,
    denials: SmallVec<[(usize, Denial); 1]>,
}

impl Memory {
    fn answers(&self, question: Question, Moment([now_us, system_us]): Moment) -> bool {
        let Moment([asked_us, system_asked_us]) = self.asked;
        self.question == question
            && now_us < asked_us + self.holds_us
            && system_us < system_asked_us + LONGEST_US
    }

    fn write(&self, Moment([now_us, _]): Moment, outcomes: &mut [Outcome]) {
        let elapsed_us = now_us.saturating_sub(self.answered_us);
        for &(position, mut denial) in &self.denials {
            if denial.wait_us != NEVER {
                denial.wait_us = denial.wait_us.saturating_sub(elapsed_us);
            }
            denial.status.reset_us = denial.status.reset_us.saturating_sub(elapsed_us);
            outcomes[position] = Outcome::Denied(Denial { started_lock: false, ..denial });
        }
    }
}

/// A refusal replaces whichever other shares its place, so the size is fixed.
pub(super) struct Recall {
    places: Box<[Mutex<Option<Arc<Memory>>>]>,
    hasher: foldhash::quality::RandomState,
}

impl Recall {
    pub(super) fn new() -> Self {
        Self {
            places: std::iter::repeat_with(Mutex::default).take(CAPACITY).collect(),
            hasher: Default::default(),
        }
    }

    pub(super) fn question(&self, router: &Router, claims: &[Option<Claim<'_>>]) -> Question {
        let (mut hasher, mut keys) = (self.hasher.build_hasher(), 0_u64);
        for (position, claim) in claims.iter().enumerate() {
            let Some(Claim { rule, print, policy, cost, .. }) = claim else { continue };
            (
                position,
                print.high,
                rule.ledger,
                cost,
                router.epoch(*print),
                rule.is_shadow(),
                policy.is_blocked(),
            )
                .hash(&mut hasher);
            policy.limits().hash(&mut hasher);
            keys = keys.rotate_left(1) ^ print.low;
        }
        Question(Fingerprint { high: hasher.finish(), low: keys })
    }

    fn place(&self, question: Question) -> &Mutex<Option<Arc<Memory>>> {
        &self.places[question.0.high as usize % CAPACITY]
    }

    /// Writes the outcomes of the same call's last refusal, if that still holds.
    pub(super) fn repeat(&self, question: Question, clock: &Clock, outcomes: &mut [Outcome]) -> bool {
        thread_local! {
            /// The last that this thread repeated, so that a flood on one key writes to nothing shared.
            static LAST: RefCell<Option<Arc<Memory>>> = const { RefCell::new(None) };
        }
        let now = Moment::now(clock);
        let repeat = |last: &RefCell<Option<Arc<Memory>>>| {
            let mut last = last.borrow_mut();
            if !last.as_ref().is_some_and(|memory| memory.answers(question, now)) {
                *last = self
                    .place(question)
                    .lock()
                    .as_ref()
                    .filter(|memory| memory.answers(question, now))
                    .cloned();
            }
            last.as_ref().map(|memory| memory.write(now, outcomes)).is_some()
        };
        LAST.try_with(repeat).unwrap_or(false)
    }

    pub(super) fn remember(&self, question: Question, asked: Moment, clock: &Clock, outcomes: &[Outcome]) {
        let denials: SmallVec<_> =
            crate::store::denials(outcomes).map(|(position, denial)| (position, *denial)).collect();
        let holds_us = denials
            .iter()
            .flat_map(|(_, denial): &(_, Denial)| [denial.wait_us, denial.closed_us])
            .filter(|&us| us > 0)
            .fold(LONGEST_US, u64::min);
        *self.place(question).lock() =
            Some(Arc::new(Memory { question, asked, answered_us: clock.now().us, holds_us, denials }));
    }
}
