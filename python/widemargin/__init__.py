"""Fast, exact support vector machines. The estimators replace those of `sklearn.svm`."""

from ._files import load, load_svmlight_file
from ._kernel import SVC, SVR, NuSVC, NuSVR, OneClassSVM
from ._linear import LinearSVC, LinearSVR
from ._native import VERSION as __version__
from ._search import SVCCV, SVRCV

__all__ = [
    "SVC",
    "SVCCV",
    "SVR",
    "SVRCV",
    "LinearSVC",
    "LinearSVR",
    "NuSVC",
    "NuSVR",
    "OneClassSVM",
    "__version__",
    "load",
    "load_svmlight_file",
]
