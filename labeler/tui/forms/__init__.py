"""Dialog sequences and editors that prompt for goals, factors and settings.

They may import `widgets` and `base_screen`, but not `screens` or `views`.
"""
