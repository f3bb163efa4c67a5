"""The warnings that accompany the winner: a missed target range, or a factor at its bound."""

from collections.abc import Mapping

from labeler.core.goals import Goal
from labeler.storage import StoredOutcomes
from labeler.study.sessions.author_view import AuthorView
from labeler.utils.formatting import (
    format_exact,
    format_list,
    format_rounded,
    format_stored_outcomes,
    quote_for_shell,
)
from labeler.utils.option_names import select_by_interface

# A value is at the edge if it lies within this fraction of the range from a bound.
EDGE_FRACTION = 0.01


def get_missed_target_ranges(
    goals: tuple[Goal, ...], outcomes: StoredOutcomes
) -> dict[str, tuple[float, float]]:
    """Return the `(low, high)` target of each goal whose value in `outcomes` is outside it, by goal name.

    A goal whose target is a single value (`low == high`) is never included.
    """
    missed_ranges = {}
    for goal in goals:
        if goal.target and goal.name in outcomes:
            low, high = goal.target
            if low < high and not low <= float(outcomes[goal.name]) <= high:
                missed_ranges[goal.name] = goal.target
    return missed_ranges


def describe_missed_ranges(goals: tuple[Goal, ...], contenders: Mapping[int, StoredOutcomes]) -> str:
    """Return a sentence if the winner is outside a target range of `goals`, and otherwise "".

    `contenders` maps rows to their outcomes, best first.
    """
    winner, winner_outcomes = next(iter(contenders.items()))
    violations = format_list(
        f"{name} {format_rounded(float(winner_outcomes[name]), 8)} is outside the range "
        f"{format_exact(low)} to {format_exact(high)}"
        for name, (low, high) in get_missed_target_ranges(goals, winner_outcomes).items()
    )
    if not violations:
        return ""
    ranges = "it" if sum(bool(goal.target) for goal in goals) == 1 else "every range"
    for row, outcomes in contenders.items():
        if not get_missed_target_ranges(goals, outcomes):
            alternative = f"row {row} ({format_stored_outcomes(outcomes)})"
            return f"Row {winner}'s {violations}; the best row inside {ranges} is {alternative}."
    return f"Row {winner}'s {violations}, and no labelled row is inside {ranges}."


def find_factors_at_widenable_bound(view: AuthorView, row: int) -> list[str]:
    """Return the names of the range factors in which `row` is at a bound that could be widened.

    A bound of zero and the parts of a mixture cannot be widened.
    """
    factors = view.table.factors
    if factors is None:
        return []
    # The package `factors` loads polars, which `tell` does not need.
    from labeler.search_space.factors.factor_types import LogScaleFactor, SteppedFactor

    values = view.table.factor_values[view.table.get_indices([row])]
    mixture_parts = {name for mixture in factors.grid.mixtures for name in mixture.part_names}
    names = []
    for factor_index, factor in enumerate(factors):
        if (
            not isinstance(factor, SteppedFactor | LogScaleFactor)
            or factor.size < 3
            or factor.name in mixture_parts
        ):
            continue
        (position,) = factor.to_unit_interval(values[:, factor_index])
        is_at_bound = position <= EDGE_FRACTION or position >= 1 - EDGE_FRACTION
        if is_at_bound and factor.from_unit_interval(position.round()[None])[0] != 0:
            names.append(factor.name)
    return names


def format_factor_bound_warning(factor_names: list[str]) -> str:
    """Return the warning that the winner is at a bound of `factor_names`, and how to widen the first."""
    remedy = select_by_interface(
        f"`labeler set STUDY --factor {quote_for_shell(f'{factor_names[0]}=LOW..HIGH')}`",
        f"set(factors={{{factor_names[0]!r}: 'LOW..HIGH'}})",
    )
    return (
        f"The winner is at the edge of the range of {format_list(factor_names)}, "
        f"so a better row may lie beyond it; widen the range with {remedy}."
    )
