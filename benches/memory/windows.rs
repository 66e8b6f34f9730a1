//! The window algorithms beside other crates', which governor has no twin for.

use std::time::Duration;

use rate_net::Algorithm;
use trypema::local::LocalRateLimiterProvider;
use trypema::{BucketSize, RateLimit, RateLimitDecision, RateLimiterBuilder, WindowSize};

use crate::harness::{Load, line, row};
use crate::keyed::limited;
use crate::peers;

limited! { "100000/100s";
    few_sliding(email: str) = "few_sliding:{email}";
    many_sliding(email: str) = "many_sliding:{email}";
}
limited! { "100000/100s fixed";
    few_fixed(email: str) = "few_fixed:{email}";
    many_fixed(email: str) = "many_fixed:{email}";
}

fn rate_net(algorithm: Algorithm) -> impl Fn(&String) -> bool {
    let builder =
        rate_net::RateLimiter::builder().algorithm(algorithm).quota(100_000, Duration::from_secs(100));
    let limiter = builder.eviction(rate_net::Eviction::unbounded()).build();
    move |email| limiter.check_bytes(email).is_allow()
}

fn trypema() -> impl Fn(&String) -> bool {
    let builder = LocalRateLimiterProvider::builder().window_size(WindowSize::seconds_or_panic(100));
    let provider = builder.bucket_size(BucketSize::seconds_or_panic(1)).disable_cleanup().build().unwrap();
    let rate = RateLimit::per_second_or_panic(1_000.0);
    move |email| matches!(provider.absolute().inc(email, &rate, 1), RateLimitDecision::Allowed)
}

pub fn run() {
    line("**Windows, text keys**", "", "", "**rate-net**", "**trypema**");
    type Ours = fn(&str) -> Result<(), ratelimit_core::RateLimited>;
    for (count, sliding, fixed) in
        [(1_000, few_sliding as Ours, few_fixed as Ours), (1_000_000, many_sliding, many_fixed)]
    {
        let load = Load::uniform(count, peers::email);
        let (ours, rate_net_log, trypema) =
            (|email: &String| sliding(email).is_ok(), rate_net(Algorithm::SlidingWindowLog), trypema());
        let timers = || [load.of(ours), load.of(&rate_net_log), load.of(&trypema)];
        // Calls in the same hundredth of a period are one run, which is less to keep than in real use.
        drop(timers());
        std::thread::sleep(Duration::from_secs(1));
        row(&format!("sliding window with several runs, {count} keys"), &timers());
        row(
            &format!("fixed window, {count} keys"),
            &[load.of(|email| fixed(email).is_ok()), load.of(rate_net(Algorithm::FixedWindow))],
        );
    }
}
