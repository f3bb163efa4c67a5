"""Free text as features: normalization, tokenization, TF-IDF vectors and word selection.

Of the rest of `labeler`, this package imports only `labeler.core.arrays`.
"""
