//! On random values, the attribute, `key!` and plain text name one bucket, which no other values name.

use std::collections::HashMap;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use fastrand::Rng;
use ratelimit_core::{Key, Limiter, key, rate_limit};

use crate::{Fixture, Limited};

const CAPACITY: u64 = 1_000_000;
const ROUNDS: usize = 600;

/// A type of value, drawn from few enough that repeats and near misses are common.
trait Sample {
    fn draw(rng: &mut Rng) -> Self;
    /// The text that the manual says it has in a key.
    fn text(&self) -> String;
}

fn pick<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())]
}

impl Sample for u64 {
    fn draw(rng: &mut Rng) -> Self {
        let any = rng.u64(..);
        pick(rng, &[0, 1, 7, 11, 17, 111, 0x0102_0304, 0x2001_0db8_0000_0001, u64::MAX, any])
    }

    fn text(&self) -> String {
        self.to_string()
    }
}

impl Sample for i64 {
    fn draw(rng: &mut Rng) -> Self {
        let any = rng.i64(..);
        pick(rng, &[0, 1, -1, 7, -7, -11, i64::MIN, i64::MAX, any])
    }

    fn text(&self) -> String {
        self.to_string()
    }
}

impl Sample for IpAddr {
    fn draw(rng: &mut Rng) -> Self {
        let any = rng.u32(..);
        let v4 = Ipv4Addr::from_bits(pick(rng, &[0, 1, 7, 0x0102_0304, u32::MAX, any]));
        match rng.u8(..4) {
            0 => v4.into(),
            1 => v4.to_ipv6_mapped().into(),
            _ => [(); 8].map(|()| pick(rng, &[0_u16, 0, 1, 0xdb8, 0x2001])).into(),
        }
    }

    fn text(&self) -> String {
        match self.to_canonical() {
            Self::V4(v4) => v4.to_string(),
            Self::V6(v6) => format!("{}/64", Ipv6Addr::from_bits(v6.to_bits() >> 64 << 64)),
        }
    }
}

impl Sample for String {
    fn draw(rng: &mut Rng) -> Self {
        let long = "x".repeat(70);
        let pieces = [
            ":",
            ":",
            "\\",
            "\\",
            "-",
            ".",
            "/",
            "0",
            "1",
            "7",
            "a",
            "→",
            "←",
            "/64",
            "::/64",
            "1.2.3.4",
            "01.2.3.4",
            "2001:db8:0:1",
            "18446744073709551616",
            &long,
        ];
        match rng.u8(..8) {
            0 => IpAddr::draw(rng).text(),
            1 => i64::draw(rng).text(),
            _ => (0..rng.u8(..4)).map(|_| pick(rng, &pieces)).collect(),
        }
    }

    fn text(&self) -> String {
        self.clone()
    }
}

/// Puts values between the literal parts of `template`, escaping as the manual says.
fn spell(template: &str, values: &[String]) -> String {
    let literals: Vec<_> = template.split(['{', '}']).step_by(2).collect();
    let mut key = literals[0].to_owned();
    for (position, (value, after)) in values.iter().zip(&literals[1..]).enumerate() {
        for character in value.chars() {
            if position + 1 < values.len() && (character == '\\' || after.starts_with(character)) {
                key.push('\\');
            }
            key.push(character);
        }
        key.push_str(after);
    }
    key
}

/// Each call charges the attribute's bucket, and gives the values' texts and their `key!`.
fn check(template: &str, call: impl Fn(&mut Rng) -> (Vec<String>, Key)) {
    let fixture = Fixture::with(Limiter::builder().policy("p", format!("{CAPACITY}/day fixed")));
    let mut rng = Rng::with_seed(0x5eed);
    let mut calls = HashMap::<_, u64>::new();
    for _ in 0..ROUNDS {
        let (values, key) = call(&mut rng);
        let text = spell(template, &values);
        let expected = CAPACITY - *calls.entry(values).and_modify(|count| *count += 1).or_insert(1);
        assert_eq!(fixture.remaining(&text), expected, "{template} as the text {text}");
        assert_eq!(fixture.limiter.peek(&key).unwrap().remaining(), expected, "{template} as key! of {text}");
        assert_eq!(fixture.limiter.check(key.cost(CAPACITY + 1)).unwrap_err().key(), text);
    }
}

macro_rules! agree {
    ($template:literal, $($name:ident: $kind:ty),*) => {{
        #[rate_limit(key = $template)]
        fn limited($($name: &$kind),*) -> Limited {
            Ok(())
        }
        check($template, |rng| {
            $(let $name = <$kind>::draw(rng);)*
            limited($(&$name),*).unwrap();
            (vec![$($name.text()),*], key!($template))
        });
    }};
}

#[test]
fn one_value() {
    agree!("p:{a}", a: u64);
    agree!("p:{a}", a: i64);
    agree!("p:{a}", a: IpAddr);
    agree!("p:{a}", a: String);
}

#[test]
fn values_between_colons() {
    agree!("p:{a}:{b}", a: String, b: String);
    agree!("p:{a}:{b}", a: u64, b: i64);
    agree!("p:{a}:{b}", a: IpAddr, b: IpAddr);
    agree!("p:{a}:{b}", a: String, b: IpAddr);
    agree!("p:{a}:{b}", a: IpAddr, b: String);
    agree!("p:{a}:{b}:{c}", a: u64, b: String, c: String);
}

#[test]
fn values_between_odd_separators() {
    agree!("p:{a}-{b}", a: i64, b: i64);
    agree!("p:{a}1{b}", a: u64, b: u64);
    agree!("p:{a}.{b}", a: IpAddr, b: u64);
    agree!("p:{a}/{b}", a: IpAddr, b: String);
    agree!("p:{a}→{b}", a: String, b: String);
    agree!("p:{a}::{b}aa{c}", a: String, b: String, c: String);
}

#[test]
fn literals_that_look_like_values() {
    agree!("p:7:{a}", a: String);
    agree!("p:0{a}", a: u64);
    agree!("p::{a}:", a: String);
    agree!("p:1.2.3.{a}", a: u64);
    agree!("p:{a}::/64", a: String);
    agree!("p:2001:db8:0:1:{a}:{b}", a: String, b: String);
    agree!("p:2001:{a}", a: IpAddr);
}
