/// The value of one series, such as `ratelimit_keys{rule="api"}`, in Prometheus's text format.
pub fn series(page: &str, series: &str) -> Option<f64> {
    page.lines().find_map(|line| line.strip_prefix(series)?.strip_prefix(' ')?.parse().ok())
}
