"""Models for the aims `best`, `compare` and `find`: Gaussian processes, warps and ridge regression.

This package may import `labeler.core.text` and the top-level modules of `labeler.core`, but no aim or
strategy.
"""
