"""The format of a p-value, in the stopping advice and on the screen."""

import math


def format_p_value(p_value: float) -> str:
    """Return `p_value` rounded down to two decimals, so that 0.099 does not read as the threshold 0.1."""
    hundredths = math.floor(round(100 * p_value, 6))
    return f"p = {hundredths / 100:.2f}" if hundredths else "p < 0.01"
