"""The content of a study that every later release must read unchanged from `tests/storage/stored`."""

from typing import Any

from labeler import Study


def take_snapshot(study: Study) -> dict[str, Any]:
    """Return the history, results, open questions and background of `study`, without any message text."""
    history = study.history()
    rows = sorted({entry.row for entry in history if entry.row})
    results = [study.result(row) for row in rows]
    status = study.status()
    return {
        "history": [f"{entry.kind} {entry.row} {entry.author} {entry.status}".strip() for entry in history],
        "rows": [
            [result.row, result.state, result.inputs, result.outcomes, result.opinions] for result in results
        ],
        "open": [question.row for question in status.open],
        "background": status.background,
    }
