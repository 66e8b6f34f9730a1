//! `RateLimitLayer`, as a tower layer and as actix-web middleware.

use std::time::Duration;

use ratelimit_core::{RateLimitHeadersLayer, RateLimitLayer, Rule};

use crate::harness::{Setup, in_each_framework};

fn by_user(layer: RateLimitLayer) -> RateLimitLayer {
    layer.key(|request| request.header("x-user").map(str::to_owned))
}

async fn eventually(condition: impl AsyncFn() -> bool) {
    let poll = async {
        while !condition().await {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(20), poll).await.expect("the condition never held");
}

in_each_framework! {
    async fn one_allowance_covers_every_route_before_extractors_run(framework) {
        let server = Setup::site("1/min").start(framework);
        assert_eq!(server.get("/open").await.body, "open");
        for path in ["/ip", "/above/not-a-number", "/nowhere"] {
            server.get(path).await.assert_standard(path);
        }
        assert!(server.limiter.reset("site:127.0.0.1").unwrap());
        assert_eq!(server.get("/open").await.status, 200);
    }

    async fn servers_with_their_own_limiters_are_isolated(framework) {
        for server in [(); 2].map(|()| Setup::handlers("1/min").start(framework)) {
            assert_eq!(server.second("/ip").await.status, 429);
            assert_eq!(server.limiter.peek("api:127.0.0.1").unwrap().remaining(), 0);
        }
    }

    async fn requests_with_no_subject_are_limited_by_address_and_apart(framework) {
        let server = Setup::site("1/min").layer(by_user).start(framework);
        for (user, status) in [("alice", 200), ("alice", 429), ("bob", 200), ("127.0.0.1", 200)] {
            assert_eq!(server.get_with("/open", "x-user", &[user]).await.status, status, "{user}");
        }
        assert_eq!(server.second("/open").await.status, 429);
        assert!(server.limiter.reset("site:anonymous:127.0.0.1").unwrap());

        server.get_with("/open", "x-user", &["anonymous:192.0.2.1"]).await;
        assert_eq!(server.limiter.peek("site:anonymous:192.0.2.1").unwrap().remaining(), 1);
    }

    async fn a_subject_never_chooses_the_rule(framework) {
        let server = Setup::site("1/min").layer(by_user).start(framework);
        server.limiter.set_policy("site:admin", "unlimited").unwrap();
        for status in [200, 429] {
            assert_eq!(server.get_with("/open", "x-user", &["admin"]).await.status, status);
        }
    }

    async fn requests_can_be_skipped_weighed_and_tiered(framework) {
        let options = |layer: RateLimitLayer| {
            (layer.skip_if(|request| request.method() == "GET" && request.path() == "/open"))
                .cost(|_| 4)
                .tier(|request| request.header("x-plan").map(str::to_owned))
        };
        let server = Setup::site("5/min").layer(options).headers(RateLimitHeadersLayer).start(framework);
        server.limiter.set_rule("site", Rule::new().tier("pro", "100/min")).unwrap();
        let refusal = server.second("/ip").await;
        assert_eq!((refusal.status, refusal.figures()), (429, ["5", "1", "60"]));
        assert_eq!(server.second("/open").await.status, 200);
        assert_eq!(server.get_with("/ip", "x-plan", &["pro"]).await.figures(), ["100", "92", "60"]);
    }

    async fn a_request_waits_its_turn_without_holding_up_others(framework) {
        let patient = |layer| by_user(layer).wait(Duration::from_secs(90));
        let server = Setup::new("1/min", "9/min").layer(patient).headers(RateLimitHeadersLayer).start(framework);
        assert_eq!(server.get("/ip").await.status, 200);

        // The turn after next is too far off, so of these one waits and the other is refused.
        let mut requests = tokio::task::JoinSet::new();
        for client in [server.client.clone(), server.client.clone()] {
            requests.spawn(async move { client.get("/ip").await });
        }
        assert_eq!(requests.join_next().await.unwrap().unwrap().status, 429);
        assert_eq!(server.get_with("/open", "x-user", &["bob"]).await.status, 200);
        assert!(requests.try_join_next().is_none());

        server.clock.advance(Duration::from_secs(60));
        let reply = requests.join_next().await.unwrap().unwrap();
        assert_eq!((reply.status, reply.figures()), (200, ["1", "0", "60"]));
    }

    async fn a_slot_is_held_until_the_body_ends(framework) {
        let server = Setup::site("1 concurrent").start(framework);
        let is_free = async || server.limiter.peek("site:127.0.0.1").unwrap().remaining() == 1;
        let mut streaming = server.request("/stream").send().await.unwrap();
        assert!(streaming.chunk().await.unwrap().is_some());
        let refusal = server.get("/open").await;
        assert_eq!((refusal.status, refusal.header("retry-after")), (429, ""));

        drop(streaming);
        eventually(is_free).await;
        assert_eq!(server.get("/open").await.status, 200);
        eventually(is_free).await;
    }
}
