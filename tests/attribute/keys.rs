use std::fmt::{self, Display};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, SocketAddrV4, SocketAddrV6};
use std::ops::Deref;
use std::sync::Arc;

use ratelimit_core::{Key, Limiter, key, rate_limit};

use crate::{Fixture, Limited, passes_once};

/// The text of a key under the rule `k`.
fn text(key: Key) -> String {
    let fixture = Fixture::with(Limiter::builder().policy("k", "blocked"));
    fixture.limiter.check(key).unwrap_err().key().to_owned()
}

#[test]
fn functions_with_the_same_key_share_a_bucket_that_plain_text_resets() {
    #[rate_limit(key = "shared:{id}", limit = "1/min")]
    fn by_number(id: u64) -> Limited {
        Ok(())
    }
    #[rate_limit(key = "shared:{name}")]
    fn by_text(name: &str) -> Limited {
        Ok(())
    }
    let fixture = Fixture::new();
    by_number(7).unwrap();
    by_text("7").unwrap_err();
    by_text("007").unwrap();
    assert!(fixture.limiter.reset("shared:7").unwrap());
    by_text("7").unwrap();
}

#[test]
fn the_rule_is_the_longest_literal_run_with_a_policy_and_never_a_value() {
    #[rate_limit(key = "api:search:{user}")]
    fn search(user: &str) -> Limited {
        Ok(())
    }
    let fixture = Fixture::with(Limiter::builder().policy("api", "blocked"));
    assert_eq!(search("root").unwrap_err().rule(), "api");
    fixture.limiter.set_policy("api:search", "blocked").unwrap();
    fixture.limiter.set_policy("api:search:root", "unlimited").unwrap();
    assert_eq!(search("root").unwrap_err().rule(), "api:search");
}

#[test]
fn limit_belongs_to_the_longest_run() {
    #[rate_limit(key = "shop:cart:u{id}", limit = "1/min")]
    fn run(id: u8) -> Limited {
        Ok(())
    }
    let refusal = passes_once((), || run(1));
    assert_eq!((refusal.rule(), refusal.key()), ("shop:cart", "shop:cart:u1"));
}

#[test]
fn a_placeholder_holds_any_expression() {
    let (email, pair, flag) = (String::from("A@B"), (1, [2, 3]), true);
    assert_eq!(text(key!("k:{email.to_lowercase()}:{pair.1[0] + pair.0}")), "k:a@b:3");
    assert_eq!(text(key!(r#"k:{if flag { "}" } else { "{" }}"#)), "k:}");
    assert_eq!(text(key!("k:{format_args!(\"{:03}\", pair.0)}")), "k:001");
    assert_eq!(text(key!("k:{{{email}}}",)), "k:{A@B}");
    assert_eq!(text(key!("k:{u8::MAX}")), "k:255");
}

#[test]
fn anything_that_displays_is_a_value() {
    struct Order(u8);
    impl Display for Order {
        fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            write!(f, "order-{}", self.0)
        }
    }
    fn generic(value: &(impl Display + ?Sized)) -> Key {
        key!("k:{value}")
    }
    let (order, erased): (_, &dyn Display) = (Order(1), &2.5);
    assert_eq!(text(key!("k:{order}:{erased}:{'é'}:{true}")), "k:order-1:2.5:é:true");
    assert_eq!(text(key!("k:{u128::MAX}")), format!("k:{}", u128::MAX));
    assert_eq!(text(generic("text")), "k:text");
}

#[test]
fn a_value_that_another_follows_is_escaped() {
    assert_eq!(text(key!(r#"k:{"a:b"}:{"c:d"}"#)), r"k:a\:b:c:d");
    assert_eq!(text(key!(r#"k:{"a\\"}:{"b\\"}"#)), r"k:a\\:b\");
    assert_eq!(text(key!(r#"k:{"a:-b"}->{-1}"#)), r"k:a:\-b->-1");
}

#[test]
fn an_address_means_its_client() {
    let v4: SocketAddrV4 = "203.0.113.7:80".parse().unwrap();
    let mapped: Ipv6Addr = v4.ip().to_ipv6_mapped();
    for key in [key!("k:{v4}"), key!("k:{v4.ip()}"), key!("k:{SocketAddr::from(v4)}"), key!("k:{mapped}")] {
        assert_eq!(text(key), "k:203.0.113.7");
    }
    let v6: SocketAddrV6 = "[2001:db8:0:1:a:b:c:d]:80".parse().unwrap();
    for key in [key!("k:{v6}"), key!("k:{v6.ip()}"), key!("k:{IpAddr::from(*v6.ip())}")] {
        assert_eq!(text(key), "k:2001:db8:0:1::/64");
    }
    assert_eq!(text(key!("k:{v6.ip().to_string()}")), "k:2001:db8:0:1:a:b:c:d");
}

#[test]
fn whatever_derefs_to_an_address_means_its_client() {
    struct Peer<T>(T);
    impl<T> Deref for Peer<T> {
        type Target = T;
        fn deref(&self) -> &T {
            &self.0
        }
    }
    let peer = Peer(SocketAddr::from((Ipv4Addr::new(203, 0, 113, 7), 80)));
    let (shared, nested) = (Arc::new(*peer), Arc::new(Peer(&peer)));
    for key in [key!("k:{peer}"), key!("k:{&peer}"), key!("k:{shared}"), key!("k:{nested}")] {
        assert_eq!(text(key), "k:203.0.113.7");
    }
}

#[test]
fn a_subject_stays_out_of_display_and_debug() {
    #[rate_limit(key = "token:{token}", limit = "1/min")]
    fn run(token: &str) -> Limited {
        Ok(())
    }
    let token = "s3cret".repeat(200_000);
    let refusal = passes_once((), || run(&token));
    let shown = format!("{refusal} {refusal:?} {:?}", key!("token:{token}"));
    assert!(shown.contains("token") && !shown.contains("s3cret"), "{shown}");
    assert_eq!(refusal.key(), format!("token:{token}"));
}
