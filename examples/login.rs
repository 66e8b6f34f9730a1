//! Login protection: only wrong passwords count, and no number of parallel guesses gets past the count.
//!
//! ```text
//! cargo run --example login
//! ```

use std::net::IpAddr;

use ratelimit_core::{Limiter, RateLimited, rate_limit};

#[derive(Debug)]
pub enum LoginError {
    WrongPassword,
    DatabaseDown,
    TooManyAttempts(RateLimited),
}

impl From<RateLimited> for LoginError {
    fn from(limited: RateLimited) -> Self {
        Self::TooManyAttempts(limited)
    }
}

pub trait Accounts {
    fn verify(&self, account: &str, password: &str) -> impl Future<Output = Result<(), LoginError>>;
}

pub struct Logins<A> {
    pub limiter: Limiter,
    pub accounts: A,
}

impl<A: Accounts> Logins<A> {
    // Each attempt is charged before the password is checked, and refunded unless it was wrong.
    #[rate_limit(
        key = "login:{account.to_lowercase()}:{address}",
        limit = "5/15min lockout 15min",
        count_if = was_wrong,
        limiter = &self.limiter
    )]
    #[rate_limit(key = "login_by_address:{address}", limit = "50/day", count_if = was_wrong)]
    pub async fn log_in(&self, account: &str, password: &str, address: IpAddr) -> Result<(), LoginError> {
        self.accounts.verify(account, password).await
    }
}

fn was_wrong(outcome: &Result<(), LoginError>) -> bool {
    matches!(outcome, Err(LoginError::WrongPassword))
}

struct OneAccount;

impl Accounts for OneAccount {
    async fn verify(&self, account: &str, password: &str) -> Result<(), LoginError> {
        if (account, password) == ("alice", "sesame") { Ok(()) } else { Err(LoginError::WrongPassword) }
    }
}

#[tokio::main]
async fn main() {
    let logins = Logins { limiter: Limiter::default(), accounts: OneAccount };
    let (home, elsewhere) = (IpAddr::from([192, 0, 2, 1]), IpAddr::from([203, 0, 113, 7]));
    let guesses = ["1234", "qwerty", "letmein", "alice", "dragon", "sesame"].map(|guess| (guess, elsewhere));
    for (password, address) in guesses.into_iter().chain([("sesame", home)]) {
        match logins.log_in("alice", password, address).await {
            Ok(()) => println!("{address:>11} {password:8} welcome"),
            Err(LoginError::TooManyAttempts(limited)) => println!("{address:>11} {password:8} {limited}"),
            Err(error) => println!("{address:>11} {password:8} {error:?}"),
        }
    }
}
