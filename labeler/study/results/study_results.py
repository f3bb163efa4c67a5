"""The results that follow from the labels: the ranking, the Pareto front, predictions and progress."""

from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from labeler.core.aims.base import Problem, StoppingAdvice
from labeler.core.aims.estimates import get_outcomes_for_ranking
from labeler.core.arrays import BoolArray, FloatArray, IntArray
from labeler.core.evidence import Evidence, Forecast, PickRequest, Prediction
from labeler.core.scalarization import OPTIMIZATION_KEYWORDS, compute_pareto_mask, is_within_limits
from labeler.core.space import Space
from labeler.core.threads import limit_blas_threads
from labeler.errors import LabelerError
from labeler.study.questions.open_questions import build_question, get_raw_input_cells, get_row_inputs
from labeler.study.records import PredictionCheck, RowResult, RowState, StudyProgress, StudyStatus
from labeler.study.results.winner_warnings import (
    describe_missed_ranges,
    find_factors_at_widenable_bound,
    format_factor_bound_warning,
    get_missed_target_ranges,
)
from labeler.study.sessions.author_view import AuthorView
from labeler.utils.formatting import format_list

if TYPE_CHECKING:
    from labeler.explanation import Effects, Explanation


class StudyResults:
    """The results for one author at one position in the log. Expensive ones are computed on first use."""

    def __init__(self, view: AuthorView, get_group_name: Callable[[int], str | None]) -> None:
        self.view = view
        self._get_group_name = get_group_name
        self.candidates = view.table.candidates
        self.evidence = view.table.build_evidence(view.state)
        plan = view.settings.plan
        extended_table = view.table.extended_table
        allowed_mask = extended_table.get_allowed_mask(view.state)
        request = PickRequest(plan.seed, plan.budget, view.state.spent_budget, allowed_mask=allowed_mask)
        self.extended_candidates = extended_table.candidates
        """The candidates, followed by a sample of the rows that a searched space has not created."""
        evidence = (
            self.evidence if extended_table is view.table else extended_table.build_evidence(view.state)
        )
        self.problem = Problem(view.settings.aim, self.extended_candidates.space, evidence, request)
        self.labelled_indices = self.problem.labelled
        self.scores = self.problem.scores
        labelled_rows = self.candidates.row_numbers[self.labelled_indices].tolist()
        self.scores_by_row = dict(zip(labelled_rows, self.scores.tolist(), strict=True))

    @cached_property
    def ranking(self) -> list[int]:
        """The rows that have all their outcomes or have been compared: allowed rows first, then by score."""
        state = self.view.state
        rows = (
            row
            for row in self.scores_by_row
            if state.get_aggregate(row).state not in ("partial", "infeasible")
        )
        ranking = sorted(rows, key=self.scores_by_row.__getitem__)
        if self.disallowed_rows:
            ranking.sort(key=self.disallowed_rows.__contains__)
        return ranking

    @cached_property
    def disallowed_rows(self) -> frozenset[int]:
        """The labelled rows that cannot win, because the factors or a `skip --never` rule them out now."""
        allowed_mask = self.problem.request.allowed_mask
        if allowed_mask is None or not self.problem.aim.has_winner:
            return frozenset()
        indices = self.labelled_indices[~allowed_mask[self.labelled_indices]]
        return frozenset(self.candidates.row_numbers[indices].tolist())

    @cached_property
    def contenders(self) -> list[int]:
        """The rows that can win, best first."""
        if not self.problem.aim.has_winner:
            return []
        disallowed_rows = self.disallowed_rows
        return [row for row in self.ranking if row not in disallowed_rows]

    @cached_property
    def pareto_front(self) -> list[int]:
        """The contenders that no other contender dominates, best first."""
        goals = self.view.settings.goals
        rows = self.contenders
        if not goals or not rows or goals[0].keyword not in OPTIMIZATION_KEYWORDS:
            return rows[:1]
        # Under noise the front uses the estimates, as the ranking does.
        with limit_blas_threads():
            outcomes = get_outcomes_for_ranking(self.problem)[[self._feasible_indices[row] for row in rows]]
        pareto_mask = compute_pareto_mask(goals, outcomes)
        return [row for row, is_optimal in zip(rows, pareto_mask, strict=True) if is_optimal]

    def get_best_result(self) -> RowResult | None:
        """Return the winner's result, or None if no row can win."""
        return self.get_result(self.contenders[0]) if self.contenders else None

    def get_result(self, row: int) -> RowResult:
        """Return the current result of `row`, which need not be labelled."""
        view = self.view
        goals = view.settings.goals
        aggregate = view.state.get_aggregate(row)
        estimates, limit_probabilities = self._get_row_estimates(row)
        is_winner = self.contenders[:1] == [row]
        within_limits = not aggregate.outcomes or bool(
            is_within_limits(goals, np.array([aggregate.means]))[0]
        )
        return RowResult(
            row=row,
            inputs=get_row_inputs(view, row),
            state=self.get_row_state(row),
            outcomes=view.get_known_outcomes(row) | aggregate.outcomes,
            written=get_raw_input_cells(view, row),
            replicates=aggregate.replicate_count,
            could_not_work=aggregate.infeasible_count,
            spread=aggregate.standard_deviations,
            notes=tuple(view.state.notes.get(row, ())),
            score=self.scores_by_row.get(row),
            group=self._get_group_name(row),
            within_limits=within_limits,
            opinions=aggregate.opinions if len(aggregate.opinions) > 1 else {},
            within_ranges=not get_missed_target_ranges(goals, aggregate.outcomes),
            allowed=row not in self.disallowed_rows,
            remarks=self._winner_warnings if is_winner else (),
            estimates=estimates,
            chances=limit_probabilities,
        )

    @cached_property
    def _winner_warnings(self) -> tuple[str, ...]:
        """Sentences on a missed target range, a better row that is excluded, and factors at a bound."""
        state = self.view.state
        winner = self.contenders[0]
        warnings: list[str] = []
        if any(goal.target for goal in state.goals):
            outcomes = {
                row: self.view.get_known_outcomes(row) | state.get_aggregate(row).outcomes
                for row in self.contenders
            }
            warnings.append(describe_missed_ranges(state.goals, outcomes))
        ruled_out_rows = self.ranking[len(self.contenders) :]
        better_rows = [row for row in ruled_out_rows if self.scores_by_row[row] < self.scores_by_row[winner]]
        if better_rows:
            warnings.append(f"Row {better_rows[0]} did better, but it is ruled out now.")
        if self._edge_factors:
            warnings.append(format_factor_bound_warning(self._edge_factors))
        return tuple(filter(None, warnings))

    @cached_property
    def _edge_factors(self) -> list[str]:
        """The factors in which the winner is at a bound. Empty while there is only one contender."""
        return (
            find_factors_at_widenable_bound(self.view, self.contenders[0]) if len(self.contenders) > 1 else []
        )

    def get_row_state(self, row: int) -> RowState:
        """Return the state of `row`, which is "never" if it awaits a label and an exclusion rule matches."""
        state = self.view.state
        row_state = state.get_row_state(row)
        awaits_label = row_state in ("unlabelled", "later", "failed")
        if (
            awaits_label
            and state.exclusion_rules
            and self.excluded_mask[self.candidates.get_candidate_index(row)]
        ):
            return "never"
        return row_state

    @cached_property
    def excluded_mask(self) -> BoolArray:
        """Which candidates are excluded from being asked."""
        from labeler.study.questions.restrictions import compute_excluded_mask

        return compute_excluded_mask(self.view)

    @cached_property
    def estimates(self) -> dict[str, Prediction]:
        """By goal name, the estimated true outcome of each of `problem.feasible_rows`."""
        with limit_blas_threads():
            return self.problem.aim.estimate_outcomes(self.problem) if self.ranking else {}

    @cached_property
    def _feasible_indices(self) -> dict[int, int]:
        """The index in `problem.feasible_rows`, by row number."""
        rows = self.candidates.row_numbers[self.problem.feasible_rows].tolist()
        return {row: index for index, row in enumerate(rows)}

    def _get_row_estimates(self, row: int) -> tuple[dict[str, Forecast], dict[str, float]]:
        """Return, by goal name, the estimated outcomes of `row` and the probabilities of meeting limits."""
        if not self.problem.aim.has_winner or row not in self._feasible_indices:
            return {}, {}
        index = self._feasible_indices[row]
        forecasts = {}
        limit_probabilities = {}
        for goal in self.evidence.goals:
            estimate = self.estimates.get(goal.name)
            if (
                not estimate
                or estimate.low is None
                or estimate.high is None
                or np.isnan(estimate.value[index])
            ):
                continue
            forecasts[goal.name] = Forecast(
                float(estimate.value[index]), float(estimate.low[index]), float(estimate.high[index])
            )
            if estimate.confidence is not None and goal.has_limits:
                limit_probabilities[goal.name] = float(estimate.confidence[index])
        return forecasts, limit_probabilities

    def predict(self, space: Space) -> dict[str, Prediction]:
        """Return the predictions for the rows of `space`, by goal name. The candidates' own are cached."""
        if space is self.candidates.space:
            return self.predictions
        return self.problem.aim.predict(self.problem, space)

    @cached_property
    def predictions(self) -> dict[str, Prediction]:
        """The predictions for the candidates, by goal name. Raises `LabelerError` before the first label."""
        if not self.ranking:
            raise LabelerError("The study has no label to predict from; label some rows first.")
        return self.problem.aim.predict(self.problem, self.candidates.space)

    @cached_property
    def explanation(self) -> Explanation:
        """The tree for the study's aim as a whole."""
        return self.explain(None)

    def explain(self, target: str | None) -> Explanation:
        """Return the tree for the column `target`, or for the aim as a whole if it is None."""
        from labeler.explanation import explain

        # A goal's own tree needs only that goal, so a partly labelled row counts there.
        labels = (
            (self.problem.evidence, self.labelled_indices, self.scores) if target else self._complete_labels
        )
        return explain(
            self.extended_candidates, *labels, target=target, allowed_mask=self.problem.request.allowed_mask
        )

    @cached_property
    def effects(self) -> Effects:
        """The effect of each input, from the rows that have all their outcomes."""
        from labeler.explanation import compute_effects

        return compute_effects(self.extended_candidates, *self._complete_labels)

    @cached_property
    def _complete_labels(self) -> tuple[Evidence, IntArray, FloatArray]:
        """The evidence, indices and scores without the partly labelled rows, which are not ranked."""
        state = self.view.state
        partial_rows = state.get_rows_in_state("partial")
        if not partial_rows:
            return self.problem.evidence, self.labelled_indices, self.scores
        evidence = self.view.table.extended_table.build_evidence(
            state.copy_with_hidden_rows(partial_rows, state.goals)
        )
        is_complete = ~np.isin(self.labelled_indices, self.view.table.get_indices(partial_rows))
        return evidence, self.labelled_indices[is_complete], self.scores[is_complete]

    @cached_property
    def progress(self) -> StudyProgress:
        """The improvements so far and the stopping advice, which may require fitting a model."""
        improvements = self._find_incumbents_by_spent_count() if self.problem.aim.has_winner else {}
        has_incumbent = bool(improvements)
        stopping = self._evaluate_stopping(has_incumbent)
        sentences = [stopping.advice]
        if stopping.can_stop and has_incumbent:
            sentences += self._describe_stopping_caveats()
        if self.problem.aim.finds_positives:
            sentences.append(self._describe_skipped_rows())
        return StudyProgress(
            spent=list(improvements),
            best=[self.get_result(row) for row in improvements.values()],
            since_gain=self.view.state.spent_budget - max(improvements, default=0),
            found=self._compute_spent_at_positives(),
            counts=self.class_counts,
            check=self._compute_prediction_check(),
            advice=" ".join(filter(None, sentences)),
            can_stop=stopping.can_stop,
            estimate=stopping.estimate,
            p_value=stopping.p_value,
        )

    def _evaluate_stopping(self, has_incumbent: bool) -> StoppingAdvice:
        """Return the aim's stopping advice, which is empty if `aim.has_winner` but not `has_incumbent`."""
        problem = self.problem
        if problem.aim.has_winner and not has_incumbent:
            return StoppingAdvice()
        if has_incumbent and self.view.settings.is_searched:
            from labeler.study.results.incumbent_neighbors import with_incumbent_neighbors

            problem = with_incumbent_neighbors(self.view, problem)
        return problem.aim.evaluate_stopping(problem)

    def _describe_stopping_caveats(self) -> list[str]:
        """Return sentences on what the advice to stop does not cover: untried values and wider ranges."""
        from labeler.explanation import describe_untried_values

        tried_indices = np.append(self.labelled_indices, self.evidence.failed)
        allowed_mask = self.problem.request.allowed_mask
        sentences = [describe_untried_values(self.extended_candidates, tried_indices, allowed_mask)]
        if self._edge_factors:
            names = format_list(self._edge_factors)
            sentences.append(f"That holds within the ranges, and the winner is at the edge in {names}.")
        return sentences

    def _describe_skipped_rows(self) -> str:
        """Return a sentence that lists the deferred and the failed rows, or "" if there are none."""
        state = self.view.state
        rows = [row for row in state.get_unresolved_rows() if self.get_row_state(row) in ("later", "failed")]
        if not rows:
            return ""
        noun = "row" if len(rows) == 1 else "rows"
        return f"Skipped, and still to be read: {noun} {format_list(map(str, rows), max_items=20)}."

    @cached_property
    def class_counts(self) -> dict[str, int]:
        """The number of labelled rows in each class of the first goal, in descending order."""
        goals = self.evidence.goals
        if not goals or not goals[0].is_nominal:
            return {}
        class_names = goals[0].words
        # Class codes start at 1.
        counts = np.bincount(self.evidence.outcomes[:, 0].astype(int), minlength=len(class_names) + 1)[1:]
        return dict(sorted(zip(class_names, counts.tolist(), strict=True), key=lambda item: -item[1]))

    def _compute_spent_at_positives(self) -> list[int]:
        """Return the number of labels spent when each positive row was first labelled, ascending."""
        if not self.problem.aim.finds_positives:
            return []
        measurements_by_row = self.view.state.measurements
        budgeted_label_ids = np.sort(
            [
                label_id
                for measurements in measurements_by_row.values()
                for label_id, measurement in measurements.items()
                if measurement.uses_budget
            ]
        )
        is_positive = self.evidence.outcomes[:, 0] == self.evidence.goals[0].positive_code
        positive_rows = self.candidates.row_numbers[self.evidence.rows[is_positive]].tolist()
        first_label_ids = sorted(min(measurements_by_row[row]) for row in positive_rows)
        spent_counts: list[int] = np.searchsorted(budgeted_label_ids, first_label_ids, side="right").tolist()
        return spent_counts

    def _compute_prediction_check(self) -> PredictionCheck | None:
        """Return the accuracy on the labelled check questions, or None if there are none."""
        state = self.view.state
        goals = self.evidence.goals
        # Each prediction dates from when its row was drawn, so a later merge of classes invalidates it.
        predicted_classes = {
            question.row: self.view.get_predicted_class(question)
            for question in state.check_questions
            if question.id > state.last_goal_change_id
        }
        matches = [
            predicted_class == state.get_aggregate(row).outcomes.get(goals[0].name)
            for row, predicted_class in predicted_classes.items()
            if predicted_class and state.get_row_state(row) == "labelled"
        ]
        if not matches:
            return None
        from scipy.special import betaincinv

        correct_count = sum(matches)
        error_count = len(matches) - correct_count
        # The Clopper-Pearson 95% interval.
        low = float(betaincinv(correct_count, error_count + 1, 0.025)) if correct_count else 0.0
        high = float(betaincinv(correct_count + 1, error_count, 0.975)) if error_count else 1.0
        return PredictionCheck(correct_count, len(matches), low, high)

    def _find_incumbents_by_spent_count(self) -> dict[int, int]:
        """Return the row number of each successive best row, keyed by the number of labels spent until then.

        Rows are compared by their current scores, not by the scores that they had when they were labelled.
        """
        state = self.view.state
        contenders = set(self.contenders)
        labels = [
            (label_id, measurement.uses_budget, (row,))
            for row, measurements in state.measurements.items()
            for label_id, measurement in measurements.items()
        ]
        comparisons = [(label_id, True, comparison[:2]) for label_id, comparison in state.comparisons.items()]
        improvements: dict[int, int] = {}
        spent_count = 0
        best_score = np.inf
        for _, uses_budget, rows in sorted([*labels, *comparisons]):
            if uses_budget:
                spent_count += 1
            for row in rows:
                if row in contenders and self.scores_by_row[row] < best_score:
                    improvements[spent_count] = row
                    best_score = self.scores_by_row[row]
        return improvements

    def build_status(self) -> StudyStatus:
        """Return the study's status, which includes the progress and the Pareto front."""
        view = self.view
        settings = view.settings
        factors = view.table.factors
        return StudyStatus(
            budget=settings.plan.budget,
            spent=view.state.spent_budget,
            labelled=len(self.ranking),
            candidates=settings.candidate_count,
            rows=settings.row_count,
            best=self.get_best_result(),
            columns=settings.columns,
            goals=settings.goals,
            strategy=settings.plan.strategy,
            seed=settings.plan.seed,
            compare=settings.plan.compare,
            open=[build_question(view, event) for event in view.state.open_questions.values()],
            non_dominated=self.pareto_front,
            partial=view.state.get_rows_in_state("partial"),
            infeasible=view.state.get_rows_in_state("infeasible"),
            advice=self.progress.advice,
            can_stop=self.progress.can_stop,
            estimate=self.progress.estimate,
            p_value=self.progress.p_value,
            counts=self.class_counts,
            disputed=view.state.get_rows_in_state("disputed"),
            hidden=len(view.hidden_rows),
            factors=factors.size_text if factors else "",
            never=[event.condition for event in view.state.exclusion_rules],
            background=sum(len(event.rows) for event in view.state.background_events),
        )
