"""Search spaces that are defined by factors, with their levels, ranges and rules, instead of by a table.

May import `tables`, `parsing`, `core`, `utils` and `errors`.
"""

from labeler.search_space.factors.factors import Factors

__all__ = ["Factors"]
