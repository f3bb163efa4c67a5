"""Worksheets: tables of open questions that are filled in offline and then imported.

The modules work on a `Session` and record answers through `labeler.study.labels`. They never import `Study`.
"""
