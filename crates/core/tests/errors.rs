//! An error keeps its place and its typed cause.

use widemargin_core::{Error, Gamma, Kernel, Overflow, Place, RangeError, check};

#[test]
fn a_cause_is_found_through_the_errors_that_wrap_it() {
    let error = Place::new("rows.svm").at_line(3).error(Error::data(Overflow::Score { row: 7 }));
    assert_eq!(error.to_string(), "rows.svm, line 3: the score of row 7 overflows");
    assert!(matches!(error.cause(), Some(Overflow::Score { row: 7 })));
    assert!(error.cause::<RangeError>().is_none());
}

#[test]
fn nan_fails_every_range_check() {
    for check in [check::finite, check::positive, check::non_negative, check::fraction] {
        assert!(matches!(check("C", f64::NAN), Err(Error::Parameter { name: "C", .. })));
        assert!(check("C", 0.5).is_ok());
    }
}

#[test]
fn gamma_follows_its_rule() {
    let gamma =
        |rule: Gamma, variance| Kernel::rbf(rule).resolved(4, || Ok(variance))?.gamma_value();
    assert_eq!(gamma(Gamma::Auto, 9.0).unwrap(), 0.25);
    assert_eq!(gamma(Gamma::Scale, 0.5).unwrap(), 0.5);
    assert_eq!(gamma(Gamma::Scale, 0.0).unwrap(), 1.0);
    assert!(gamma(Gamma::Scale, f64::INFINITY).is_err());
}
