//! C's `%g`, which the originals' files and result lines use.

use std::fmt;

/// A number shown as `%.Ng` shows it, for `N` significant digits.
#[derive(Clone, Copy, Debug)]
pub struct General(pub f64, pub usize);

impl fmt::Display for General {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let value = self.0;
        // As in C, a precision of 0 means 1.
        let digits = self.1.max(1);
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
        if (-4..digits as i32).contains(&exponent) {
            let decimals = (digits as i32 - 1 - exponent) as usize;
            formatter.write_str(trimmed(&format!("{value:.decimals$}")))
        } else {
            write!(formatter, "{}e{exponent:+03}", trimmed(mantissa))
        }
    }
}

fn trimmed(text: &str) -> &str {
    if text.contains('.') { text.trim_end_matches('0').trim_end_matches('.') } else { text }
}
