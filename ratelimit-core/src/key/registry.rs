//! The list of every [`Site`] in the program, which the loader fills before `main` runs.
//!
//! The crates that do this put an `#[allow]` in the user's code, which a `#![forbid]` there rejects.

use std::sync::{Mutex, OnceLock, PoisonError};

use super::Site;

/// The site registered before this one. The list is linked so that nothing allocates before `main`.
pub(super) type Link = OnceLock<Option<&'static Site>>;

static LAST: Mutex<Option<&'static Site>> = Mutex::new(None);

/// Has the loader call [`Site::register`] on a static.
#[doc(hidden)]
#[macro_export]
macro_rules! __register {
    ($site:ident) => {
        #[used]
        #[cfg_attr(target_vendor = "apple", unsafe(link_section = "__DATA,__mod_init_func,mod_init_funcs"))]
        #[cfg_attr(windows, unsafe(link_section = ".CRT$XCU"))]
        #[cfg_attr(not(any(target_vendor = "apple", windows)), unsafe(link_section = ".init_array"))]
        static RATE_LIMIT_START: extern "C" fn() = {
            extern "C" fn register() {
                $site.register();
            }
            register
        };
    };
}

impl Site {
    /// Adds this site to the list, unless it is there.
    #[inline(never)]
    pub fn register(&'static self) {
        let mut last = LAST.lock().unwrap_or_else(PoisonError::into_inner);
        self.link.get_or_init(|| last.replace(self));
    }
}

pub(super) fn sites() -> Vec<&'static Site> {
    let last = *LAST.lock().unwrap_or_else(PoisonError::into_inner);
    std::iter::successors(last, |site| *site.link.get()?).collect()
}
