"""An open study's transactions and caches, and each author's view of it, which hides blind answers.

Within `labeler.study` it imports `event_log`, `records` and `settings`, and `candidates` lazily, because
that loads polars. It may also import the packages below `labeler.study`.
"""
