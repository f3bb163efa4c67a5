"""Random sequences of operations, compared with a reference model of their effects."""

import copy
import random
from dataclasses import dataclass, field
from functools import partial
from statistics import mean

import polars as pl
import pytest

from labeler import LabelerError, Study
from labeler.core.strategies import BUILT_IN_STRATEGIES

pytestmark = pytest.mark.slow

ROW_COUNT = 14
STEP_COUNT = 100


@dataclass
class Label:
    outcomes: dict | None
    """None if the row is infeasible."""
    cost: int
    partial_prior: Label | None = None
    """The partial prior label that this label completed."""


@dataclass
class Row:
    known_outcomes: dict
    labels: list = field(default_factory=list)
    is_excluded: bool = False

    @property
    def feasible_labels(self):
        return [label for label in self.labels if label.outcomes is not None]

    @property
    def cost(self):
        return sum(label.cost for label in self.labels)

    def compute_means(self, goals):
        means = {}
        for name in goals:
            values = [label.outcomes[name] for label in self.feasible_labels if name in label.outcomes]
            if values:
                means[name] = mean(values)
        return means

    def is_complete(self, goals):
        return len(self.compute_means(goals)) == len(goals)

    def count_replicates(self, goals):
        if self.is_complete(goals):
            return len(self.feasible_labels)
        return sum(label.cost for label in self.feasible_labels)

    def get_state(self, goals):
        infeasible_count = len(self.labels) - len(self.feasible_labels)
        if infeasible_count and infeasible_count >= self.count_replicates(goals):
            return "infeasible"
        if not self.feasible_labels:
            return None
        return "labelled" if self.is_complete(goals) else "partial"

    def is_answered(self, goals):
        return self.get_state(goals) in ("labelled", "infeasible") or self.cost > 0


def assert_rejected(call):
    with pytest.raises(LabelerError):
        call()


class StudySimulation:
    """Applies each random operation to both a `Study` and the reference model in `rows`."""

    def __init__(self, create_study, seed, measured_goals, has_price):
        self.rng = random.Random(seed)
        self.measured_goals = measured_goals
        self.has_price = has_price
        self.budget = 10
        self.goals = [*measured_goals, "price"] if has_price else measured_goals
        self.rows = {}
        self.undo_stack = []
        records = [self.create_row(has_prior=row_number % 5 == 0) for row_number in range(1, ROW_COUNT + 1)]
        self.study = create_study(
            self.make_table(records), goals=dict.fromkeys(self.goals, "max"), budget=self.budget, seed=seed
        )

    @property
    def spent(self):
        return sum(row.cost for row in self.rows.values())

    def make_table(self, records):
        return pl.DataFrame(records, schema=dict.fromkeys(["x", *self.goals], pl.Int64))

    def create_row(self, has_prior):
        """Add a row to the reference model, and return its cells."""
        row_number = len(self.rows) + 1
        row = Row({"price": row_number % 4} if self.has_price else {})
        self.rows[row_number] = row
        outcomes = row.known_outcomes
        if has_prior:
            outcomes = outcomes | self.make_outcomes(self.measured_goals)
            row.labels.append(Label(outcomes, 0))
        return {"x": row_number} | outcomes

    def make_outcomes(self, names):
        return {name: self.rng.randrange(10**6) for name in names}

    def sample_outcomes(self):
        """Return random outcomes for a non-empty random subset of `measured_goals`."""
        goal_count = self.rng.randint(1, len(self.measured_goals))
        return self.make_outcomes(self.rng.sample(self.measured_goals, goal_count))

    def choose_row(self):
        """Return a row number and its `Row`, chosen from the open questions and two random rows."""
        open_rows = [question.row for question in self.study.status().open]
        row_number = self.rng.choice(open_rows + self.rng.sample(list(self.rows), 2))
        return row_number, self.rows[row_number]

    def push_undo_state(self, entry):
        """Save the `Row` of `entry`. Call this before applying `entry` to the reference model."""
        self.undo_stack.append((entry.row, copy.deepcopy(self.rows[entry.row])))

    def ask_questions(self):
        open_rows_before = {question.row for question in self.study.status().open}
        questions = self.study.ask(self.rng.randint(1, 3))
        assert len({question.row for question in questions}) == len(questions)
        assert len(questions) <= max(self.budget - self.spent, 0)
        for question in questions:
            row = self.rows[question.row]
            assert not row.is_excluded
            assert not row.is_answered(self.goals)
            assert question.known == row.known_outcomes | row.compute_means(self.goals)
            assert {*question.goals, *question.known} == {*self.goals}
        open_rows_after = {question.row for question in self.study.status().open}
        if open_rows_after != open_rows_before:
            assert len(open_rows_after) + self.spent <= self.budget

    def tell_outcomes(self):
        row_number, row = self.choose_row()
        outcomes = self.sample_outcomes()
        is_replicate = self.rng.random() < 0.4
        means = row.compute_means(self.goals)
        tell = partial(self.study.tell, row_number, outcomes, again=is_replicate)
        if not row.is_answered(self.goals):
            if outcomes.keys() <= means.keys():
                assert_rejected(tell)
                return
            self.push_undo_state(tell())
            partial_prior = row.labels.pop() if row.labels else None
            row.labels.append(Label(row.known_outcomes | means | outcomes, 1, partial_prior))
            row.is_excluded = False
        elif is_replicate:
            self.push_undo_state(tell())
            row.labels.append(Label(row.known_outcomes | outcomes, 1))
            row.is_excluded = False
        elif row.get_state(self.goals) == "partial" and not outcomes.keys() & means.keys():
            self.push_undo_state(tell())
            row.feasible_labels[-1].outcomes |= outcomes
        else:
            assert_rejected(tell)

    def mark_infeasible(self):
        row_number, row = self.choose_row()
        is_replicate = self.rng.random() < 0.4
        if row.is_answered(self.goals) and not is_replicate:
            assert_rejected(lambda: self.study.tell(row_number, infeasible=True))
            return
        self.push_undo_state(self.study.tell(row_number, infeasible=True, again=is_replicate))
        row.is_excluded = False
        row.labels.append(Label(None, 1))

    def update_label(self):
        row_number, row = self.choose_row()
        outcomes = self.sample_outcomes()
        if not row.labels:
            assert_rejected(lambda: self.study.tell(row_number, outcomes, fix=True))
        elif row.is_answered(self.goals):
            self.push_undo_state(self.study.tell(row_number, outcomes, fix=True))
            row.labels[-1].outcomes = (row.labels[-1].outcomes or row.known_outcomes) | outcomes

    def void_label(self):
        row_number, row = self.choose_row()
        if not row.labels:
            assert_rejected(lambda: self.study.void(row_number))
            return
        self.push_undo_state(self.study.void(row_number))
        partial_prior = row.labels.pop().partial_prior
        if partial_prior:
            row.labels.append(partial_prior)

    def skip_row(self):
        row_number, row = self.choose_row()
        is_permanent = self.rng.random() < 0.3
        if row.is_answered(self.goals):
            assert_rejected(lambda: self.study.skip(row_number, never=is_permanent))
            return
        self.push_undo_state(self.study.skip(row_number, never=is_permanent))
        row.is_excluded = is_permanent

    def mark_failed(self):
        row_number, _ = self.choose_row()
        self.push_undo_state(self.study.tell(row_number, failed=True))

    def undo_entry(self):
        if not self.undo_stack:
            assert_rejected(self.study.undo)
            return
        row_number, previous_row = self.undo_stack.pop()
        is_refunded = self.rows[row_number].cost > previous_row.cost
        entry = self.study.undo()
        assert entry.row == row_number
        self.rows[row_number] = previous_row
        is_reopened = is_refunded and "voided" not in entry.text and not previous_row.is_answered(self.goals)
        if is_reopened and not previous_row.is_excluded and self.spent < self.budget:
            assert self.study.ask()[0].row == row_number

    def add_table(self):
        """Add a new row, and an existing row with none, some or all of its outcomes."""
        row_number, row = self.choose_row()
        outcomes = self.sample_outcomes()
        if row.labels:
            outcomes = {}
        new_record = self.create_row(has_prior=self.rng.random() < 0.5)
        existing_record = {"x": row_number} | row.known_outcomes | outcomes
        summary = self.study.add(self.make_table([new_record, existing_record]))
        assert summary.added_count == 1
        assert summary.existing_count == 1
        if outcomes:
            row.labels.append(Label(row.known_outcomes | outcomes, 0))
        if len(outcomes) == len(self.measured_goals):
            row.is_excluded = False
        self.undo_stack.clear()

    def update_settings(self):
        self.budget = self.rng.randint(1, 25)
        goals = {name: self.rng.choice(["max", "min"]) for name in self.goals}
        self.study.set(budget=self.budget, strategy=self.rng.choice(list(BUILT_IN_STRATEGIES)), goals=goals)

    def reopen_study(self):
        self.study.close()
        self.study = Study.open(self.study.path)

    def check_state(self):
        assert self.study.spent == self.spent
        for row_number, row in self.rows.items():
            result = self.study.result(row_number)
            assert result.outcomes == pytest.approx(row.known_outcomes | row.compute_means(self.goals))
            if row.is_answered(self.goals):
                assert result.state == row.get_state(self.goals)
                assert result.replicates == row.count_replicates(self.goals)
            else:
                assert result.state not in ("labelled", "partial", "infeasible")
        labelled_rows = {
            row_number for row_number, row in self.rows.items() if row.get_state(self.goals) == "labelled"
        }
        assert {result.row for result in self.study.ranking()} == labelled_rows

    def run_steps(self):
        operations = [self.ask_questions] * 4 + [self.tell_outcomes] * 5 + [self.undo_entry] * 3
        operations += [self.mark_infeasible, self.update_label, self.void_label, self.skip_row]
        operations += [self.mark_failed, self.add_table, self.update_settings, self.reopen_study]
        for _ in range(STEP_COUNT):
            self.rng.choice(operations)()
            self.check_state()
        self.study.close()


@pytest.mark.file_only
@pytest.mark.parametrize("seed", range(1, 6))
@pytest.mark.parametrize("has_price", [False, True], ids=["", "priced"])
@pytest.mark.parametrize("measured_goals", [["y"], ["y", "z"]], ids=len)
def test_study_matches_reference_model(create_study, measured_goals, has_price, seed):
    StudySimulation(create_study, seed, measured_goals, has_price).run_steps()


@pytest.mark.parametrize("has_price", [False, True], ids=["", "priced"])
@pytest.mark.parametrize("measured_goals", [["y"], ["y", "z"]], ids=len)
def test_study_matches_reference_model_on_each_backend(create_study, measured_goals, has_price):
    StudySimulation(create_study, 0, measured_goals, has_price).run_steps()
