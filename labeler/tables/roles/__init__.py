"""Deciding which columns of a parsed table are goals, inputs, identifiers or ignored.

This package may import the rest of `tables` except `loading`, which imports `optuna` from here, and the
layers below `tables`.
"""
