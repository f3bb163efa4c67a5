"""The study's copy of its candidate table, its serialization as chunks, and the background rows.

Within `labeler.study` it imports only `event_log` and `settings`. It may also import the packages below
`labeler.study`. It loads polars, so modules that must start quickly import it inside functions.
"""
