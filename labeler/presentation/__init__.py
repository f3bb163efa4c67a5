"""The text, tables and chart data that the commands, the screen and the report share.

This package decides what is shown, and the interfaces render it. It may import `study` and the layers
below, but no interface package and no rendering library.
"""
