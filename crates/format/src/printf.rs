//! C's `%g`, which the originals' files and result lines use.

use std::fmt;

/// A number shown as `%.Ng` shows it, for `N` significant digits.
#[derive(Clone, Copy, Debug)]
pub struct General(pub f64, pub usize);

impl fmt::Display for General {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self(value, digits) = *self;
        if value.is_nan() {
            return formatter.write_str("nan");
        }
        if value.is_infinite()
            || value.fract() == 0.0 && value.abs() < 10f64.powi(digits.min(15) as i32)
        {
            return write!(formatter, "{value}");
        }
        let scientific = format!("{value:.*e}", digits - 1);
        let (mantissa, exponent) = scientific.split_once('e').ok_or(fmt::Error)?;
        let exponent: i32 = exponent.parse().map_err(|_| fmt::Error)?;
        fn trimmed(text: &str) -> &str {
            if text.contains('.') { text.trim_end_matches('0').trim_end_matches('.') } else { text }
        }
        if (-4..digits as i32).contains(&exponent) {
            formatter
                .write_str(trimmed(&format!("{value:.*}", (digits as i32 - 1 - exponent) as usize)))
        } else {
            write!(formatter, "{}e{exponent:+03}", trimmed(mantissa))
        }
    }
}
