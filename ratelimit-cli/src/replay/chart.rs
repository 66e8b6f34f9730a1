//! Bar charts made of block characters.

use super::timeline::MAX_STEPS;

const ROWS: u64 = 4;
const EIGHTHS: [&str; 9] = [" ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"];

/// One bar for each total, where `scale` is the full height. Any total above zero shows.
pub fn bars(totals: &[u64], scale: u64) -> String {
    let width = MAX_STEPS / totals.len().max(1);
    let height = |total: &u64| (total * ROWS * 8).div_ceil(scale.max(1));
    let mut text = String::new();
    for row in (0..ROWS).rev() {
        let cell = |total| EIGHTHS[height(total).saturating_sub(row * 8).min(8) as usize].repeat(width);
        text += &format!("│{}\n", totals.iter().map(cell).collect::<String>().trim_end());
    }
    text + "└" + &"─".repeat(width * totals.len()) + "\n"
}

/// The labels under the two ends of [`bars`] of this many totals.
pub fn ends(steps: usize, start: &str, end: &str) -> String {
    let width = (MAX_STEPS / steps.max(1) * steps).saturating_sub(start.len() + 1);
    format!(" {start} {end:>width$}\n")
}
