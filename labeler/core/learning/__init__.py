"""The classifier and regressor of the aim `learn`: Gaussian processes that scale to thousands of labels.

This package may import `labeler.core.models` and the top-level modules of `labeler.core`, but no aim.
"""
