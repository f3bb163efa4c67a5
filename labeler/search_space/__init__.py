"""The rows that a study can ask about: a table's candidates, or the combinations of factors.

May import `tables`, `parsing`, `core`, `utils` and `errors`.
"""
