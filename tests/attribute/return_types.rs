use std::error::Error;
use std::fmt::Display;

use pollster::block_on;
use ratelimit_core::{RateLimited, rate_limit};

use crate::{Fixture, Limited, passes_once};

/// Each test runs on the four ways in which a body is expanded.
macro_rules! tests {
    ($module:ident, [$($asyncness:ident)?], $run:expr, $($option:tt)*) => {
        mod $module {
            use super::*;

            #[test]
            fn a_result_may_hold_an_impl_trait() {
                #[rate_limit(limit = "1/min", $($option)*)]
                $($asyncness)? fn evens(below: u8) -> Limited<impl Iterator<Item = u8>> {
                    Ok((0..below).filter(|number| number % 2 == 0))
                }
                passes_once(6, || $run(evens(5)).map(Iterator::sum::<u8>));
            }

            #[test]
            fn an_alias_with_another_name_carries_a_refusal() {
                #[derive(Debug, PartialEq)]
                struct Busy(u64);
                impl From<RateLimited> for Busy {
                    fn from(limited: RateLimited) -> Self {
                        Self(limited.limit())
                    }
                }
                type Reply = Result<u8, Busy>;
                #[rate_limit(limit = "1/min", $($option)*)]
                $($asyncness)? fn run() -> Reply {
                    Ok(0)
                }
                let _fixture = Fixture::new();
                assert_eq!([$run(run()), $run(run())], [Ok(0), Err(Busy(1))]);
            }

            #[test]
            fn anyhow_carries_a_refusal() {
                #[rate_limit(limit = "1/min", $($option)*)]
                $($asyncness)? fn parse(text: &str) -> anyhow::Result<u8> {
                    anyhow::ensure!(!text.is_empty());
                    Ok(text.parse()?)
                }
                passes_once(7, || $run(parse("7")).map_err(|error| error.downcast().unwrap()));
            }

            #[test]
            fn a_boxed_error_carries_a_refusal_and_returns_are_coerced() {
                #[rate_limit(limit = "3/min", $($option)*)]
                $($asyncness)? fn parse(text: &str) -> Result<Box<dyn Display>, Box<dyn Error>> {
                    if text.is_empty() {
                        return Ok(Box::new("empty"));
                    }
                    Ok(Box::new(text.parse::<u8>()?))
                }
                let _fixture = Fixture::new();
                assert_eq!(["", "7"].map(|text| $run(parse(text)).unwrap().to_string()), ["empty", "7"]);
                let is_refusal = |text| $run(parse(text)).err().unwrap().is::<RateLimited>();
                assert_eq!(["x", "x"].map(is_refusal), [false, true]);
            }

            #[test]
            fn a_mutable_borrow_may_be_returned() {
                #[rate_limit(key = "borrow:{pair.0[0]}", limit = "1/min", callback = |_| &mut pair.1[..], $($option)*)]
                $($asyncness)? fn side(pair: &mut ([u8; 1], [u8; 2])) -> &mut [u8] {
                    &mut pair.0
                }
                let (_fixture, mut pair) = (Fixture::new(), ([1], [2, 3]));
                assert_eq!($run(side(&mut pair)), [1]);
                assert_eq!($run(side(&mut pair)), [2, 3]);
            }

            #[test]
            fn an_impl_trait_takes_a_callback() {
                #[rate_limit(limit = "1/min", callback = |_| "busy", $($option)*)]
                $($asyncness)? fn run() -> impl Display {
                    "done"
                }
                let _fixture = Fixture::new();
                assert_eq!([$run(run()).to_string(), $run(run()).to_string()], ["done", "busy"]);
            }
        }
    };
}

tests!(plain, [], std::convert::identity,);
tests!(plain_async, [async], block_on,);
tests!(with_count_if, [], std::convert::identity, count_if = |_| true);
tests!(with_count_if_async, [async], block_on, count_if = |_| true);
