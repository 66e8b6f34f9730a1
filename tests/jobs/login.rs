#[expect(dead_code, reason = "its `main` is not called")]
#[path = "../../examples/login.rs"]
mod example;

use std::net::IpAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use example::{Accounts, LoginError, Logins};
use ratelimit_core::{ManualClock, Reason};
use ratelimit_workspace::scenarios::{days, mins};
use ratelimit_workspace::{Store, eventually, on_each_store};
use tokio::sync::RwLock;
use tokio::task::JoinSet;

on_each_store!(async:
    five_wrong_passwords_lock_that_account_from_that_address,
    an_address_has_a_daily_budget,
    correct_logins_and_database_errors_do_not_count,
    five_of_a_hundred_wrong_guesses_at_once_are_checked,
    a_hundred_correct_logins_at_once_leave_no_lock,
);

const HOME: IpAddr = IpAddr::V4(std::net::Ipv4Addr::new(192, 0, 2, 1));

#[derive(Default)]
struct Database {
    checks: AtomicUsize,
    /// Checks stall while this is held for writing.
    answering: RwLock<()>,
}

impl Accounts for Database {
    async fn verify(&self, _: &str, password: &str) -> Result<(), LoginError> {
        self.checks.fetch_add(1, SeqCst);
        drop(self.answering.read().await);
        match password {
            "right" => Ok(()),
            "outage" => Err(LoginError::DatabaseDown),
            _ => Err(LoginError::WrongPassword),
        }
    }
}

fn start(store: Store<'_>) -> (Arc<Logins<Database>>, ManualClock) {
    let clock = ManualClock::new();
    let limiter = store().clock(clock.clone()).build().unwrap();
    (Arc::new(Logins { limiter, accounts: Database::default() }), clock)
}

async fn guess(logins: &Logins<Database>, account: &str) {
    assert!(matches!(logins.log_in(account, "wrong", HOME).await, Err(LoginError::WrongPassword)));
}

async fn refusal(logins: &Logins<Database>, account: &str) -> ratelimit_core::RateLimited {
    match logins.log_in(account, "right", HOME).await {
        Err(LoginError::TooManyAttempts(limited)) => limited,
        other => panic!("{other:?}"),
    }
}

/// Makes a hundred attempts, none of which is answered until all have been let in or refused.
async fn hundred_at_once(logins: &Arc<Logins<Database>>, password: &'static str) {
    let (stall, mut attempts) = (logins.accounts.answering.write().await, JoinSet::new());
    for logins in vec![Arc::clone(logins); 100] {
        attempts.spawn(async move { logins.log_in("alice", password, HOME).await });
    }
    let mut refused = 0;
    eventually(|| {
        refused += std::iter::from_fn(|| attempts.try_join_next()).count();
        refused + logins.accounts.checks.load(SeqCst) == 100
    });
    drop(stall);
    attempts.join_all().await;
}

async fn five_wrong_passwords_lock_that_account_from_that_address(store: Store<'_>) {
    let (logins, clock) = start(store);
    for account in ["alice", "Alice", "ALICE", "alice", "alicE"] {
        guess(&logins, account).await;
    }
    let limited = refusal(&logins, "alice").await;
    assert_eq!((limited.reason(), limited.retry_after()), (Reason::LockedOut, Some(mins(15))));
    logins.log_in("bob", "right", HOME).await.unwrap();
    logins.log_in("alice", "right", [192, 0, 2, 2].into()).await.unwrap();
    clock.advance(mins(15));
    logins.log_in("alice", "right", HOME).await.unwrap();
}

async fn an_address_has_a_daily_budget(store: Store<'_>) {
    let (logins, clock) = start(store);
    for account in 0..50 {
        guess(&logins, &account.to_string()).await;
    }
    let limited = refusal(&logins, "alice").await;
    assert_eq!((limited.rule(), limited.retry_after()), ("login_by_address", Some(days(1))));
    clock.advance(days(1));
    guess(&logins, "alice").await;
}

async fn correct_logins_and_database_errors_do_not_count(store: Store<'_>) {
    let (logins, _) = start(store);
    for _ in 0..4 {
        guess(&logins, "alice").await;
    }
    for _ in 0..100 {
        logins.log_in("alice", "right", HOME).await.unwrap();
        assert!(matches!(logins.log_in("alice", "outage", HOME).await, Err(LoginError::DatabaseDown)));
    }
    guess(&logins, "alice").await;
    assert_eq!(refusal(&logins, "alice").await.reason(), Reason::LockedOut);
}

async fn five_of_a_hundred_wrong_guesses_at_once_are_checked(store: Store<'_>) {
    let (logins, _) = start(store);
    hundred_at_once(&logins, "wrong").await;
    assert_eq!(logins.accounts.checks.load(SeqCst), 5);
    assert_eq!(refusal(&logins, "alice").await.reason(), Reason::LockedOut);
}

async fn a_hundred_correct_logins_at_once_leave_no_lock(store: Store<'_>) {
    let (logins, _) = start(store);
    hundred_at_once(&logins, "right").await;
    assert_eq!(logins.limiter.peek_async("login:alice:192.0.2.1").await.unwrap().remaining(), 5);
    logins.log_in("alice", "right", HOME).await.unwrap();
}
