//! Threads that race on a stopped clock admit exactly the limit.

use std::sync::Barrier;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::thread;

use ratelimit_core::{Limiter, ManualClock, Reason, Rule, key};
use ratelimit_workspace::scenarios::{Stage, ms};

use crate::ways::WAYS;

const THREADS: usize = 4;

const POLICIES_OF_2000: [&str; 6] = [
    "2000/h",
    "2000/h fixed",
    "1/h burst 2000",
    "1/h burst 2000 stepped",
    "2000/h lockout",
    "9000/h; 1/h burst 2000",
];

/// Runs `work` on each of the threads at once, and adds up what they return.
fn race(work: impl Fn(usize) -> usize + Sync) -> usize {
    let (start, work) = (&Barrier::new(THREADS), &work);
    thread::scope(|scope| {
        let run = |number| {
            scope.spawn(move || {
                start.wait();
                work(number)
            })
        };
        let threads: Vec<_> = (0..THREADS).map(run).collect();
        threads.into_iter().map(|thread| thread.join().unwrap()).sum()
    })
}

/// Runs `work` while another thread repeats `disturb`.
fn beside<T>(disturb: impl Fn(u64) + Sync, work: impl FnOnce() -> T) -> T {
    struct Stop<'a>(&'a AtomicBool);
    impl Drop for Stop<'_> {
        fn drop(&mut self) {
            self.0.store(true, SeqCst);
        }
    }
    let stopped = AtomicBool::new(false);
    thread::scope(|scope| {
        scope.spawn(|| (0..).take_while(|_| !stopped.load(SeqCst)).for_each(&disturb));
        let _stop = Stop(&stopped);
        work()
    })
}

#[test]
fn threads_on_one_key_admit_exactly_the_limit() {
    for policy in POLICIES_OF_2000 {
        let Stage { limiter, .. } = Stage::new(Limiter::builder(), policy);
        let passes = race(|n| (0..1_500).filter(|_| WAYS[n].call(&limiter, &[(0, 1)]).is_ok()).count());
        assert_eq!(passes, 2_000, "under `{policy}`");
    }
}

#[test]
fn two_keys_in_opposite_orders_are_charged_together() {
    for policy in POLICIES_OF_2000 {
        let stage = Stage::new(Limiter::builder().policy("b", "1/h burst 5000"), policy);
        let (limiter, id) = (&stage.limiter, 7);
        let passes = race(|n| {
            let mut keys = [key!("a:{id}"), key!("b:{id}")];
            keys.rotate_left(n % 2);
            (0..1_000).filter(|_| limiter.check_all(keys.each_ref()).is_ok()).count()
        });
        assert_eq!(passes, 2_000, "under `{policy}`");
        stage.left("b:7", 3_000);
    }
}

#[test]
fn every_key_admits_its_limit_while_the_table_grows() {
    let Stage { limiter, .. } = Stage::new(Limiter::builder(), "1/h burst 3");
    let passes = race(|n| {
        let pair = |id: u32| [key!("a:{id}"), key!("a:{id + 1}")];
        let passes = |&id: &u32| match n {
            0 => limiter.check_all(pair(id)).is_ok(),
            1 => limiter.check_all([key!("a:{id + 1}"), key!("a:{id}")]).is_ok(),
            _ => pair(id).map(|key| limiter.check(key).is_ok())[0],
        };
        (0..30_000).step_by(2).filter(passes).count()
    });
    let spent = |id| 3 - limiter.peek(key!("a:{id}")).unwrap().remaining();
    assert_eq!(passes as u64, (0..30_000).step_by(2).map(spent).sum::<u64>());
    assert!((0..30_000).step_by(2).all(|id| spent(id).max(spent(id + 1)) == 3));
}

#[test]
fn live_keys_keep_their_counts_while_recovered_ones_are_swept() {
    let clock = ManualClock::new();
    let rule = Rule::new().limit("1/300day burst 30").tier("brief", "1/ms");
    let limiter = Limiter::builder().rule("a", rule).clock(clock.clone()).build().unwrap();
    let churn = |id| {
        limiter.check(key!("a:brief{id}").tier("brief")).unwrap();
        clock.advance(ms(1));
    };
    let hammer = |_| (0..30_000).filter(|n| limiter.check(key!("a:{n % 1_000}")).is_ok()).count();
    assert_eq!(beside(churn, || race(hammer)), 30_000);
}

#[test]
fn heavy_keys_keep_their_counts_while_light_ones_are_displaced() {
    let stage = Stage::new(Limiter::builder().max_keys(600), "1/h burst 200");
    let limiter = &stage.limiter;
    for id in 0..200 {
        stage.pass(key!("a:{id}").cost(100));
    }
    let flood = |id| _ = limiter.check_all([key!("a:x{id}"), key!("a:y{id}")]);
    let hammer = |_| (0..20_000).filter(|n| limiter.check(key!("a:{n % 200}")).is_ok()).count();
    assert_eq!(beside(flood, || race(hammer)), 200 * 100);
}

#[test]
fn a_full_table_admits_exactly_max_keys_heavy_keys() {
    let Stage { limiter, .. } = Stage::new(Limiter::builder().max_keys(700), "1/h");
    let passes = race(|n| {
        let refusals = (0..400).filter_map(|id| limiter.check(key!("a:{n}:{id}")).err());
        400 - refusals.inspect(|limited| assert_eq!(limited.reason(), Reason::StoreUnavailable)).count()
    });
    assert_eq!(passes, 700);
}

#[test]
fn a_policy_that_keeps_changing_admits_exactly_the_limit() {
    for spellings in [["1/h burst 9000", "3/2h burst 9000"], ["9000/h", "9000/h; 99999/day fixed"]] {
        let Stage { limiter, .. } = Stage::new(Limiter::builder(), spellings[0]);
        let change = |round| limiter.set_policy("a", spellings[round as usize % 2]).unwrap();
        let hammer = |n: usize| (0..4_000).filter(|_| WAYS[n].call(&limiter, &[(0, 1)]).is_ok()).count();
        assert_eq!(beside(change, || race(hammer)), 9_000, "under {spellings:?}");
    }
}

#[test]
fn calls_in_flight_never_pass_the_cap_and_every_slot_comes_back() {
    let stage = Stage::new(Limiter::builder(), "2 concurrent");
    let (limiter, in_flight) = (&stage.limiter, AtomicU64::new(0));
    let passes = race(|_| {
        let run = |_permit| {
            assert!(in_flight.fetch_add(1, SeqCst) < 2);
            in_flight.fetch_sub(1, SeqCst);
        };
        (0..5_000).filter_map(|_| limiter.check("a:x").map(run).ok()).count()
    });
    assert!(passes >= 2);
    stage.left("a:x", 2);
}

#[test]
fn racing_refunds_return_exactly_what_was_charged() {
    for policy in POLICIES_OF_2000 {
        let stage = Stage::new(Limiter::builder(), policy);
        let limiter = &stage.limiter;
        race(|_| (0..400).map(|_| limiter.check(key!("a:x").cost(3)).unwrap().settle(1)).count());
        stage.left("a:x", 400);
    }
}
