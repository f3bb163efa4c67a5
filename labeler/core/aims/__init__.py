"""The aims: what a study is for. A new aim is a module in this package and an entry in `AIM_TYPES`.

An aim scores the labelled rows, builds an acquisition function, and advises on stopping. It may import the
models and the top-level modules of `labeler.core`, but not the strategies.
"""

from collections.abc import Sequence

from labeler.core.aims.base import Aim, Problem
from labeler.core.aims.best import BestAim
from labeler.core.aims.compare import CompareAim
from labeler.core.aims.find import FindAim
from labeler.core.aims.learn import LearnAim
from labeler.core.arrays import FloatArray, IntArray
from labeler.core.evidence import Evidence, PickRequest
from labeler.core.goals import Goal
from labeler.core.space import Space
from labeler.errors import LabelerError
from labeler.utils.formatting import format_list

AIM_TYPES: list[type[Aim]] = [
    BestAim,
    CompareAim,
    LearnAim,
    FindAim,
]
AIMS = [aim_type() for aim_type in AIM_TYPES]


def get_goal_keywords() -> dict[str, str]:
    """Return the description of every keyword that can follow a goal's name, by keyword."""
    return {keyword: description for aim in AIMS for keyword, description in aim.goal_keywords.items()}


def resolve_aim(goals: Sequence[Goal]) -> Aim:
    """Return the aim that supports the keywords of all `goals`, or raise `LabelerError`.

    If `goals` is empty, this is the aim that has no keywords.
    """
    for aim in AIMS:
        supports_keywords = all(goal.keyword in aim.goal_keywords for goal in goals)
        if supports_keywords and bool(goals) == bool(aim.goal_keywords):
            return aim
    goal_list = format_list(f"{goal.name}:{goal.keyword}" for goal in goals)
    keywords = get_goal_keywords()
    if all(goal.keyword in keywords for goal in goals):
        raise LabelerError(f"The goals {goal_list} have different aims; give each aim a study of its own.")
    raise LabelerError(f"No aim takes {goal_list}; end each goal with {format_list(keywords, 'or')}.")


def score_labelled_rows(space: Space, evidence: Evidence) -> tuple[IntArray, FloatArray]:
    """Return the rows that have `evidence` and their scores, lower being better. Infeasible rows are last."""
    problem = Problem(resolve_aim(evidence.goals), space, evidence, PickRequest())
    return problem.labelled, problem.scores
