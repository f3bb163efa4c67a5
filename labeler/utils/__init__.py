"""Utilities that know nothing about studies: formatting, text layout, charts, atomic writes and signals.

May import `errors`.
"""
