"""Creating a study from a table or factors, reopening or copying one, and validating a resumed one.

Within `labeler.study`, this package imports only `settings`, `candidates`, `sessions` and `labels`.
"""
