"""What is derived from a study's labels: the ranking, progress, predictions, agreement, groups and exports.

`Study` calls these modules. They may import its records, sessions, questions and event log, and the layers
below `study`, but not `Study` itself.
"""
