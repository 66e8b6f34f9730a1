//! What responses say.

use std::time::Duration;

use ratelimit_core::{Limiter, RateLimitHeadersLayer, RateLimitLayer};
use ratelimit_workspace::Logs;

use crate::harness::{Setup, in_each_framework};

in_each_framework! {
    async fn retry_after_is_never_zero(framework) {
        let reply = Setup::handlers("5/s burst 1").start(framework).second("/ip").await;
        assert_eq!((reply.status, reply.header("retry-after")), (429, "1"));
    }

    async fn retry_after_is_what_is_left_of_the_window_rounded_up(framework) {
        let server = Setup::handlers("1/min fixed").start(framework);
        server.clock.advance(Duration::from_secs(50));
        assert_eq!(server.second("/ip").await.header("retry-after"), "10");
        server.clock.advance(Duration::from_millis(999));
        assert_eq!(server.get("/ip").await.header("retry-after"), "10");
    }

    async fn a_refusal_describes_the_limit_that_refused(framework) {
        let server = Setup::new("1000/s", "60/min; 100/h").headers(RateLimitHeadersLayer).start(framework);
        for _minute in 0..2 {
            for _ in 0..50 {
                assert_eq!(server.get("/ip").await.status, 200);
            }
            server.clock.advance(Duration::from_secs(60));
        }
        let reply = server.get("/ip").await;
        assert_eq!((reply.header("retry-after"), reply.figures()), ("3480", ["100", "0", "3540"]));
    }

    async fn a_client_that_obeys_retry_after_succeeds(framework) {
        let limiter = Limiter::builder().policy("site", "1/1500ms").build().unwrap();
        let server = Setup { limiter, ..Setup::site("unlimited") }.start(framework);
        let refusal = server.second("/open").await;
        assert_eq!(refusal.status, 429);
        tokio::time::sleep(Duration::from_secs(refusal.header("retry-after").parse().unwrap())).await;
        assert_eq!(server.get("/open").await.status, 200);
    }

    async fn a_refusal_that_waiting_will_not_cure_has_no_retry_after(framework) {
        let reply = Setup::handlers("blocked").start(framework).get("/ip").await;
        assert_eq!(reply.body, r#"{"title":"Too Many Requests","status":429,"detail":"Requests are blocked."}"#);
        assert_eq!((reply.status, reply.header("retry-after"), reply.figures()), (429, "", [""; 3]));
    }

    async fn a_rule_with_no_policy_is_a_500_and_the_log_says_where(framework) {
        let logs = Logs::everywhere();
        let server = Setup::site("1/min").layer(|_| RateLimitLayer::new("stie")).start(framework);
        let reply = server.get("/open").await;
        assert_eq!((reply.status, reply.figures()), (500, [""; 3]));
        ratelimit_workspace::eventually(|| !logs.containing("rule `stie` at tests/web/headers.rs").is_empty());
    }

    async fn a_full_store_is_a_503(framework) {
        let limiter = Limiter::builder().policy("site", "1/min").max_keys(1).build().unwrap();
        limiter.check("site:192.0.2.1").unwrap();
        let reply = Setup { limiter, ..Setup::site("unlimited") }.start(framework).get("/open").await;
        assert_eq!((reply.status, reply.header("content-type")), (503, "application/problem+json"));
    }

    async fn the_subject_is_nowhere_in_a_refusal(framework) {
        let setup = Setup::site("1/min").layer(|layer| layer.key(|_| Some("s3cret".into())));
        let reply = setup.headers(RateLimitHeadersLayer.ietf_draft_10()).start(framework).second("/open").await;
        reply.assert_standard("layer");
        assert!(!format!("{reply:?}").contains("s3cret"));
    }

    async fn responses_that_pass_describe_the_tightest_limit(framework) {
        let server = Setup::new("5/h", "3/min").headers(RateLimitHeadersLayer).start(framework);
        assert_eq!(server.get("/ip").await.figures(), ["3", "2", "60"]);
        assert_eq!(server.get("/open").await.figures(), ["5", "3", "3600"]);
        server.get("/open").await;
        server.get("/open").await;
        let reply = server.get("/ip").await;
        assert_eq!((reply.status, reply.figures()), (200, ["5", "0", "3600"]));
        assert_eq!([reply.header("retry-after"), reply.header("ratelimit")], [""; 2]);
    }

    async fn figures_of_every_length_are_exact(framework) {
        for limit in [1_u64, 10, 100, 1_000, 10_000, 1_000_000_000_000] {
            let server = Setup::site(&format!("{limit}/min fixed")).headers(RateLimitHeadersLayer).start(framework);
            assert_eq!(server.get("/open").await.figures(), [limit, limit - 1, 60].map(|figure| figure.to_string()));
        }
    }

    async fn responses_that_pass_have_no_headers_unless_asked_for_and_limited(framework) {
        assert_eq!(Setup::new("5/h", "3/min").start(framework).get("/ip").await.figures(), [""; 3]);
        let unlimited = Setup::site("unlimited").headers(RateLimitHeadersLayer).start(framework);
        assert_eq!(unlimited.get("/ip").await.figures(), [""; 3]);
    }

    async fn a_handler_that_gets_over_a_refusal_asks_for_no_retry(framework) {
        let server = Setup::handlers("1/min").headers(RateLimitHeadersLayer).start(framework);
        let reply = server.second("/fallback").await;
        assert_eq!((&*reply.body, reply.header("retry-after"), reply.figures()), ("stale", "", ["1", "0", "60"]));
    }

    async fn the_draft_fields_describe_each_kind_of_limit(framework) {
        for (policy, quota, standing) in [
            ("100/min", "q=100;w=60", "r=99;t=60"),
            ("1/s burst 5", "q=5", "r=4;t=1"),
            ("9/month fixed", "q=9", "r=8;t=2678400"),
            ("2 concurrent", r#"q=2;qu="concurrent-requests""#, "r=1;t=0"),
        ] {
            let server = Setup::handlers(policy).headers(RateLimitHeadersLayer.ietf_draft_10()).start(framework);
            let reply = server.get("/ip").await;
            assert_eq!(reply.header("ratelimit-policy"), format!(r#""api";{quota}"#));
            assert_eq!(reply.header("ratelimit"), format!(r#""api";{standing}"#));
        }
    }

    async fn a_rules_name_stays_text_in_the_draft_fields(framework) {
        let name = r#"é";q=9\"#;
        let setup = Setup::site("unlimited").layer(|_| RateLimitLayer::new(name));
        setup.limiter.set_policy(name, "1/min").unwrap();
        let reply = setup.headers(RateLimitHeadersLayer.ietf_draft_10()).start(framework).second("/open").await;
        assert_eq!((reply.status, reply.header("ratelimit")), (429, r#""%C3%A9%22;q=9%5C";r=0;t=60"#));
    }

    async fn too_many_requests_goes_round_a_blanket_error_through_the_layer(framework) {
        let with_layer = || Setup::handlers("1/min").headers(RateLimitHeadersLayer).start(framework);
        assert_eq!(with_layer().second("/blanket").await.status, 500);
        let reply = with_layer().second("/opaque").await;
        reply.assert_standard("replaced");
        assert_eq!(reply.header("x-request-id"), "7");
    }

    async fn too_many_requests_warns_if_it_needs_the_layer(framework) {
        let logs = Logs::everywhere();
        assert_eq!(Setup::handlers("1/min").start(framework).second("/opaque").await.status, 500);
        ratelimit_workspace::eventually(|| !logs.containing("AppError`; add `RateLimitHeadersLayer`").is_empty());
    }
}
