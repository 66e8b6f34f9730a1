//! A thousand edits under traffic. It has a process to itself, since it counts memory and threads.

use std::alloc::{GlobalAlloc, Layout, System};
use std::fmt::Write;
use std::path::Path;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use ratelimit_core::{Limiter, PolicyFile, PolicySource, RuleSet, SourceError, key};
use ratelimit_workspace::eventually;

struct Counting;

static LIVE_BYTES: AtomicUsize = AtomicUsize::new(0);

// SAFETY: every call goes to the system's allocator unchanged.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        LIVE_BYTES.fetch_add(layout.size(), Relaxed);
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        LIVE_BYTES.fetch_sub(layout.size(), Relaxed);
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

/// The file source, looking as often as it may.
struct Hurried(PolicyFile);

impl PolicySource for Hurried {
    fn load(&mut self) -> Result<RuleSet, SourceError> {
        self.0.load()
    }

    fn interval(&self) -> Duration {
        Duration::ZERO
    }

    fn has_changed(&mut self) -> bool {
        self.0.has_changed()
    }
}

const BASE: u64 = 1_000_000_000;

/// Gives `left` and `right` one new limit, and swaps ten unused rules for ten others.
fn save(path: &Path, edit: u64) {
    let mut text = format!("left = '{}/day fixed'\n", BASE + edit);
    (0..10).for_each(|n| writeln!(text, "'passing:{edit}:{n}' = '1/s'").unwrap());
    writeln!(text, "right = {{ limit = '{}/day', subjects = {{ s{edit} = '1/s' }} }}", BASE + edit).unwrap();
    std::fs::write(path.with_extension("new"), text).unwrap();
    std::fs::rename(path.with_extension("new"), path).unwrap();
}

#[cfg(target_os = "linux")]
fn source_threads() -> usize {
    let name = |task: std::fs::DirEntry| std::fs::read_to_string(task.path().join("comm")).ok();
    let names = std::fs::read_dir("/proc/self/task").unwrap().flatten().filter_map(name);
    names.filter(|name| name.trim() == "ratelimit-rules").count()
}

#[test]
fn a_thousand_edits_lose_no_count_show_no_half_and_leak_nothing() {
    let folder = tempfile::TempDir::new().unwrap();
    let path = folder.path().join("limits.toml");
    save(&path, 0);
    let builder = Limiter::builder().clock(ratelimit_core::ManualClock::new());
    let limiter = builder.source(Hurried(PolicyFile::new(&path))).build().unwrap();

    let is_done = AtomicBool::new(false);
    let traffic = || {
        let (mut calls, mut last_limit) = (0, 0);
        while !is_done.load(Relaxed) {
            let [left, right] = limiter.check_all([key!("left:{1}"), "right:1".into()]).unwrap();
            assert_eq!(left.limit(), right.limit(), "half an edit");
            assert!(left.limit() >= last_limit, "an edit was undone");
            (calls, last_limit) = (calls + 1, left.limit());
            std::thread::yield_now();
        }
        calls
    };
    let apply = |edits: std::ops::RangeInclusive<u64>| {
        for edit in edits {
            save(&path, edit);
            eventually(|| limiter.sources()[0].reloads() == edit);
        }
        LIVE_BYTES.load(Relaxed)
    };
    let (calls, bytes) = std::thread::scope(|scope| {
        let threads = [scope.spawn(traffic), scope.spawn(traffic)];
        let bytes = scope.spawn(|| (apply(1..=100), apply(101..=1_100))).join();
        is_done.store(true, Relaxed);
        (threads.map(|thread| thread.join().unwrap()).iter().sum::<u64>(), bytes.unwrap())
    });

    assert!(calls > 1_100);
    for key in ["left:1", "right:1"] {
        assert_eq!(limiter.peek(key).unwrap().remaining(), BASE + 1_100 - calls);
    }
    // A snapshot or two may be in flight at either reading. Keeping even each rule's name would take more.
    assert!(bytes.1 < bytes.0 + 50_000, "the heap went from {} to {} bytes", bytes.0, bytes.1);

    #[cfg(target_os = "linux")]
    {
        assert_eq!(source_threads(), 1);
        drop(limiter);
        eventually(|| source_threads() == 0);
    }
}
