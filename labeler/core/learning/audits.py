"""A lower bound on the error rate, from predictions that were stored before their answers were known."""

from collections.abc import Sequence

import scipy

from labeler.core.evidence import Forecast

# Older predictions came from a model that had fewer labels.
MAX_AUDIT_COUNT = 30
# The lower end of an 80% interval.
LOWER_QUANTILE = 0.1


def apply_audit_lower_bound(estimate: Forecast, audit_errors: Sequence[bool]) -> Forecast:
    """Return the error rate `estimate`, raised if it is below the lower bound from the latest audits.

    `audit_errors` has whether each audited prediction was wrong. The bound is Clopper-Pearson's.
    """
    errors = audit_errors[-MAX_AUDIT_COUNT:]
    error_count = sum(errors)
    if not error_count:
        return estimate
    correct_count = len(errors) - error_count
    lower_bound = float(scipy.special.betaincinv(error_count, correct_count + 1, LOWER_QUANTILE))
    if lower_bound <= estimate.value:
        return estimate
    # The audits contradict the model, so the interval must include their observed error rate.
    return Forecast(lower_bound, estimate.low, max(estimate.high, error_count / len(errors)))
