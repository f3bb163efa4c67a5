"""Studies: the only package in which the algorithms meet the store. `study.Study` is its facade.

In import order, each importing only from earlier entries:

- `records`, `settings`: the values that callers receive, and the stored settings.
- `event_log`: the events, and the state that they fold into.
- `metadata_columns`: the columns that labeler adds to exports and worksheets.
- `candidates`: the study's stored copy of its table.
- `sessions`: transactions on an open study, and each author's view of it.
- `labels`: recording and correcting answers.
- `creation`: creating, resuming and copying a study.
- `questions`: selecting, issuing and skipping questions.
- `changes`: changing the settings, factors and rows.
- `results`: rankings, predictions, lookups and exports.
- `worksheets`: writing questions to a file, and importing the answers.
- `study`: the `Study` class.
"""
