//! Totals over time, in steps that widen as the log goes on so that they fit a terminal.

pub const MAX_STEPS: usize = 72;

const SECOND_US: u64 = 1_000_000;

/// Each divides the next. After a day they double.
const STEP_SECONDS: [u64; 13] = [1, 5, 10, 30, 60, 300, 600, 1_800, 3_600, 10_800, 21_600, 43_200, 86_400];

pub struct Timeline {
    series: usize,
    pub start_us: u64,
    pub step_us: u64,
    /// For each step, one total for each series.
    steps: Vec<Vec<u64>>,
}

impl Timeline {
    pub fn new(series: usize) -> Self {
        Self { series, start_us: 0, step_us: SECOND_US, steps: Vec::new() }
    }

    /// The totals of the step that holds `at_us`, which is no earlier than any time before it.
    pub fn step_at(&mut self, at_us: u64) -> &mut [u64] {
        if self.steps.is_empty() {
            self.start_us = at_us - at_us % self.step_us;
        }
        while (at_us - self.start_us) / self.step_us >= MAX_STEPS as u64 {
            self.widen();
        }
        let index = ((at_us - self.start_us) / self.step_us) as usize;
        self.steps.resize_with(self.steps.len().max(index + 1), || vec![0; self.series]);
        &mut self.steps[index]
    }

    fn widen(&mut self) {
        let wider_us =
            STEP_SECONDS.map(|seconds| seconds * SECOND_US).into_iter().find(|&us| us > self.step_us);
        let mut wider = Self { step_us: wider_us.unwrap_or(2 * self.step_us), ..Self::new(self.series) };
        for (index, totals) in (0..).zip(&self.steps) {
            let sums = wider.step_at(self.start_us + index * self.step_us);
            sums.iter_mut().zip(totals).for_each(|(sum, total)| *sum += total);
        }
        *self = wider;
    }

    pub fn series(&self, series: usize) -> Vec<u64> {
        self.steps.iter().map(|totals| totals[series]).collect()
    }
}
