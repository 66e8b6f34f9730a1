//! Where a call tells the layer above it, if there is one, how its keys stand.

#[cfg(not(any(feature = "actix", feature = "tower")))]
pub(crate) use self::unwatched::{is_on, note, note_refusal};
#[cfg(any(feature = "actix", feature = "tower"))]
pub(crate) use crate::web::seen::{is_on, note, note_refusal};

#[cfg(not(any(feature = "actix", feature = "tower")))]
mod unwatched {
    use ratelimit_policy::Policy;

    use crate::Status;
    use crate::rules::Ledger;
    use crate::store::Denial;

    pub(crate) const fn is_on() -> bool {
        false
    }

    pub(crate) const fn note(_: &Ledger, _: &Policy, _: Status) {}

    pub(crate) const fn note_refusal(_: &Ledger, _: &Policy, _: Denial) {}
}
