"""The algorithms, on NumPy and SciPy: no files, SQL, printing or global state.

From the rest of `labeler`, this package may import only `utils`, `errors` and `redaction`.
"""
