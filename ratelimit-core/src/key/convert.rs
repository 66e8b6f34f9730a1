//! Chooses, at compile time, how a placeholder's value becomes a [`Value`].
//!
//! Generated code calls `Probe::new(&value).to_key_part()`. Each probe below dereferences to the
//! next, and method resolution stops at the first whose bounds the type meets.

#![expect(missing_docs, reason = "only generated code uses these")]

use std::borrow::Cow;
use std::fmt::Display;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, SocketAddrV4, SocketAddrV6};
use std::ops::Deref;
use std::rc::Rc;
use std::sync::Arc;

use super::value::{Buffer, Value};

/// A type whose [`Value`] is known without formatting it.
pub trait Known {
    fn known(&self) -> Value<'_>;
}

/// A type that stands for a client.
pub trait Address {
    fn address(&self) -> IpAddr;
}

#[inline(always)]
fn signed(number: i64) -> Value<'static> {
    u64::try_from(number).map_or(Value::Negative(number), Value::Number)
}

macro_rules! known {
    ($this:ident => $value:expr; $($name:ty),*) => {$(
        impl Known for $name {
            #[inline(always)]
            fn known(&$this) -> Value<'_> {
                $value
            }
        }
    )*};
}
known!(self => Value::Number(*self); u64);
known!(self => Value::Number(*self as u64); u8, u16, u32, usize);
known!(self => signed(*self); i64);
known!(self => signed(*self as i64); i8, i16, i32, isize);
known!(self => Value::Text(self.as_bytes()); str, String, Cow<'_, str>);

macro_rules! pointers {
    ($($name:ty),*) => {$(
        impl<T: Known + ?Sized> Known for $name {
            #[inline(always)]
            fn known(&self) -> Value<'_> {
                T::known(self)
            }
        }
    )*};
}
pointers!(&T, &mut T, Box<T>, Rc<T>, Arc<T>);

macro_rules! addresses {
    ($this:ident => $address:expr; $($name:ty),*) => {$(
        impl Address for $name {
            #[inline(always)]
            fn address(&$this) -> IpAddr {
                $address.into()
            }
        }
        known!($this => Value::client($this.address()); $name);
    )*};
}
addresses!(self => *self; IpAddr, Ipv4Addr, Ipv6Addr);
addresses!(self => self.ip(); SocketAddr);
addresses!(self => *self.ip(); SocketAddrV4, SocketAddrV6);

macro_rules! probes {
    ($($name:ident -> $next:ident),*) => {$(
        pub struct $name<'a, T: ?Sized>($next<'a, T>);

        impl<'a, T: ?Sized> Deref for $name<'a, T> {
            type Target = $next<'a, T>;

            #[inline(always)]
            fn deref(&self) -> &Self::Target {
                &self.0
            }
        }
    )*};
}
probes!(Probe -> OneDeref, OneDeref -> TwoDerefs, TwoDerefs -> ThreeDerefs, ThreeDerefs -> FourDerefs, FourDerefs -> Formatted);

pub struct Formatted<'a, T: ?Sized> {
    value: &'a T,
}

impl<'a, T: ?Sized> Probe<'a, T> {
    #[inline(always)]
    pub fn new(value: &'a T) -> Self {
        Self(OneDeref(TwoDerefs(ThreeDerefs(FourDerefs(Formatted { value })))))
    }
}

impl<'a, T: Known + ?Sized> Probe<'a, T> {
    #[inline(always)]
    pub fn to_key_part(&self) -> Value<'a> {
        self.value.known()
    }
}

macro_rules! behind_derefs {
    ($($name:ident: $bound:path),*) => {$(
        impl<T: $bound + ?Sized> $name<'_, T> {
            #[inline(always)]
            pub fn to_key_part(&self) -> Value<'static> {
                Value::client(self.value.address())
            }
        }
    )*};
}
behind_derefs!(
    OneDeref: Deref<Target: Address>,
    TwoDerefs: Deref<Target: Deref<Target: Address>>,
    ThreeDerefs: Deref<Target: Deref<Target: Deref<Target: Address>>>,
    FourDerefs: Deref<Target: Deref<Target: Deref<Target: Deref<Target: Address>>>>
);

/// What a placeholder may hold.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be part of a key, because it does not implement `Display`",
    label = "a placeholder here holds `{Self}`",
    note = "use a field or method that identifies the caller, such as `{{request.user_id}}`, or implement `Display`"
)]
pub trait KeyPart {
    fn format(&self) -> Buffer;
}

#[diagnostic::do_not_recommend]
impl<T: Display + ?Sized> KeyPart for T {
    fn format(&self) -> Buffer {
        let mut text = Buffer::default();
        text.display(&self);
        text
    }
}

impl<T: ?Sized> Formatted<'_, T> {
    #[inline(always)]
    pub fn to_key_part(&self) -> Buffer
    where
        T: KeyPart,
    {
        self.value.format()
    }
}
