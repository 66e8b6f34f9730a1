//! Wakes futures at a time, on any executor and on either clock.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::task::{Poll, Waker};
use std::time::Duration;

use parking_lot::{Condvar, Mutex, MutexGuard};

use super::system;

/// Wakes one future. A ring that comes before the future listens is kept for it.
#[derive(Default)]
pub(crate) struct Bell(Mutex<BellState>);

#[derive(Default)]
struct BellState {
    rung: bool,
    waker: Option<Waker>,
    alarm_us: Option<u64>,
}

impl Bell {
    pub(crate) fn ring(&self) {
        let mut state = self.0.lock();
        state.rung = true;
        let waker = state.waker.take();
        drop(state);
        if let Some(waker) = waker {
            waker.wake();
        }
    }

    /// Completes at the next ring, or at once after one that it has not yet reported.
    pub(crate) async fn rung(&self) {
        std::future::poll_fn(|context| {
            let mut state = self.0.lock();
            if std::mem::take(&mut state.rung) {
                return Poll::Ready(());
            }
            state.waker = Some(context.waker().clone());
            Poll::Pending
        })
        .await;
    }

    fn address(&self) -> usize {
        std::ptr::from_ref(self).addr()
    }
}

/// The bells that are due to ring, at most one alarm each.
#[derive(Default)]
pub(crate) struct Alarms {
    schedule: Mutex<Schedule>,
    changed: Condvar,
}

#[derive(Default)]
struct Schedule {
    due: BTreeMap<(u64, usize), Arc<Bell>>,
    has_thread: bool,
}

impl Schedule {
    /// Removes the bell's alarm, and returns its time if it had yet to ring.
    fn remove(&mut self, bell: &Bell) -> Option<u64> {
        let at_us = bell.0.lock().alarm_us.take()?;
        self.due.remove(&(at_us, bell.address())).map(|_| at_us)
    }

    fn next_us(&self) -> Option<u64> {
        self.due.first_key_value().map(|((at_us, _), _)| *at_us)
    }
}

impl Alarms {
    pub(super) fn set(&self, bell: &Arc<Bell>, at_us: u64) {
        let mut schedule = self.schedule.lock();
        let at_us = schedule.remove(bell).map_or(at_us, |set_us| set_us.min(at_us));
        bell.0.lock().alarm_us = Some(at_us);
        schedule.due.insert((at_us, bell.address()), Arc::clone(bell));
        if schedule.next_us() == Some(at_us) {
            self.changed.notify_one();
        }
    }

    pub(super) fn cancel(&self, bell: &Bell) {
        let mut schedule = self.schedule.lock();
        schedule.remove(bell);
        if schedule.due.is_empty() {
            self.changed.notify_one();
        }
    }

    pub(super) fn ring_until(&self, now_us: u64) {
        ring_due(&mut self.schedule.lock(), now_us);
    }

    /// Sets an alarm, and starts a thread that lasts as long as there are any.
    pub(super) fn set_on_system_clock(self: &Arc<Self>, bell: &Arc<Bell>, at_us: u64) {
        self.set(bell, at_us);
        if std::mem::replace(&mut self.schedule.lock().has_thread, true) {
            return;
        }
        let alarms = Arc::clone(self);
        if std::thread::Builder::new()
            .name("ratelimit-timer".into())
            .spawn(move || alarms.keep_time())
            .is_err()
        {
            // The waiter looks again and sets another alarm, so it still meets its deadline.
            self.schedule.lock().has_thread = false;
            bell.ring();
        }
    }

    fn keep_time(&self) {
        let mut schedule = self.schedule.lock();
        while let Some(next_us) = schedule.next_us() {
            let now_us = system::now().us;
            if next_us <= now_us {
                ring_due(&mut schedule, now_us);
            } else {
                self.changed.wait_for(&mut schedule, Duration::from_micros(next_us - now_us));
            }
        }
        schedule.has_thread = false;
    }
}

fn ring_due(schedule: &mut MutexGuard<'_, Schedule>, now_us: u64) {
    while let Some(first) = schedule.due.first_entry().filter(|first| first.key().0 <= now_us) {
        let bell = first.remove();
        // A waker may run its task on the spot.
        MutexGuard::unlocked(schedule, || bell.ring());
    }
}
