//! Rounding and quantiles, for automatic scales.

/// The smallest of 1, 2 and 5 times a power of ten that is at least `value`.
pub fn round_up_125(value: f64) -> f64 {
    let decade = 10_f64.powf(value.max(1e-9).log10().floor());
    [1.0, 2.0, 5.0]
        .map(|step| step * decade)
        .into_iter()
        .find(|&candidate| candidate >= value)
        .unwrap_or(10.0 * decade)
}

/// Returns the nearest-rank quantile of the finite `values` for each of `fractions`.
pub fn compute_quantiles<const N: usize>(
    values: impl IntoIterator<Item = f64>,
    fractions: [f64; N],
) -> Option<[f64; N]> {
    let sorted = sort_finite(values.into_iter().collect());
    let last = sorted.len().checked_sub(1)?;
    Some(fractions.map(|fraction| sorted[(last as f64 * fraction).round() as usize]))
}

fn sort_finite(mut values: Vec<f64>) -> Vec<f64> {
    values.retain(|value| value.is_finite());
    values.sort_unstable_by(f64::total_cmp);
    values
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::test_data::assert_close;

    #[test]
    fn values_round_up_to_the_1_2_5_series() {
        assert_close(
            [0.03, 1.0, 1.01, 4.9, 5.1, 200.0].map(round_up_125),
            [0.05, 1.0, 2.0, 5.0, 10.0, 200.0],
        );
        assert!(round_up_125(0.0) > 0.0);
    }

    #[test]
    fn quantiles_ignore_non_finite_values() {
        let values = [5.0, f64::NAN, 1.0, 4.0, f64::INFINITY, 2.0, 3.0];
        assert_eq!(compute_quantiles(values, [0.0, 0.5, 0.7, 1.0]), Some([1.0, 3.0, 4.0, 5.0]));
        assert_eq!(compute_quantiles([f64::NAN], [0.5]), None);
    }
}
