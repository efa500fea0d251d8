"""scikit-learn's own estimator checks."""

import widemargin as wm
from sklearn.base import clone
from sklearn.utils.estimator_checks import parametrize_with_checks

ESTIMATORS = [wm.SVC(), wm.NuSVC(), wm.SVR(), wm.NuSVR(), wm.OneClassSVM()]
ESTIMATORS += [wm.LinearSVC(), wm.LinearSVR()]


def expected_failures(estimator):
    if isinstance(estimator, wm.NuSVC):
        return {"check_class_weight_classifiers": "its class weights make nu infeasible"}
    return {}


@parametrize_with_checks(ESTIMATORS, expected_failed_checks=expected_failures)
def test_passes_the_check(estimator, check):
    if "sample_weight_equivalence" in check.func.__name__:
        estimator = clone(estimator).set_params(tol=1e-12)
        if isinstance(estimator, wm.NuSVC):
            estimator.set_params(nu=0.3)
    check(estimator)
