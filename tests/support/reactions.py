"""A small table of reactions with known outcomes, and functions that answer questions about it."""

import itertools
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import polars as pl

# Worker processes import this module to unpickle `compute_yield`, and do not need the API.
if TYPE_CHECKING:
    from labeler import Study
    from labeler.study.records import HistoryEntry, Question

SOLVENT_EFFECTS = {"water": 0.0, "ethanol": 12.0, "toluene": 30.0}


def make_reactions() -> pl.DataFrame:
    """Return 180 rows with the input columns `solvent`, `temperature` and `catalyst`."""
    rows = itertools.product(SOLVENT_EFFECTS, range(20, 120, 10), range(1, 7))
    return pl.DataFrame(list(rows), schema=["solvent", "temperature", "catalyst"], orient="row")


def compute_outcomes(inputs: Mapping[str, Any]) -> dict[str, float]:
    """Return the true `yield` and `cost`. Yield peaks with toluene at 60 degrees; both grow with catalyst."""
    base_yield = 60 - abs(inputs["temperature"] - 60) + 1.5 * inputs["catalyst"]
    return {"yield": base_yield + SOLVENT_EFFECTS[inputs["solvent"]], "cost": 2.0 * inputs["catalyst"]}


def compute_yield(inputs: Mapping[str, Any]) -> dict[str, float]:
    """Return the true outcomes without `cost`."""
    return {"yield": compute_outcomes(inputs)["yield"]}


def answer_question(study: Study, question: Question) -> HistoryEntry:
    """Record the true outcomes or the true preference for `question`, and return the history entry."""
    outcomes = compute_outcomes(question.inputs)
    if question.other is None:
        return study.tell(question.row, {name: outcomes[name] for name in question.goals})
    other_outcomes = compute_outcomes(question.other_inputs)
    if outcomes["yield"] >= other_outcomes["yield"]:
        return study.prefer(question.row, question.other)
    return study.prefer(question.other, question.row)


def label_rows(study: Study, max_count: int = 10**6) -> list[Question]:
    """Ask and answer up to `max_count` questions, and return the questions."""
    asked_questions = []
    while len(asked_questions) < max_count and (questions := study.ask()):
        asked_questions += questions
        answer_question(study, questions[0])
    return asked_questions
