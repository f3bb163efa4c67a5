"""The contract that every strategy must satisfy."""

from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest

from labeler.core.aims import score_labelled_rows
from labeler.core.evidence import Comparison, PickRequest
from labeler.core.goals import Goal
from labeler.core.space import Space
from labeler.core.strategies import BUILT_IN_STRATEGIES, resolve_strategy
from labeler.core.strategies.harness import pick_batch
from labeler.errors import LabelerError
from labeler.simulation import LabelledTable, replay
from labeler.simulation.baselines import BASELINES
from tests.support.comparisons import make_comparison_oracle, replay_comparisons
from tests.support.synthetic_tables import SYNTHETIC_GOALS, SYNTHETIC_TABLE, make_synthetic_table

all_strategies = pytest.mark.parametrize("strategy", [*BUILT_IN_STRATEGIES, "random"])
built_in_strategies = pytest.mark.parametrize("strategy", BUILT_IN_STRATEGIES)
restarting_strategies = pytest.mark.parametrize("strategy", ["guided", "sway3", "sway2", "random"])


def run_strategy(table, strategy, evidence, spent_budget, **request_fields):
    """Return the picks of the strategy named `strategy`, with seed 1 and a budget of 50."""
    request = PickRequest(1, 50, spent_budget, **request_fields)
    return pick_batch(resolve_strategy(strategy, BASELINES), table.space, evidence, request)


def pick_after_labels(table, strategy, labelled_rows=(), **request_fields):
    evidence = table.build_evidence(labelled_rows)
    return run_strategy(table, strategy, evidence, len(labelled_rows), **request_fields)


@pytest.mark.slow
@all_strategies
def test_picks_are_determined_by_seed(strategy):
    def replay_with_seed(seed):
        return replay(make_synthetic_table(400), strategy, 12, seed).tolist()

    rows = replay_with_seed(1)
    assert replay_with_seed(1) == rows
    assert replay_with_seed(2) != rows


@pytest.mark.slow
@all_strategies
def test_outcomes_of_unlabelled_rows_do_not_change_picks(strategy):
    rows = replay(SYNTHETIC_TABLE, strategy, 25, 1)
    outcomes = np.random.default_rng(1).normal(50, 1000, SYNTHETIC_TABLE.outcomes.shape)
    outcomes[rows] = SYNTHETIC_TABLE.outcomes[rows]
    assert replay(replace(SYNTHETIC_TABLE, outcomes=outcomes), strategy, 25, 1).tolist() == rows.tolist()


@restarting_strategies
@pytest.mark.parametrize("batch_size", [1, 8])
@pytest.mark.parametrize("row_count", [1, 2, 7, 30])
def test_each_row_is_picked_once_when_budget_exceeds_row_count(strategy, batch_size, row_count):
    rows = replay(make_synthetic_table(row_count), strategy, 40, 1, batch=batch_size)
    assert sorted(rows) == list(range(row_count))


@restarting_strategies
def test_budget_is_spent_on_identical_rows_with_tied_outcomes(strategy):
    space = Space(np.ones((40, 2)), np.array([False, True]))
    table = LabelledTable("constant", space, SYNTHETIC_GOALS, np.ones((40, 2)))
    assert len(set(replay(table, strategy, 20, 1))) == 20


def test_sway_stops_after_one_descent():
    assert 6 <= len(replay(SYNTHETIC_TABLE, "sway", 50, 1)) <= 12


@pytest.mark.slow
@pytest.mark.parametrize("strategy", ["sway2", "sway3"])
def test_last_five_picks_check_the_tree(strategy):
    rows = replay(SYNTHETIC_TABLE, strategy, 50, 1)
    picks = [pick_after_labels(SYNTHETIC_TABLE, strategy, rows[:count])[0] for count in range(43, 50)]
    assert ["check" in pick.reason for pick in picks] == [False] * 2 + [True] * 5


@all_strategies
@pytest.mark.parametrize("label_count", [0, 12])
def test_batch_excludes_labelled_pending_and_blocked_rows(strategy, label_count):
    picks = pick_after_labels(
        SYNTHETIC_TABLE,
        strategy,
        range(label_count),
        question_count=8,
        pending_rows=(20, 21, 22),
        blocked_rows=tuple(range(23, 380)),
    )
    rows = {pick.row for pick in picks}
    assert len(rows) == 8
    assert rows <= {*range(label_count, 20), *range(380, 400)}
    assert all(0 < len(pick.reason) <= 70 for pick in picks)
    assert all(pick.stage for pick in picks)


@built_in_strategies
def test_available_initial_rows_are_picked_first(strategy):
    initial_rows = (9, 5, 7, 8, 3)
    picks = pick_after_labels(
        SYNTHETIC_TABLE,
        strategy,
        [5],
        question_count=3,
        initial_rows=initial_rows,
        pending_rows=(7,),
        blocked_rows=(8,),
    )
    assert [pick.row for pick in picks[:2]] == [9, 3]
    assert picks[2].row not in initial_rows


@all_strategies
def test_invalid_or_stale_state_still_gives_a_pick(strategy):
    state = pick_after_labels(SYNTHETIC_TABLE, strategy, range(10), question_count=6)[-1].state
    other_strategy = "sway2" if strategy == "guided" else "guided"
    foreign_state = pick_after_labels(SYNTHETIC_TABLE, other_strategy)[0].state
    for table, stored_state in [
        (SYNTHETIC_TABLE, b"nonsense"),
        (SYNTHETIC_TABLE, state[:-5]),
        (SYNTHETIC_TABLE, foreign_state),
        (make_synthetic_table(450), state),
    ]:
        assert pick_after_labels(table, strategy, range(10), state=stored_state)[0].row >= 10
    # All labels were voided after `state` was stored.
    assert len(pick_after_labels(SYNTHETIC_TABLE, strategy, state=state)) == 1


@all_strategies
def test_infeasible_rows_are_not_picked_again_and_rank_last(strategy):
    table = make_synthetic_table(12)
    evidence = replace(table.build_evidence([0, 1, 2]), infeasible=np.array([3, 4]))
    picks = run_strategy(table, strategy, evidence, 5, question_count=12)
    assert {pick.row for pick in picks} <= set(range(5, 12))
    rows, scores = score_labelled_rows(table.space, evidence)
    assert set(rows[np.argsort(scores)[-2:]]) == {3, 4}


@all_strategies
def test_row_known_to_violate_limit_is_not_picked(strategy):
    known_outcomes = np.column_stack([SYNTHETIC_TABLE.outcomes[:, 0], np.full(400, np.nan)])
    goals = (Goal("loss", "limit", at_most=0.5), SYNTHETIC_GOALS[1])
    evidence = replace(SYNTHETIC_TABLE.build_evidence(range(10)), goals=goals, known_outcomes=known_outcomes)
    picks = run_strategy(SYNTHETIC_TABLE, strategy, evidence, 10, question_count=8)
    assert all(known_outcomes[pick.row, 0] <= 0.5 for pick in picks)


@pytest.mark.slow
@built_in_strategies
def test_state_size_is_bounded_for_large_table(strategy):
    table = make_synthetic_table(60_000)
    rows = []
    state = None
    for _ in range(14):
        [pick] = pick_after_labels(table, strategy, rows, state=state)
        rows.append(pick.row)
        state = pick.state
        assert len(state) < 6000
    assert len(set(rows)) == 14


@pytest.mark.slow
@built_in_strategies
def test_regret_is_lower_than_with_random_picks(strategy):
    budget = 12 if strategy == "sway" else 30

    def compute_mean_regret(strategy_name):
        runs = [replay(SYNTHETIC_TABLE, strategy_name, budget, seed) for seed in range(6)]
        return np.mean([SYNTHETIC_TABLE.regrets[rows].min() for rows in runs])

    assert compute_mean_regret(strategy) < 0.8 * compute_mean_regret("random")


@pytest.mark.slow
@built_in_strategies
def test_comparisons_are_distinct_and_find_good_row(strategy):
    evidence = replay_comparisons(SYNTHETIC_TABLE, strategy, 25, 1, make_comparison_oracle(SYNTHETIC_TABLE))
    pairs = {frozenset(comparison[:2]) for comparison in evidence.comparisons}
    assert len(pairs) == len(evidence.comparisons)
    assert len(pairs) >= (5 if strategy == "sway" else 25)
    assert all(len(pair) == 2 for pair in pairs)
    rows, scores = score_labelled_rows(SYNTHETIC_TABLE.space, evidence)
    assert SYNTHETIC_TABLE.regrets[rows[scores.argmin()]] < np.quantile(SYNTHETIC_TABLE.regrets, 0.1)


@restarting_strategies
def test_each_pair_is_compared_once_when_budget_exceeds_pair_count(strategy):
    table = make_synthetic_table(5)
    comparisons = replay_comparisons(table, strategy, 30, 1, make_comparison_oracle(table)).comparisons
    pairs = [tuple(sorted(comparison[:2])) for comparison in comparisons]
    assert sorted(pairs) == list(combinations(range(5), 2))


@all_strategies
def test_batch_of_pairs_is_disjoint_and_excludes_blocked_pairs(strategy):
    evidence = replay_comparisons(SYNTHETIC_TABLE, strategy, 5, 1, make_comparison_oracle(SYNTHETIC_TABLE))
    [first_pick] = run_strategy(SYNTHETIC_TABLE, strategy, evidence, 5)
    blocked_pair = (first_pick.row, first_pick.other)
    picks = run_strategy(
        SYNTHETIC_TABLE, strategy, evidence, 5, question_count=4, blocked_pairs=(blocked_pair,)
    )
    assert len({row for pick in picks for row in (pick.row, pick.other)}) == 8
    assert set(blocked_pair) not in [{pick.row, pick.other} for pick in picks]


@pytest.mark.slow
@restarting_strategies
def test_ties_and_arbitrary_answers_give_finite_scores(strategy):
    rng = np.random.default_rng(0)

    def compare_arbitrarily(first_row, second_row):
        return Comparison(first_row, second_row, tie=rng.random() < 0.4)

    evidence = replay_comparisons(SYNTHETIC_TABLE, strategy, 20, 1, compare_arbitrarily)
    _, scores = score_labelled_rows(SYNTHETIC_TABLE.space, evidence)
    assert len(evidence.comparisons) == 20
    assert np.isfinite(scores).all()


def test_unknown_strategy_error_lists_choices():
    with pytest.raises(LabelerError, match="no strategy 'best'; choose guided"):
        pick_after_labels(SYNTHETIC_TABLE, "best")
