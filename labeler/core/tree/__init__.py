"""Decision trees on arrays: splits, growth, conditions, validation and feature importance.

This package imports only from `labeler.core`. Formatting belongs in `labeler.explanation`.
"""
