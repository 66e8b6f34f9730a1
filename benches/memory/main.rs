//! The memory store beside governor: `cargo bench`, or `cargo bench -- keyed` for one section.

mod floors;
mod growth;
mod harness;
mod keyed;
mod paths;
mod peers;
mod waiting;
#[cfg(feature = "peers")]
mod windows;

use ratelimit_core::Limiter;
use ratelimit_workspace::Counting;
use ratelimit_workspace::report::is_wanted;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

fn main() {
    Limiter::builder().source(paths::Overrides).max_keys(20_000_000).build().unwrap().install().unwrap();

    harness::line("", "unit", "ours", "governor", "governor + foldhash");
    println!("|---|--:|--:|--:|--:|");
    let sections: &[(_, fn())] = &[
        ("keyed", keyed::run),
        ("floors", floors::run),
        ("paths", paths::run),
        ("growth", growth::run),
        ("huge", keyed::run_huge),
        ("waiting", waiting::run),
        #[cfg(feature = "peers")]
        ("windows", windows::run),
    ];
    sections.iter().filter(|(name, _)| is_wanted(name)).for_each(|(_, run)| run());
}
