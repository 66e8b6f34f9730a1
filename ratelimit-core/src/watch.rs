//! Where a call tells the layer above it, if there is one, how its keys stand.

#[cfg(not(any(feature = "actix", feature = "tower")))]
pub(crate) use self::unwatched::{is_on, note, note_refusal};
#[cfg(any(feature = "actix", feature = "tower"))]
pub(crate) use crate::web::seen::{is_on, note, note_refusal};

#[cfg(not(any(feature = "actix", feature = "tower")))]
mod unwatched {
    use crate::Status;
    use crate::store::{Claim, Denial};

    pub(crate) const fn is_on() -> bool {
        false
    }

    pub(crate) const fn note(_: &Claim<'_>, _: Status) {}

    pub(crate) const fn note_refusal(_: &Claim<'_>, _: Denial) {}
}
