//! What a limit adds to an axum request, beside tower_governor.
//!
//! ```text
//! cargo bench --bench web --features axum,peers            # both tables; the second needs wrk
//! cargo bench --bench web --features axum,peers -- calls   # or `-- wrk`, for one
//! ```
//!
//! Every round measures every service, in a new order, and each figure is a median over the rounds.

mod calls;
mod services;
mod wrk;

fn main() -> anyhow::Result<()> {
    let chosen: Vec<_> = std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    let wants = |table: &str| chosen.is_empty() || chosen.iter().any(|word| word == table);
    let services = services::all()?;
    if wants("calls") {
        calls::print_table(&services)?;
    }
    if wants("wrk") {
        wrk::print_table(&services)?;
    }
    Ok(())
}

/// Each round's figure for each of `count` services.
fn rounds(
    rounds: usize,
    count: usize,
    mut measure: impl FnMut(usize) -> anyhow::Result<f64>,
) -> anyhow::Result<Vec<Vec<f64>>> {
    let mut order: Vec<_> = (0..count).collect();
    let mut figures = vec![vec![0.0; count]; rounds];
    for round in &mut figures {
        fastrand::shuffle(&mut order);
        for &service in &order {
            round[service] = measure(service)?;
        }
    }
    Ok(figures)
}

fn median(rounds: &[Vec<f64>], figure: impl Fn(&[f64]) -> f64) -> f64 {
    let mut figures: Vec<_> = rounds.iter().map(|round| figure(round)).collect();
    figures.sort_by(f64::total_cmp);
    figures[figures.len() / 2]
}
