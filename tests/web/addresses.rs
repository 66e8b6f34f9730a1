//! Who the client is. The tests' own connections come from 127.0.0.1.

use ratelimit_core::{ErrorKind, TrustedProxies};
use ratelimit_workspace::Logs;

use crate::harness::{Framework, Setup, in_each_framework};

const FORWARDED_FOR: &str = "x-forwarded-for";

fn loopback() -> TrustedProxies {
    TrustedProxies::new(["127.0.0.1", "10.0.0.0/8"]).unwrap()
}

/// Asserts who the client is for each header, whose lines are separated by `|`.
async fn assert_clients(framework: Framework, proxies: TrustedProxies, header: &str, cases: &[(&str, &str)]) {
    let server = Setup::site("unlimited").proxies(proxies).start(framework);
    for (lines, client) in cases {
        let reply = server.get_with("/ip", header, &lines.split('|').collect::<Vec<_>>()).await;
        assert_eq!(reply.body, *client, "{lines}");
    }
}

in_each_framework! {
    async fn by_default_no_header_is_believed(framework) {
        let logs = Logs::everywhere();
        let server = Setup::handlers("1/min").start(framework);
        assert_eq!(server.get_with("/ip", FORWARDED_FOR, &["192.0.2.1"]).await.body, "127.0.0.1");
        let forged = [(FORWARDED_FOR, "192.0.2.2"), ("x-real-ip", "192.0.2.3"), ("forwarded", "for=192.0.2.4")];
        for (header, line) in forged {
            assert_eq!(server.get_with("/ip", header, &[line]).await.status, 429);
        }
        // Only some requests are looked at.
        for _ in 0..256 {
            server.get_with("/open", FORWARDED_FOR, &["192.0.2.1"]).await;
        }
        ratelimit_workspace::eventually(|| !logs.containing("until `TrustedProxies` is added").is_empty());
    }

    async fn a_peer_that_is_not_a_proxy_is_not_believed(framework) {
        let elsewhere = TrustedProxies::new(["10.0.0.0/8"]).unwrap();
        assert_clients(framework, elsewhere, FORWARDED_FOR, &[("192.0.2.1, 10.0.0.1", "127.0.0.1")]).await;
    }

    async fn the_client_is_the_first_stranger_from_the_right(framework) {
        let cases = [
            ("192.0.2.1", "192.0.2.1"),
            ("192.0.2.9, 192.0.2.1, 10.1.1.1,10.2.2.2", "192.0.2.1"),
            ("192.0.2.9|192.0.2.1|10.1.1.1", "192.0.2.1"),
            ("192.0.2.1:4711, ::ffff:10.1.1.1", "192.0.2.1"),
            ("[2001:db8::1]:4711", "2001:db8::1"),
            ("2001:db8::1", "2001:db8::1"),
            ("10.1.1.1", "10.1.1.1"),
            ("192.0.2.9, unknown, 10.1.1.1", "10.1.1.1"),
            ("192.0.2.9,", "127.0.0.1"),
            ("192.0.2.9|", "127.0.0.1"),
        ];
        assert_clients(framework, loopback(), FORWARDED_FOR, &cases).await;
    }

    async fn proxies_can_be_counted_or_private(framework) {
        let cases = [("192.0.2.9, 192.0.2.1, 198.51.100.1", "192.0.2.1")];
        assert_clients(framework, TrustedProxies::hops(2), FORWARDED_FOR, &cases).await;
        let cases = [("192.0.2.9, 172.32.0.1, fd00::1, 172.31.0.1, 192.168.0.1", "172.32.0.1")];
        assert_clients(framework, TrustedProxies::private_networks(), FORWARDED_FOR, &cases).await;
    }

    async fn only_the_named_header_is_read(framework) {
        let nginx = loopback().header("X-Real-IP").unwrap();
        assert_clients(framework, nginx.clone(), "x-real-ip", &[("192.0.2.9|192.0.2.1", "192.0.2.1")]).await;
        assert_clients(framework, nginx, FORWARDED_FOR, &[("192.0.2.9", "127.0.0.1")]).await;
    }

    async fn the_forwarded_header_is_read_with_its_quoting(framework) {
        let cases = [
            (r#"for=192.0.2.9, proto=https;For="[2001:db8::1]:80", for=10.1.1.1"#, "2001:db8::1"),
            (r#"for="192.0.2.9, for=192.0.2.1"#, "192.0.2.1"),
            (r#"for=192.0.2.1;host="a,for=192.0.2.9;b=""#, "192.0.2.1"),
            (r#"for=192.0.2.1;host="a,for=192.0.2.9;b=\"""#, "127.0.0.1"),
            ("for=192.0.2.9, for=_hidden", "127.0.0.1"),
            ("for=192.0.2.9, proto=https", "127.0.0.1"),
        ];
        assert_clients(framework, loopback().header("Forwarded").unwrap(), "forwarded", &cases).await;
    }

    async fn mapped_addresses_are_apart_and_an_ipv6_network_is_one_client(framework) {
        for (setup, path) in [(Setup::handlers("1/min"), "/ip"), (Setup::site("1/min"), "/open")] {
            let server = setup.proxies(loopback()).start(framework);
            for (client, status) in [
                ("::ffff:192.0.2.1", 200),
                ("::ffff:192.0.2.2", 200),
                ("192.0.2.1", 429),
                ("2001:db8:0:1::1", 200),
                ("2001:db8:0:1:ffff::2", 429),
                ("2001:db8:0:2::1", 200),
            ] {
                assert_eq!(server.get_with(path, FORWARDED_FOR, &[client]).await.status, status, "{client}");
            }
        }
    }

    async fn nothing_that_a_client_writes_buys_a_fresh_allowance(framework) {
        let server = Setup::site("1/min").proxies(loopback()).start(framework);
        assert_eq!(server.get_with("/open", FORWARDED_FOR, &["192.0.2.1"]).await.status, 200);
        let mut random = fastrand::Rng::with_seed(1);
        let pieces: [&[u8]; 12] =
            [b"198.51.100.7", b"10.0.0.1", b"::1", b",", b" ", b"\"", b"[", b"]", b":", b"\\", b"\xff", b"for="];
        for round in 0..200 {
            let count = if round % 50 == 0 { 5_000 } else { random.usize(..12) };
            let forged: Vec<u8> = (0..count).flat_map(|_| pieces[random.usize(..12)]).copied().collect();
            let appended = [&forged, format!(", 192.0.2.1:{round}").as_bytes()].concat();
            let mut repeated = vec![forged[..forged.len().min(100)].to_vec(); round % 40];
            repeated.push(b"192.0.2.1".into());
            for lines in [vec![appended], repeated] {
                assert_eq!(server.get_with("/open", FORWARDED_FOR, &lines).await.status, 429, "round {round}");
            }
        }
    }

    async fn entries_that_are_not_addresses_all_count_against_the_proxy(framework) {
        let server = Setup::site("1/min").proxies(loopback()).start(framework);
        assert_eq!(server.get("/open").await.status, 200);
        for line in [&b""[..], b"\xff\xfe", b"[", b"[]:", b":", b"1.2.3", b"1.2.3.256", b"01.2.3.4", b"\"", b"::g"] {
            assert_eq!(server.get_with("/open", FORWARDED_FOR, &[line]).await.status, 429, "{line:?}");
        }
    }
}

#[test]
fn a_bad_setting_is_named() {
    for (error, expected) in [
        (TrustedProxies::new(["10.0.0.0/8", "10.0.0.0/33"]), "`10.0.0.0/33` is not an address or a network"),
        (TrustedProxies::new(["proxy\n"]), "`proxy\\n` is not an address"),
        (TrustedProxies::new(["0.0.0.0/0"]), "would let any client claim any address"),
        (loopback().header("X Real IP"), "`X Real IP` is not a header's name"),
    ] {
        let error = error.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Invalid);
        assert!(error.to_string().contains(expected), "{error}");
    }
}
