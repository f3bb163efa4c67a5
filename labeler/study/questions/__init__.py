"""Selecting, restricting and issuing questions, and reading the open ones.

Within `labeler.study` it imports `labels`, `sessions`, `candidates`, `event_log` and `records`. It may also
import the packages below `labeler.study`.
"""
