//! Number formatting.

pub use lidarscope_core::report::format_minutes;

pub const NO_VALUE: &str = "–";

/// Formats a length with millimetre precision.
pub fn format_metres(metres: impl Into<f64>) -> String {
    format!("{} m", format_fixed(metres.into(), 3))
}

pub fn format_fixed(value: f64, decimals: usize) -> String {
    let scale = 10_f64.powi(decimals as i32);
    // Adding zero converts a rounded -0 to 0.
    if value.is_finite() {
        format!("{:.decimals$}", (value * scale).round() / scale + 0.0)
    } else {
        NO_VALUE.to_owned()
    }
}

/// Formats `value` with up to three decimals and no trailing zeros.
pub fn format_compact(value: f64) -> String {
    format_fixed(value, 3).trim_end_matches('0').trim_end_matches('.').to_owned()
}

pub fn format_vector(vector: glam::DVec3) -> String {
    vector.to_array().map(|value| format_fixed(value, 3)).join(", ")
}

pub fn format_count(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fixed_format_has_no_negative_zero_and_no_nan() {
        assert_eq!(format_fixed(-0.0004, 3), "0.000");
        assert_eq!(format_fixed(-1.2346, 3), "-1.235");
        assert_eq!([f64::NAN, f64::INFINITY].map(|value| format_fixed(value, 1)), [NO_VALUE; 2]);
        assert_eq!(format_metres(2.5), "2.500 m");
        assert_eq!(format_vector(glam::DVec3::new(1.0, -2.5, 0.0)), "1.000, -2.500, 0.000");
    }

    #[test]
    fn compact_format_trims_only_decimal_zeros() {
        assert_eq!([100.0, 0.0, 0.25, 1.23456].map(format_compact), ["100", "0", "0.25", "1.235"]);
    }

    #[test]
    fn only_a_count_of_one_is_singular() {
        assert_eq!([0, 1, 2].map(|count| format_count(count, "gap")), ["0 gaps", "1 gap", "2 gaps"]);
    }

    #[test]
    fn rounded_tenths_carry_into_minutes() {
        assert_eq!([0.0, 59.96, 65.3].map(format_minutes), ["0:00.0", "1:00.0", "1:05.3"]);
    }
}
