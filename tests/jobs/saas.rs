#[path = "../../examples/saas/api.rs"]
mod example;
#[cfg(feature = "metrics")]
#[path = "../../examples/saas/prometheus.rs"]
mod prometheus;

use std::path::PathBuf;
use std::sync::Arc;

use ratelimit_core::{Key, Limiter, ManualClock, Rule};
use ratelimit_workspace::scenarios::{days, secs};
use ratelimit_workspace::{RedisServer, apart, eventually};
use tempfile::TempDir;
use tokio::task::JoinSet;

use crate::{client, serve};

const LIMITS: &str = include_str!("../../examples/saas/limits.toml");

/// Three replicas, each with its own limiter and its URL.
struct Service {
    replicas: Vec<(Limiter, String)>,
    clock: ManualClock,
    client: reqwest::Client,
    file: PathBuf,
    _kept: (RedisServer, TempDir),
}

impl Service {
    async fn start() -> Self {
        let (server, folder, clock) = (RedisServer::start(), TempDir::new().unwrap(), ManualClock::new());
        let (file, customers, mut replicas) = (folder.path().join("limits.toml"), Arc::default(), Vec::new());
        std::fs::write(&file, LIMITS).unwrap();
        for redis in vec![apart(&server.url()); 3] {
            let limiter =
                Limiter::builder().redis(redis).policy_file(&file).clock(clock.clone()).build().unwrap();
            replicas.push((limiter.clone(), serve(example::router(limiter, Arc::clone(&customers))).await));
        }
        Self { replicas, clock, client: client(), file, _kept: (server, folder) }
    }

    fn report(&self, replica: usize, key: &str) -> reqwest::RequestBuilder {
        self.client.get(format!("{}/report", self.replicas[replica % 3].1)).header("x-api-key", key)
    }

    /// How many of `calls` at once pass, spread over the replicas.
    async fn passes(&self, key: &str, calls: usize) -> usize {
        let responses: JoinSet<_> = (0..calls).map(|call| self.report(call, key).send()).collect();
        let statuses = responses.join_all().await.into_iter().map(|response| response.unwrap().status());
        statuses
            .inspect(|status| assert!(*status == 200 || *status == 429))
            .filter(|status| *status == 200)
            .count()
    }

    /// Spends the free plan's month in the first 20 seconds of January.
    async fn spend_the_month(&self) {
        for _ in 0..20 {
            assert_eq!(self.passes("acme-1", 6).await, 5);
            self.clock.advance(secs(1));
        }
        assert_eq!(self.passes("acme-2", 3).await, 0);
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn keys_and_organisations_are_limited_across_the_replicas() {
    let service = Service::start().await;
    assert_eq!(service.passes("acme-1", 30).await, 5);
    assert_eq!(service.passes("acme-2", 30).await, 3);
    assert_eq!(service.passes("globex-1", 30).await, 5);
    assert_eq!(service.report(0, "stranger").send().await.unwrap().status(), 401);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn the_quota_comes_back_on_the_first_of_the_month() {
    let service = Service::start().await;
    service.spend_the_month().await;
    let rest = days(31) - secs(20);
    let refusal = service.report(1, "acme-1").send().await.unwrap();
    assert_eq!(refusal.headers()["retry-after"], rest.as_secs().to_string());
    service.clock.advance(rest - secs(1));
    assert_eq!(service.passes("acme-1", 3).await, 0);
    service.clock.advance(secs(1));
    assert_eq!(service.passes("acme-1", 6).await, 5);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn an_upgrade_applies_on_the_next_call_and_keeps_usage() {
    let service = Service::start().await;
    service.spend_the_month().await;
    let upgrade = service.client.post(format!("{}/upgrade", service.replicas[0].1));
    upgrade.header("x-api-key", "acme-1").send().await.unwrap().error_for_status().unwrap();
    assert_eq!(service.passes("acme-2", 60).await, 50);
    assert_eq!(service.passes("globex-1", 6).await, 5);

    let (limiter, _) = &service.replicas[2];
    limiter.set_rule("organisation", Rule::new().tier("quota", "100000/month fixed")).unwrap();
    let quota = limiter.peek_async(Key::from("organisation:acme").tier("quota")).await.unwrap();
    assert_eq!(quota.remaining(), 100_000 - 150);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn an_edit_of_the_file_reaches_every_replica_and_keeps_usage() {
    let service = Service::start().await;
    service.spend_the_month().await;
    std::fs::write(&service.file, LIMITS.replace("100/month", "102/month")).unwrap();
    for (limiter, _) in &service.replicas {
        eventually(|| limiter.peek(Key::from("organisation:acme").tier("free")).unwrap().remaining() == 2);
    }
    assert_eq!(service.passes("acme-2", 6).await, 2);
}

#[cfg(feature = "metrics")]
#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn prometheus_reads_the_decisions_of_every_replica_and_no_subject() {
    let metrics = serve(prometheus::install().unwrap()).await + "/metrics";
    let service = Service::start().await;
    assert_eq!(service.passes("acme-1", 9).await, 5);
    // The recorder is shared with the other tests, none of which blocks anyone.
    for (limiter, _) in &service.replicas {
        limiter.set_rule("organisation", Rule::new().subject("globex", "blocked")).unwrap();
    }
    assert_eq!(service.passes("globex-1", 7).await, 0);

    let page = service.client.get(metrics).send().await.unwrap().text().await.unwrap();
    let read =
        |name: &str| ratelimit_workspace::series(&page, name).unwrap_or_else(|| panic!("{name}:\n{page}"));
    let decisions = |rule, outcome| {
        read(&format!(r#"ratelimit_decisions_total{{rule="{rule}",outcome="{outcome}",degraded="false"}}"#))
    };
    assert_eq!(decisions("organisation", "blocked"), 7.0);
    assert!(decisions("api_key", "admitted") >= 5.0 && decisions("api_key", "exceeded") >= 4.0);
    assert!(read(r#"ratelimit_store_latency_seconds_bucket{le="+Inf"}"#) >= 1.0);
    assert!(!page.contains("acme") && !page.contains("globex"), "{page}");
}
