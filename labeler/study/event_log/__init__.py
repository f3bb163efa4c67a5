"""The append-only event log: the event types, their serialization, and the state folded from them.

This is the lowest subpackage of `labeler.study`, from which it imports only `records`. It may also import
`storage`, `parsing`, `core` and `utils`.
"""
