//! `ratelimitctl reset`

use serde_json::{Value, json};

use crate::Report;
use crate::failure::Failure;
use crate::target::Target;

pub struct Reset {
    cleared: bool,
}

pub fn run(target: &Target) -> Result<Reset, Failure> {
    Ok(Reset { cleared: target.builder().build()?.reset(&target.key)? })
}

impl Report for Reset {
    fn text(&self) -> String {
        let text = if self.cleared {
            "Cleared the key's counts and locks.\n"
        } else {
            "The key has nothing to clear. If it is being refused, check its spelling, --prefix and its policy.\n"
        };
        text.to_owned()
    }

    fn json(&self) -> Value {
        json!({ "cleared": self.cleared })
    }
}
