#[path = "../../examples/gateway/gateway.rs"]
mod example;
#[path = "../../examples/gateway/provider.rs"]
mod provider;

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::time::Duration;

use provider::Provider;
use ratelimit_core::{Key, Limiter, ManualClock, Rule};
use ratelimit_workspace::scenarios::{mins, secs};
use ratelimit_workspace::{Store, eventually, on_each_store};
use tokio::task::{JoinHandle, JoinSet};

use crate::{client, serve};

on_each_store!(async:
    the_allowance_is_used_and_never_exceeded_and_no_caller_starves,
    the_limit_on_calls_holds_for_short_prompts,
    a_tenant_has_twenty_in_flight_until_their_streams_end_and_settle,
    callers_wait_in_order_until_their_deadline,
    the_providers_refusal_pauses_every_caller,
);

const MODEL: &str = "model:large";

/// A gateway and its provider, on one manual time.
struct Site {
    limiter: Limiter,
    clock: ManualClock,
    seconds: Arc<AtomicU64>,
    provider: Arc<Provider>,
    provider_url: String,
    url: String,
    client: reqwest::Client,
}

/// A response's status and `Retry-After`.
type Answer = (u16, Option<u64>);

impl Site {
    async fn start(store: Store<'_>) -> Arc<Self> {
        let (clock, seconds) = (ManualClock::new(), Arc::new(AtomicU64::new(0)));
        let builder = store().rule("model", Rule::new().tier("tokens", "200000/min"));
        let (limiter, time) = (builder.clock(clock.clone()).build().unwrap(), Arc::clone(&seconds));
        let provider = Arc::new(Provider::new(move || secs(time.load(SeqCst))));
        let provider_url = serve(Arc::clone(&provider).router()).await;
        let url = serve(example::router(limiter.clone(), provider_url.clone()).unwrap()).await;
        Arc::new(Self { limiter, clock, seconds, provider, provider_url, url, client: client() })
    }

    fn advance(&self, seconds: u64) {
        self.seconds.fetch_add(seconds, SeqCst);
        self.clock.advance(secs(seconds));
    }

    /// Sends a prompt, and reads the whole reply.
    fn ask(&self, tenant: usize, words: usize) -> JoinHandle<Answer> {
        let request = self.client.post(format!("{}/{tenant}/large", self.url)).body("a ".repeat(words));
        tokio::spawn(async move {
            let response = request.send().await.unwrap();
            let retry =
                response.headers().get("retry-after").map(|text| text.to_str().unwrap().parse().unwrap());
            let (status, reply) = (response.status().as_u16(), response.text().await.unwrap());
            assert!(status != 200 || reply == "a\n".repeat(words.min(150)));
            (status, retry)
        })
    }

    fn left(&self, key: &str) -> u64 {
        self.limiter.peek(key).unwrap().remaining()
    }

    /// Through a tier that has only the limit on tokens, and so shares its count.
    fn tokens_left(&self) -> u64 {
        self.limiter.peek(Key::from(MODEL).tier("tokens")).unwrap().remaining()
    }

    /// Waits until the queue is long enough that a call of `cost` would be told to retry in `retry`.
    fn until_queued(&self, cost: u64, retry: Duration) {
        eventually(|| {
            self.limiter.check(Key::from(MODEL).cost(cost)).unwrap_err().retry_after() == Some(retry)
        });
    }

    /// The second and the tokens of each call that the provider has served.
    fn served(&self) -> Vec<(u64, usize)> {
        self.provider.served.lock().unwrap().iter().map(|call| (call.at.as_secs(), call.tokens)).collect()
    }

    /// Has a worker for each of `prompts` call without a pause for three minutes, and returns how
    /// often each was served.
    async fn flat_out(self: &Arc<Self>, prompts: &[usize], is_saturated: fn(&Self) -> bool) -> Vec<u64> {
        let counts: Arc<[AtomicU64]> = prompts.iter().map(|_| 0.into()).collect();
        let mut workers = JoinSet::new();
        for (worker, &words) in prompts.iter().enumerate() {
            let (site, counts) = (Arc::clone(self), Arc::clone(&counts));
            workers.spawn(async move {
                while site.ask(worker % 2, words).await.unwrap() == (200, None) {
                    counts[worker].fetch_add(1, SeqCst);
                }
            });
        }
        let is_idle = || self.left("tenant:0") + self.left("tenant:1") == 40;
        for step in 0..9 {
            self.advance(if step == 0 { 0 } else { 20 });
            eventually(|| is_idle() && is_saturated(self));
            // Time must not jump while a call is between the gateway and the provider.
            self.limiter.lock(MODEL, secs(20)).unwrap();
            eventually(is_idle);
        }
        assert!(workers.try_join_next().is_none(), "a caller was refused");
        assert_eq!(self.provider.refusals.load(SeqCst), 0);
        counts.iter().map(|count| count.load(SeqCst)).collect()
    }
}

async fn the_allowance_is_used_and_never_exceeded_and_no_caller_starves(store: Store<'_>) {
    let site = Site::start(store).await;
    let prompts: Vec<_> = (0..50).map(|worker| if worker < 3 { 6_000 } else { 100 + worker * 20 }).collect();
    let counts = site.flat_out(&prompts, |site| site.tokens_left() < 6_200).await;
    let tokens: usize = site.served().iter().map(|(_, tokens)| tokens).sum();
    assert!(tokens >= 3 * 200_000 * 95 / 100, "{tokens} tokens in three minutes");
    assert!(counts.iter().all(|&count| count >= 2), "{counts:?}");
}

async fn the_limit_on_calls_holds_for_short_prompts(store: Store<'_>) {
    let site = Site::start(store).await;
    site.flat_out(&[3; 8], |site| site.left(MODEL) == 0).await;
    assert_eq!(site.served().len(), 3 * 500);
}

async fn a_tenant_has_twenty_in_flight_until_their_streams_end_and_settle(store: Store<'_>) {
    let site = Site::start(store).await;
    let stall = site.provider.generating.write().await;
    let mut calls: Vec<_> = (0..25).map(|_| site.ask(0, 10)).collect();
    eventually(|| site.served().len() >= 20);
    calls.push(site.ask(1, 10));
    eventually(|| site.left("tenant:1") == 19 && site.served().len() >= 21);
    assert_eq!((site.served().len(), site.left("tenant:0")), (21, 0));
    drop(stall);
    for call in calls {
        assert_eq!(call.await.unwrap(), (200, None));
    }
    assert_eq!((site.tokens_left(), site.left("tenant:0")), (200_000 - 26 * 20, 20));
}

async fn callers_wait_in_order_until_their_deadline(store: Store<'_>) {
    let site = Site::start(store).await;
    site.ask(0, 100_000).await.unwrap();
    let large = site.ask(0, 150_000);
    site.until_queued(160_000, mins(2));
    // It would fit now, but only by making the large one wait longer.
    let small = site.ask(1, 60_000);
    site.until_queued(100_000, mins(2));
    let too_late = site.ask(1, 190_000);
    site.until_queued(120_000, mins(3));
    assert_eq!(site.ask(1, 190_000).await.unwrap(), (429, Some(180)));
    for call in [large, small] {
        site.advance(60);
        assert_eq!(call.await.unwrap(), (200, None));
    }
    assert_eq!(too_late.await.unwrap(), (429, Some(60)));
    assert_eq!(site.served(), [(0, 100_150), (60, 150_150), (120, 60_150)]);
}

async fn the_providers_refusal_pauses_every_caller(store: Store<'_>) {
    let site = Site::start(store).await;
    let elsewhere = site.client.post(format!("{}/complete", site.provider_url)).header("model", "large");
    elsewhere.body("a ".repeat(199_850)).send().await.unwrap();
    site.advance(10);
    assert_eq!(site.ask(0, 10).await.unwrap(), (429, Some(50)));
    let calls: Vec<_> = (0..5).map(|tenant| site.ask(tenant, 10)).collect();
    site.until_queued(200_000 - 5 * 210 + 1, mins(1));
    site.advance(50);
    for call in calls {
        assert_eq!(call.await.unwrap(), (200, None));
    }
    assert_eq!(site.served()[1..], [(60, 20); 5]);
    assert_eq!(site.provider.refusals.load(SeqCst), 1);
}
