"""The operations that record labels: answers, corrections, priors, and changes to a goal's classes.

Within `labeler.study` it imports `sessions`, `candidates`, `event_log` and `metadata_columns`. It may also
import the packages below `labeler.study`.
"""
