"""The grammars of what users type: numbers, column names, class names, outcomes and conditions.

May import `core`, `utils` and `errors`.
"""
