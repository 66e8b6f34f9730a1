use std::time::{Duration, Instant};

/// Waits for something that another thread or process does, and returns how long it took.
///
/// # Panics
///
/// If `condition` is still false after half a minute, which no load on the machine explains.
#[track_caller]
pub fn eventually(mut condition: impl FnMut() -> bool) -> Duration {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < Duration::from_secs(30), "the condition never came true");
        std::thread::sleep(Duration::from_millis(2));
    }
    start.elapsed()
}

/// Sends a process a signal, such as `STOP` or `CONT`.
pub fn signal(process: &std::process::Child, name: &str) {
    let kill = format!("kill -{name} {}", process.id());
    assert!(std::process::Command::new("sh").args(["-c", &kill]).status().unwrap().success());
}
