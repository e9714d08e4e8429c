//! Estimates the row length of a flat sequence of numbers.
//!
//! Each column has its own distribution, so with the right row length a value's column predicts its quantile. The
//! score of a length is that mutual information, less the BIC penalty for the length's parameters.

const ROW_LENGTHS: std::ops::RangeInclusive<usize> = 2..=16;
const QUANTILE_COUNT: usize = 8;
const MAX_SAMPLE_COUNT: usize = 20_000;

/// In bits per value. Public lidar and RGB-D files score from 0.35 to 1.6, and values without structure below 0.
const MIN_SCORE: f64 = 0.15;

/// In the same files, a divisor of the true length reaches at most 0.55 of its score.
const MIN_RELATIVE_SCORE: f64 = 0.7;

#[derive(Clone, Copy, Debug)]
pub(super) struct RowLength {
    /// The length with the highest score.
    pub best: usize,
    /// The shortest length that scores nearly as high. It is less than `best` if, for example, the rows alternate
    /// between two lasers.
    pub shortest: usize,
}

/// Returns `None` if the values are too few or their columns too similar.
pub(super) fn estimate_row_length(count: usize, get_value: impl Fn(usize) -> f64) -> Option<RowLength> {
    // A step that shares a factor with a row length would skip columns.
    let is_coprime = |step: &usize| ROW_LENGTHS.into_iter().all(|length| !step.is_multiple_of(length));
    let step = (count.div_ceil(MAX_SAMPLE_COUNT).max(1)..).find(is_coprime)?;
    let samples = Vec::from_iter((0..count).step_by(step).map(|index| (index, get_value(index))));
    let mut sorted =
        Vec::from_iter(samples.iter().map(|&(_, value)| value).filter(|value| value.is_finite()));
    sorted.sort_unstable_by(f64::total_cmp);
    let edges =
        (1..QUANTILE_COUNT).map(|quantile| sorted.get(sorted.len() * quantile / QUANTILE_COUNT).copied());
    let edges = edges.collect::<Option<Vec<f64>>>()?;
    let quantiles = Vec::from_iter(
        (samples.into_iter().filter(|(_, value)| value.is_finite()))
            .map(|(index, value)| (index, edges.partition_point(|&edge| edge < value))),
    );

    let unstructured_bits = compute_bits_per_value(&quantiles, 1);
    let scores = Vec::from_iter(
        ROW_LENGTHS.map(|length| (length, unstructured_bits - compute_bits_per_value(&quantiles, length))),
    );
    let &(best, best_score) =
        scores.iter().max_by(|a, b| a.1.total_cmp(&b.1)).filter(|best| best.1 >= MIN_SCORE)?;
    let &(shortest, _) = scores.iter().find(|(_, score)| *score >= MIN_RELATIVE_SCORE * best_score)?;
    Some(RowLength { best, shortest })
}

/// The description length of `quantiles` (value index, quantile) with one histogram for each column.
fn compute_bits_per_value(quantiles: &[(usize, usize)], row_length: usize) -> f64 {
    let mut histograms = vec![[0.0_f64; QUANTILE_COUNT]; row_length];
    for &(index, quantile) in quantiles {
        histograms[index % row_length][quantile] += 1.0;
    }
    let compute_bits = |histogram: &[f64; QUANTILE_COUNT]| -> f64 {
        let total: f64 = histogram.iter().sum();
        histogram.iter().filter(|&&count| count > 0.0).map(|count| count * (total / count).log2()).sum()
    };
    let sample_count = quantiles.len() as f64;
    let parameter_bits = 0.5 * (row_length * (QUANTILE_COUNT - 1)) as f64 * sample_count.log2();
    (histograms.iter().map(compute_bits).sum::<f64>() + parameter_bits) / sample_count
}
