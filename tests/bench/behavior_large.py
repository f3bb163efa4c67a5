"""Scenarios that reach the code for large tables, many labels and late stages of a study."""

import zlib
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl
from behavior_studies import compute_outcomes

from labeler import Factors, Study

WORDS = [f"{first}{second}" for first in ("al", "bor", "cen", "dil", "er") for second in "aeiouynrst"]
# Every run above this temperature fails, in the cases that have failures.
MAX_OVEN_TEMPERATURE = 200


class Case(NamedTuple):
    """One study. With `row_count` 0 it searches a space of factors."""

    goals: list[str]
    row_count: int
    question_count: int
    prior_count: int = 0
    background_count: int = 0
    has_text: bool = False
    has_failures: bool = False


CASES = {
    "best": Case(["taste:max"], 120_000, 45),
    "priors": Case(["taste:max", "cost:min"], 30_000, 12, prior_count=1500),
    "noisy": Case(["taste:max:noisy", "cost:at-most=4"], 3000, 60, has_failures=True),
    "background": Case(["taste:max"], 3000, 25, background_count=300),
    "search": Case(["taste:max", "cost:at-most=4"], 0, 70, has_failures=True),
    "compare": Case([], 20_000, 50),
    "classes": Case(["kind:class"], 30_000, 60),
    "classpriors": Case(["kind:class"], 30_000, 15, prior_count=1500),
    "number": Case(["taste:learn"], 20_000, 40, prior_count=300),
    "text": Case(["kind:class"], 4000, 50, has_text=True),
    "find": Case(["sold:find"], 4000, 200, has_text=True),
}


def make_table(row_count, seed, *, has_text=False):
    """Return `row_count` random recipes, with two irrelevant inputs and optionally a column of free text."""
    rng = np.random.default_rng(seed)
    columns = {
        "flour": rng.choice(["wheat", "rye", "spelt", "oat"], row_count),
        "sugar_g": rng.integers(100, 300, row_count),
        "oven_c": rng.integers(150, 210, row_count),
        "tin": rng.choice(["round", "square", "ring"], row_count),
        "salt_g": rng.uniform(0, 5, row_count).round(2),
    }
    if has_text:
        offsets = columns["sugar_g"] // 8 - 12
        columns["recipe"] = [" ".join(rng.choice(WORDS[offset : offset + 20], 30)) for offset in offsets]
    return pl.DataFrame(columns)


def add_outcomes(table, goals, labelled_count):
    """Return `table` with a column for each of `goals`, filled in the first `labelled_count` rows."""
    outcomes = [compute_outcomes(inputs) for inputs in table.head(labelled_count).iter_rows(named=True)]
    goal_names = [goal.partition(":")[0] for goal in goals]
    return pl.concat([table, pl.DataFrame(outcomes).select(goal_names)], how="horizontal_extend")


def create_study(case):
    """Return an in-memory study of `case`."""
    if case.row_count:
        source = make_table(case.row_count, seed=0, has_text=case.has_text)
    else:
        source = Factors({"flour": "wheat,rye,spelt", "sugar_g": "100..300", "oven_c": "150..210"})
    if case.prior_count:
        source = add_outcomes(source, case.goals, case.prior_count)
    study = Study.create(None, source, case.goals, compare=not case.goals, budget=case.question_count + 5)
    if case.background_count:
        background = make_table(case.background_count, seed=1)
        study.add(add_outcomes(background, case.goals, case.background_count), background=True)
    return study


def answer_question(study, question, case, step):
    """Answer `question`. A nonzero `step` adds reproducible noise."""
    outcomes = compute_outcomes(question.inputs, step)
    if case.has_failures and question.inputs["oven_c"] > MAX_OVEN_TEMPERATURE:
        study.tell(question.row, infeasible=True)
    elif question.other is None:
        study.tell(question.row, {goal: outcomes[goal] for goal in question.goals})
    elif outcomes["taste"] > compute_outcomes(question.other_inputs)["taste"]:
        study.prefer(question.row, question.other)
    else:
        study.prefer(question.other, question.row)


def record_large_study(recorder, case):
    """Record the picks of `case`, and then its results."""
    is_noisy = any("noisy" in goal for goal in case.goals)
    with create_study(case) as study:
        for step in range(1, case.question_count + 1):
            (question,) = study.ask()
            recorder.write_attributes("question", question, "row other reason")
            answer_question(study, question, case, step if is_noisy else 0)
        recorder.write_json("batch", [question.row for question in study.ask(5)])
        recorder.write_json("status", study.status().to_dict())
        recorder.write_text(str(study.tree()))
        recorder.write_json("effects", study.effects().to_dict())
        recorder.write_json("export checksum", zlib.crc32(study.export().write_csv().encode()))


def record_large_clustering(recorder):
    """Record each clustering method on a large table."""
    make_table(20_000, seed=0).write_csv("large.csv")
    for method in ("kmeans", "cure", "poles", "stream"):
        recorder.run_command(f"cluster large.csv --method {method} --json")


def build_scenarios():
    """Return this module's scenarios by name."""
    scenarios = {f"large_{name}": partial(record_large_study, case=case) for name, case in CASES.items()}
    return scenarios | {"large_clustering": record_large_clustering}
