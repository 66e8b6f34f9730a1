//! One test, run on each store.

use ratelimit_core::LimiterBuilder;

/// Starts limiters on one kind of store, each with no counts.
pub type Store<'a> = &'a (dyn Fn() -> LimiterBuilder + Sync);

/// Options for counts of their own at `url`, with a deadline that a busy machine does not reach.
#[cfg(feature = "redis")]
pub fn apart(url: &str) -> ratelimit_core::RedisOptions {
    use std::sync::atomic::{AtomicU32, Ordering};

    static NEXT: AtomicU32 = AtomicU32::new(0);
    ratelimit_core::RedisOptions::new(url)
        .prefix(format!("test{}", NEXT.fetch_add(1, Ordering::Relaxed)))
        .deadline(std::time::Duration::from_secs(30))
}

/// Makes the tests `in_memory` and `on_redis` of each `fn(Store)`, or after `async:`, each `async fn(Store)`.
#[macro_export]
macro_rules! on_each_store {
    (async: $($name:ident),* $(,)?) => {$(
        $crate::on_each_store!(@tests $name, |store| {
            let mut runtime = tokio::runtime::Builder::new_multi_thread();
            runtime.worker_threads(3).enable_all().build().unwrap().block_on(super::$name(store))
        });
    )*};
    ($($name:ident),* $(,)?) => {$(
        $crate::on_each_store!(@tests $name, super::$name);
    )*};
    (@tests $name:ident, $test:expr) => {
        mod $name {
            const TEST: fn($crate::Store<'_>) = $test;

            #[test]
            fn in_memory() {
                TEST(&ratelimit_core::Limiter::builder);
            }

            #[cfg(feature = "redis")]
            #[test]
            fn on_redis() {
                let server = $crate::RedisServer::start();
                TEST(&|| ratelimit_core::Limiter::builder().redis($crate::apart(&server.url())));
            }
        }
    };
}
