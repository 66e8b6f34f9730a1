use std::fmt::Display;
use std::pin::Pin;
use std::rc::Rc;
use std::sync::Arc;

use pollster::block_on;
use ratelimit_core::rate_limit;

use crate::{Limited, passes_once};

#[derive(Clone, Copy)]
struct Account(u8);

macro_rules! receivers {
    ($($name:ident($($receiver:tt)*) on $value:expr;)*) => {$(
        #[test]
        fn $name() {
            trait Methods {
                fn plain($($receiver)*) -> Limited;
                async fn judged($($receiver)*) -> Limited;
            }
            impl Methods for Account {
                #[rate_limit(key = "receiver:{self.0}", limit = "1/min")]
                fn plain($($receiver)*) -> Limited {
                    Ok(())
                }
                #[rate_limit(key = "receiver:{self.0}", count_if = |_| true)]
                async fn judged($($receiver)*) -> Limited {
                    Ok(())
                }
            }
            assert_eq!(passes_once((), || $value.plain()).key(), "receiver:7");
            assert_eq!(passes_once((), || block_on($value.judged())).key(), "receiver:7");
        }
    )*};
}

receivers! {
    a_method_may_take_self(self) on Account(7);
    a_method_may_borrow_self(&self) on Account(7);
    a_method_may_borrow_self_mutably(&mut self) on Account(7);
    a_method_may_take_a_box(self: Box<Self>) on Box::new(Account(7));
    a_method_may_take_an_rc(self: Rc<Self>) on Rc::new(Account(7));
    a_method_may_borrow_an_arc(self: &Arc<Self>) on Arc::new(Account(7));
    a_method_may_take_a_pin(self: Pin<&mut Self>) on Pin::new(&mut Account(7));
}

#[test]
fn a_default_trait_method_may_name_self_and_its_constants() {
    trait Named {
        const NAME: &str;

        #[rate_limit(key = "default:{Self::NAME}:{self.id()}", limit = "1/min")]
        fn greet(&self) -> Limited<u8> {
            Ok(self.id())
        }

        fn id(&self) -> u8;
    }
    impl Named for Account {
        const NAME: &str = "account";

        fn id(&self) -> u8 {
            self.0
        }
    }
    assert_eq!(passes_once(7, || Account(7).greet()).key(), "default:account:7");
}

#[test]
fn generics_lifetimes_and_where_clauses_are_kept() {
    #[rate_limit(key = "generic:{items[0]}:{label}", limit = "2/min", cost = N)]
    fn first<'a, T, const N: usize>(items: &'a [T; N], _other: &str, label: impl Display) -> Limited<&'a T>
    where
        T: Display,
    {
        Ok(&items[0])
    }
    assert_eq!(passes_once(&'a', || first(&['a', 'b'], "", 1)).key(), "generic:a:1");
}

#[test]
fn unsafe_and_extern_are_kept() {
    #[rate_limit(limit = "1/min")]
    unsafe fn read(pointer: *const u8) -> Limited<u8> {
        // SAFETY: the caller passes a valid pointer.
        Ok(unsafe { *pointer })
    }
    #[rate_limit(limit = "blocked", callback = |_| -1)]
    extern "C" fn foreign() -> i32 {
        0
    }
    // SAFETY: the pointer is made from a reference.
    passes_once(7, || unsafe { read(&7) });
    let foreign: extern "C" fn() -> i32 = foreign;
    assert_eq!(foreign(), -1);
}

#[test]
fn arguments_may_be_patterns_mutable_unnamed_raw_or_conditional() {
    macro_rules! with {
        ($($option:tt)*) => {{
            #[rate_limit(key = "patterns:{id}:{total}:{r#type}:{last}", limit = "1/min", $($option)*)]
            async fn run(
                Account(id): Account,
                mut total: u8,
                _: String,
                r#type: &str,
                #[cfg(not(test))] absent: Undefined,
                #[cfg(test)] &[_, last]: &[u8; 2],
            ) -> Limited<u8> {
                total += id;
                Ok(total)
            }
            passes_once(3, || block_on(run(Account(1), 2, String::new(), "t", &[0, 4])))
        }};
    }
    assert_eq!(with!().key(), "patterns:1:2:t:4");
    assert_eq!(with!(count_if = |_| true).key(), "patterns:1:2:t:4");
}

#[test]
fn track_caller_is_kept() {
    #[rate_limit(limit = "1/min")]
    #[track_caller]
    fn caller() -> Limited<u32> {
        Ok(std::panic::Location::caller().line())
    }
    passes_once(line!(), || caller().inspect(|_| ()));
}
