"""Acquisition for active learning: first representative sampling, then expected variance reduction."""

from typing import override

import numpy as np

from labeler.core.aims.base import Acquisition, Problem
from labeler.core.arrays import FloatArray, IntArray
from labeler.core.evidence import Forecast, Query
from labeler.core.learning.anchor_graph import compute_squared_distances, fit_kmeans_centroids
from labeler.core.learning.classifier import Classifier
from labeler.core.learning.feature_encoder import FeatureEncoder
from labeler.core.learning.learner import Learner, select_evenly_spaced_indices
from labeler.core.learning.sparse_gaussian_process import KernelView, SparseGaussianProcess

# The first questions each ask a representative of one of this many k-means clusters.
INITIAL_CLUSTER_COUNT = 10
# A label is valued by the variance that it removes from this many uncertain rows, drawn from twice as many.
REFERENCE_SET_SIZE = 300
# The number of most uncertain rows that compete for a label, and the increase for each open question.
CANDIDATE_COUNT = 40
CANDIDATES_PER_PENDING_ROW = 4
# A pick accounts for this many of the latest pending rows, and of the latest infeasible rows.
MAX_RECENT_ROW_COUNT = 64
# One pick in this many ignores the uncertainty. Otherwise no confident prediction would ever be tested.
AUDIT_PERIOD = 10
# The exponent of the probability that a row is feasible.
FEASIBILITY_EXPONENT = 4


class RepresentativeSampling(Acquisition):
    """The negative squared distance to the centroid of the cluster numbered `problem.question_index`."""

    @override
    def evaluate_rows(self, rows: IntArray) -> FloatArray:
        problem = self.problem
        encoder = FeatureEncoder.from_space(problem.space)
        cache_key = fit_kmeans_centroids, problem.request.seed
        if cache_key not in problem.space.cache:
            problem.space.cache[cache_key] = fit_kmeans_centroids(
                encoder.sample_components, INITIAL_CLUSTER_COUNT, problem.create_rng("clusters")
            )
        centroid = problem.space.cache[cache_key][[problem.question_index]]
        return -compute_squared_distances(encoder.compute_principal_components(rows), centroid)[:, 0].astype(
            float
        )


class VarianceReduction(Acquisition):
    """The fraction of the reference set's variance that a label removes, times its row's uncertainty."""

    def __init__(self, problem: Problem, learner: Learner, is_audit: bool) -> None:
        super().__init__(problem)
        self.learner = learner
        self.is_audit = is_audit

    @override
    def evaluate_rows(self, rows: IntArray) -> FloatArray:
        """Return the acquisition value of each of `rows`, or -1 for those that are not shortlisted."""
        learner = self.learner
        pending_rows = np.array(self.problem.pending[-MAX_RECENT_ROW_COUNT:], dtype=np.int64)
        view = learner.build_view(rows)
        base_uncertainty = 1.0 if self.is_audit else learner.compute_uncertainty(view)
        uncertainties = base_uncertainty * self._predict_feasibility(view) ** FEASIBILITY_EXPONENT
        order = self.problem.create_rng("ties", self.problem.question_index).permutation(len(rows))
        if learner.goal.is_nominal:
            order = order[np.argsort(-uncertainties[order], kind="stable")]

        uses_margin = isinstance(learner, Classifier) and len(learner.classes) > 1 and not self.is_audit
        if uses_margin:
            candidate_count = min(CANDIDATE_COUNT + CANDIDATES_PER_PENDING_ROW * len(pending_rows), len(rows))
        else:
            candidate_count = min(REFERENCE_SET_SIZE, len(rows))
        reference_indices = _select_reference_indices(order, candidate_count)

        reference_view = learner.build_view(np.append(pending_rows, rows[reference_indices]))
        covariances = learner.process.predict_covariance(reference_view)
        covariances = _compute_conditional_covariance(covariances, len(pending_rows))
        variances = covariances.diagonal().copy()
        np.fill_diagonal(covariances, variances - learner.process.kernel.noise_variance)
        relative_uncertainties = uncertainties[reference_indices] / variances
        weights = relative_uncertainties if uses_margin else uncertainties[reference_indices]
        reductions = covariances[:candidate_count] ** 2 @ weights
        values = np.full(len(rows), -1.0)
        values[reference_indices[:candidate_count]] = relative_uncertainties[:candidate_count] * reductions
        return values

    def _predict_feasibility(self, view: KernelView) -> FloatArray:
        """Return the probability that each row of `view` can be labelled.

        An infeasible row gives no label, so the uncertainty around it would persist and attract every pick.
        """
        evidence = self.problem.evidence
        learner = self.learner
        unrecovered_rows = evidence.failed[~np.isin(evidence.failed, evidence.rows)]
        failed_rows = np.append(evidence.infeasible, unrecovered_rows)[-MAX_RECENT_ROW_COUNT:]
        if not len(failed_rows):
            return np.ones(len(view.points))
        successful_rows = evidence.rows[
            select_evenly_spaced_indices(len(evidence.rows), MAX_RECENT_ROW_COUNT)
        ]
        rows = np.append(failed_rows, successful_rows)
        targets = (np.arange(len(rows)) < len(failed_rows)).astype(float)[:, np.newaxis]
        kernel = learner.process.kernel
        kernel = kernel.with_ard_weights(np.ones(len(kernel.ard_weights)), learner.encoder)
        prior = SparseGaussianProcess.from_kernel(kernel)
        posterior = prior.with_observations(learner.encode_rows(rows), targets)
        failure_probabilities = posterior.predict_means(posterior.build_view(view.points))[:, 0]
        return (1 - failure_probabilities).clip(0.01, 1)


class ActiveLearningAcquisition(Acquisition):
    """`RepresentativeSampling`, and then `VarianceReduction` for each of `learners` in round-robin order."""

    def __init__(self, problem: Problem, learners: list[Learner]) -> None:
        super().__init__(problem)
        self._learners = learners

    @override
    def evaluate_rows(self, rows: IntArray) -> FloatArray:
        if self.problem.question_index < INITIAL_CLUSTER_COUNT:
            return RepresentativeSampling(self.problem).evaluate_rows(rows)
        return VarianceReduction(self.problem, self._current_learner, self._is_audit).evaluate_rows(rows)

    @override
    def subsample_candidates(self, rows: IntArray) -> IntArray:
        """Return the ascending `rows` that are in the learner's pool, or a random sample if too few are."""
        pool = self._current_learner.pool_rows
        positions = np.searchsorted(rows, pool).clip(max=len(rows) - 1)
        pooled_rows: IntArray = pool[rows[positions] == pool]
        if len(pooled_rows) >= min(len(rows), REFERENCE_SET_SIZE):
            return pooled_rows
        rng = self.problem.create_rng("pool", self.problem.question_index)
        return np.sort(rng.choice(rows, min(len(rows), 2 * REFERENCE_SET_SIZE), replace=False))

    @override
    def select_query(self, rows: IntArray) -> Query:
        row = self.sample_best_row(self.subsample_candidates(rows))
        forecasts = {
            learner.goal.name: _predict_row(learner, row) for learner in self._learners if learner.can_predict
        }
        return Query(row, self._explain_pick(), forecasts=forecasts, is_audit=self._is_audit)

    @property
    def _current_learner(self) -> Learner:
        """The learner for the next question. Learners without labels are skipped if another has labels."""
        learners = [learner for learner in self._learners if len(learner.rows)] or self._learners
        return learners[self.problem.question_index % len(learners)]

    @property
    def _is_audit(self) -> bool:
        question_index = self.problem.question_index
        return question_index >= INITIAL_CLUSTER_COUNT and question_index % AUDIT_PERIOD == AUDIT_PERIOD - 1

    def _explain_pick(self) -> str:
        """Return the reason for the next pick, as the user sees it."""
        learner = self._current_learner
        if self.problem.question_index < INITIAL_CLUSTER_COUNT:
            return "Typical of one group of similar rows"
        if self._is_audit or not isinstance(learner, Classifier):
            return "Little is known about rows like this one, and there are many"
        if len(learner.classes) < 2:
            return "Unlike the rows asked so far, so it may be of another class"
        return "Hard to place, and its answer will help to place others"


def _select_reference_indices(order: IntArray, candidate_count: int) -> IntArray:
    """Return the first `candidate_count` of `order`, and later entries to fill `REFERENCE_SET_SIZE`."""
    end = 2 * REFERENCE_SET_SIZE if len(order) > 3 * REFERENCE_SET_SIZE else REFERENCE_SET_SIZE
    later_indices = order[candidate_count:end]
    fill_count = max(REFERENCE_SET_SIZE - candidate_count, 0)
    fill_indices = later_indices[select_evenly_spaced_indices(len(later_indices), fill_count)]
    return np.append(order[:candidate_count], fill_indices)


def _predict_row(learner: Learner, row: int) -> Forecast:
    """Return the forecast of `learner` for `row`. For a class, all three fields are its code."""
    view = learner.build_view(np.array([row]))
    if isinstance(learner, Classifier):
        code = float(learner.predict_classes(view)[0])
        return Forecast(code, code, code)
    values, lows, highs, _ = learner.predict_view(view)
    value = float(values[0])
    low = value if lows is None else float(lows[0])
    high = value if highs is None else float(highs[0])
    return Forecast(value, low, high)


def _compute_conditional_covariance(covariances: FloatArray, observed_count: int) -> FloatArray:
    """Return `covariances` conditioned on its first `observed_count` variables (the Schur complement)."""
    observed_block = covariances[:observed_count, :observed_count]
    cross_block = covariances[:observed_count, observed_count:]
    remaining_block = covariances[observed_count:, observed_count:]
    complement: FloatArray = remaining_block - cross_block.T @ np.linalg.solve(observed_block, cross_block)
    return complement
