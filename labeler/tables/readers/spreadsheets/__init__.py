"""Readers of the cell metadata that calamine does not expose, one for each workbook format.

This package imports nothing from the rest of labeler.
"""
