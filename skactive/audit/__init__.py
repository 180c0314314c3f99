"""How good a learner's labels are: distribution-free, and valid for any base estimator."""

from skactive.audit._certify import Certificate, certify_labels
from skactive.audit._estimate import ErrorEstimate, estimate_error

__all__ = ["Certificate", "ErrorEstimate", "certify_labels", "estimate_error"]
