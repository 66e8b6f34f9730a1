use async_trait::async_trait;
use pollster::block_on;
use ratelimit_core::{Limiter, rate_limit};

use crate::{Fixture, Limited, passes_once};

struct Path(String);

#[async_trait]
trait Service: Sync {
    async fn get(&self, path: Path) -> Limited<String>;
    async fn judged(&self, path: Path, unused: String) -> Limited<String>;
    async fn notify(&self, sent: &mut Vec<u8>);
    async fn traced_above(&self) -> Limited;
    async fn traced_below(&self) -> Limited;
    async fn create(id: u8) -> Limited<u8>
    where
        Self: Sized;

    #[rate_limit(key = "provided:{self.tenant()}", limit = "1/min")]
    async fn provided(&self) -> Limited {
        Ok(())
    }

    fn tenant(&self) -> u8;
}

struct Shop(u8);

#[async_trait]
impl Service for Shop {
    #[rate_limit(key = "shop_get:{self.0}:{id}", limit = "1/min")]
    #[rate_limit(key = "shop_all", limit = "9/min", cost = self.0, limiter = &Limiter::current())]
    async fn get(&self, Path(id): Path) -> Limited<String> {
        Ok(id)
    }

    #[rate_limit(key = "shop_judged:{id}", limit = "1/min", count_if = |output| output.is_ok())]
    async fn judged(&self, Path(id): Path, _: String) -> Limited<String> {
        Ok(format!("{}{id}", self.0))
    }

    #[rate_limit(limit = "1/min", callback = async |_| sent.push(self.0))]
    async fn notify(&self, sent: &mut Vec<u8>) {
        let _: () = { sent.push(0) };
    }

    #[tracing::instrument(skip(self))]
    #[rate_limit(key = "shop_traced:{self.0}", limit = "1/min")]
    async fn traced_above(&self) -> Limited {
        Ok(())
    }

    #[rate_limit(key = "shop_traced:{self.0}")]
    #[tracing::instrument(skip(self))]
    async fn traced_below(&self) -> Limited {
        Ok(())
    }

    #[rate_limit(limit = "1/min")]
    async fn create(id: u8) -> Limited<u8> {
        Ok(id)
    }

    fn tenant(&self) -> u8 {
        self.0
    }
}

const SHOP: &dyn Service = &Shop(7);

#[test]
fn options_see_self_and_destructured_arguments() {
    assert_eq!(passes_once("a".into(), || block_on(SHOP.get(Path("a".into())))).key(), "shop_get:7:a");
}

#[test]
fn count_if_works_with_destructured_arguments() {
    passes_once("7a".into(), || block_on(SHOP.judged(Path("a".into()), String::new())));
}

#[test]
fn a_method_may_return_nothing() {
    let (_fixture, mut sent) = (Fixture::new(), Vec::new());
    block_on(SHOP.notify(&mut sent));
    block_on(SHOP.notify(&mut sent));
    assert_eq!(sent, [0, 7]);
}

#[test]
fn instrument_may_come_first_or_second() {
    assert_eq!(passes_once((), || block_on(SHOP.traced_above())).key(), "shop_traced:7");
    assert_eq!(passes_once((), || block_on(SHOP.traced_below())).key(), "shop_traced:7");
}

#[test]
fn a_provided_method_is_limited() {
    assert_eq!(passes_once((), || block_on(SHOP.provided())).key(), "provided:7");
}

#[test]
fn a_keyless_rule_is_named_after_the_method() {
    let refusal = passes_once(1, || block_on(Shop::create(1)));
    assert!(refusal.rule().ends_with("Service>::create"), "{refusal}");
}
