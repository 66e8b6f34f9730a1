//! The window algorithms beside other crates', which governor has no twin for.

use std::time::Duration;

use rate_net::Algorithm;
use trypema::local::LocalRateLimiterProvider;
use trypema::{BucketSize, RateLimit, RateLimitDecision, RateLimiterBuilder, WindowSize};

use crate::harness::{Load, line, row};
use crate::keyed::limited;
use crate::peers;

limited! { "100000/h";
    few_sliding(email: str) = "few_sliding:{email}";
    many_sliding(email: str) = "many_sliding:{email}";
}
limited! { "100000/h fixed";
    few_fixed(email: str) = "few_fixed:{email}";
    many_fixed(email: str) = "many_fixed:{email}";
}

fn rate_net(algorithm: Algorithm) -> impl Fn(&String) -> bool {
    let builder =
        rate_net::RateLimiter::builder().algorithm(algorithm).quota(100_000, Duration::from_secs(3_600));
    let limiter = builder.eviction(rate_net::Eviction::unbounded()).build();
    move |email| limiter.check_bytes(email).is_allow()
}

fn trypema() -> impl Fn(&String) -> bool {
    let builder = LocalRateLimiterProvider::builder().window_size(WindowSize::hours_or_panic(1));
    let provider = builder.bucket_size(BucketSize::seconds_or_panic(36)).disable_cleanup().build().unwrap();
    let rate = RateLimit::per_hour_or_panic(100_000.0);
    move |email| matches!(provider.absolute().inc(email, &rate, 1), RateLimitDecision::Allowed)
}

pub fn run() {
    line("**Windows, text keys**", "", "", "**rate-net**", "**trypema**");
    type Ours = fn(&str) -> Result<(), ratelimit_core::RateLimited>;
    for (count, sliding, fixed) in
        [(1_000, few_sliding as Ours, few_fixed as Ours), (1_000_000, many_sliding, many_fixed)]
    {
        let load = Load::uniform(count, peers::email);
        row(
            &format!("sliding window, {count} keys"),
            &[
                load.of(|email| sliding(email).is_ok()),
                load.of(rate_net(Algorithm::SlidingWindowLog)),
                load.of(trypema()),
            ],
        );
        row(
            &format!("fixed window, {count} keys"),
            &[load.of(|email| fixed(email).is_ok()), load.of(rate_net(Algorithm::FixedWindow))],
        );
    }
}
