//! Finds the shortest period that a series of gaps sustains, despite jitter, bursts and losses.

/// The most sensors that are recognised in one series of stamps.
const MAX_SENSOR_COUNT: usize = 8;

/// A period is sustained if its runs cover this many gaps, or a quarter of a shorter series.
const MIN_COVERED_GAP_COUNT: usize = 24;

/// A run whose gaps are this many times shorter than the typical gap is a burst.
const BURST_FACTOR: f64 = 10.0;

/// With this many gaps near zero, bursts are the rule.
const MIN_BURST_GAP_COUNT: usize = 24;

#[derive(Clone, Copy, Debug)]
pub(super) struct Cadence {
    /// The mean time from one stamp to the next, of whichever sensor.
    pub period_nanos: f64,
    /// The number of sensors whose stamps are interleaved.
    pub sensor_count: usize,
}

pub(super) fn find_lower_median(values: impl Iterator<Item = f64>) -> Option<f64> {
    let mut values: Vec<f64> = values.collect();
    let index = values.len().checked_sub(1)? / 2;
    Some(*values.select_nth_unstable_by(index, f64::total_cmp).1)
}

pub(super) fn find_sustained_cadence(gaps_nanos: &[f64]) -> Option<Cadence> {
    let typical_nanos = find_lower_median(gaps_nanos.windows(MAX_SENSOR_COUNT).map(compute_mean))?;
    let mut candidates: Vec<Cadence> = (1..=MAX_SENSOR_COUNT)
        .filter_map(|sensor_count| find_shortest_run(gaps_nanos, sensor_count, typical_nanos / BURST_FACTOR))
        .collect();
    let shortest_nanos = candidates.iter().map(|cadence| cadence.period_nanos).fold(f64::INFINITY, f64::min);
    candidates.retain(|cadence| cadence.period_nanos <= 1.25 * shortest_nanos);
    // Sensors at different phases resemble the jitter of one, except that their cycles are much more regular.
    let jitters = Vec::from_iter(candidates.iter().map(|cadence| measure_jitter(gaps_nanos, *cadence)));
    let max_jitter = 0.02 + 4.0 * jitters.iter().copied().fold(f64::INFINITY, f64::min);
    let cadence = candidates
        .into_iter()
        .zip(jitters)
        .find(|&(_, jitter)| jitter <= max_jitter)
        .map(|(cadence, _)| cadence);
    // Sensors that fire in quick succession have one short gap fewer than their number.
    let min_run_length = cadence.map_or(0, |cadence| cadence.sensor_count).max(3);
    let lattice_nanos = find_lattice_period(gaps_nanos, min_run_length).filter(|&nanos| {
        nanos >= typical_nanos / 4.0 && cadence.is_none_or(|cadence| nanos < 0.9 * cadence.period_nanos)
    });
    let lattice_nanos = lattice_nanos.or_else(|| find_period_of_recurring_loss(gaps_nanos, cadence?));
    let period_nanos = match (lattice_nanos, cadence) {
        (Some(nanos), _) => nanos,
        (None, Some(cadence)) if cadence.sensor_count == 1 => cadence.period_nanos,
        _ => return cadence,
    };
    // Stamps that are taken on arrival over a congested link have no period but their mean.
    let burst_count = gaps_nanos.iter().filter(|&&nanos| nanos < period_nanos / 4.0).count();
    if burst_count >= MIN_BURST_GAP_COUNT {
        return Some(Cadence { period_nanos: typical_nanos, sensor_count: 1 });
    }
    // Short gaps first, because a long one can only be rounded with an accurate period.
    let period_nanos = [2.0, 4.0, 64.0]
        .into_iter()
        .fold(period_nanos, |period_nanos, max_steps| refine_period(gaps_nanos, period_nanos, max_steps));
    Some(Cadence { period_nanos, sensor_count: 1 })
}

fn compute_mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

/// The median deviation of a cycle of all sensors from its duration, in periods.
fn measure_jitter(gaps_nanos: &[f64], Cadence { period_nanos, sensor_count }: Cadence) -> f64 {
    let cycles = gaps_nanos.windows(sensor_count).map(|cycle| cycle.iter().sum::<f64>() / period_nanos);
    find_lower_median(cycles.map(|periods| (periods - sensor_count as f64).abs())).unwrap_or(0.0)
}

/// Finds the runs in which every `sensor_count` consecutive gaps have about the same sum, and returns the
/// shortest period above `min_nanos` that enough of them share.
fn find_shortest_run(gaps_nanos: &[f64], sensor_count: usize, min_nanos: f64) -> Option<Cadence> {
    // One lost sample must break a run, and it changes a sum by `1 / sensor_count`.
    let tolerance = 0.45 / sensor_count as f64;
    let run_length = 8.max(3 * sensor_count);
    let cycle_means: Vec<f64> = gaps_nanos.windows(sensor_count).map(compute_mean).collect();
    let mut run_means: Vec<f64> = cycle_means
        .windows(run_length)
        .filter_map(|run| {
            let mean = compute_mean(run);
            let is_regular = run.iter().all(|nanos| (nanos - mean).abs() <= tolerance * mean);
            (is_regular && mean > min_nanos).then_some(mean)
        })
        .collect();
    run_means.sort_by(f64::total_cmp);
    let min_run_count = MIN_COVERED_GAP_COUNT.min(gaps_nanos.len() / 4).saturating_sub(run_length) + 1;
    let first_nanos =
        run_means.windows(min_run_count).find(|means| means[min_run_count - 1] <= 1.15 * means[0])?[0];
    let similar = run_means.into_iter().filter(|mean| (first_nanos..=1.15 * first_nanos).contains(mean));
    Some(Cadence { period_nanos: find_lower_median(similar)?, sensor_count })
}

/// Finds the period of a series with too many losses for a long run: a common short gap that occurs
/// `min_run_length` times in succession, and of which nearly all gaps are multiples.
fn find_lattice_period(gaps_nanos: &[f64], min_run_length: usize) -> Option<f64> {
    let median_nanos = find_lower_median(gaps_nanos.iter().copied())?;
    let quartile_nanos =
        find_lower_median(gaps_nanos.iter().copied().filter(|&nanos| nanos <= median_nanos))?;
    let is_single = |nanos: &f64| (nanos / quartile_nanos - 1.0).abs() <= 0.25;
    let period_nanos = find_lower_median(gaps_nanos.iter().copied().filter(is_single))?;
    let is_multiple = |nanos: &&f64| {
        let steps = **nanos / period_nanos;
        (steps - steps.round().max(1.0)).abs() <= 0.2
    };
    let is_repeated = gaps_nanos.windows(min_run_length).any(|run| run.iter().all(is_single));
    (is_repeated && 10 * gaps_nanos.iter().filter(is_multiple).count() >= 9 * gaps_nanos.len())
        .then_some(period_nanos)
}

/// Finds the period of one sensor that loses every nth sample, which resembles n - 1 sensors in succession. Three or
/// more sensors are unlikely to leave exactly one instant of an even series vacant.
fn find_period_of_recurring_loss(gaps_nanos: &[f64], cadence: Cadence) -> Option<f64> {
    let period_nanos = cadence.period_nanos * cadence.sensor_count as f64 / (cadence.sensor_count + 1) as f64;
    let is_even =
        |nanos: &&f64| [1.0, 2.0].iter().any(|steps| (**nanos / period_nanos - steps).abs() <= 0.05);
    (cadence.sensor_count >= 3 && 10 * gaps_nanos.iter().filter(is_even).count() >= 9 * gaps_nanos.len())
        .then_some(period_nanos)
}

/// Divides the total of the gaps of at most `max_steps` periods by their number of periods, in which the jitter
/// of adjacent gaps cancels.
fn refine_period(gaps_nanos: &[f64], period_nanos: f64, max_steps: f64) -> f64 {
    let (mut total_nanos, mut total_steps) = (0.0, 0.0);
    for &nanos in gaps_nanos {
        let steps = (nanos / period_nanos).round();
        if steps <= max_steps {
            total_nanos += nanos;
            total_steps += steps;
        }
    }
    if total_steps > 0.0 { total_nanos / total_steps } else { period_nanos }
}
