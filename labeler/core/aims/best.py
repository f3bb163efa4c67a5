"""The aim `best`: the row nearest the ideal point, by Bayesian optimization of the score and every goal."""

from typing import ClassVar, override

from labeler.core.aims.acquisition.initial_design import InitialDesign
from labeler.core.aims.acquisition.log_ei import LogEI
from labeler.core.aims.acquisition.replication import select_replicate
from labeler.core.aims.base import Acquisition, Aim, Problem, StoppingAdvice
from labeler.core.aims.estimates import estimate_noisy_goals, get_outcomes_for_ranking
from labeler.core.aims.stopping.improvement import evaluate_stopping_rule
from labeler.core.aims.surrogate import fit_failure_model, get_success_mask
from labeler.core.arrays import FloatArray
from labeler.core.evidence import Prediction, Query
from labeler.core.models.transfer_learning import get_or_fit_source_task
from labeler.core.scalarization import compute_distance_to_ideal
from labeler.core.threads import limit_blas_threads

# The number of successful labels that the surrogate needs.
INITIAL_DESIGN_SIZE = 3


class BestAim(Aim):
    """Finds the row with the best measured outcomes, within the goals' limits."""

    goal_keywords: ClassVar[dict[str, str]] = {
        "max": "higher is better",
        "min": "lower is better",
        "target": "closer to the target is better",
        "limit": "only its limits count",
    }

    @override
    def compute_scores(self, problem: Problem) -> FloatArray:
        return compute_distance_to_ideal(problem.evidence.goals, get_outcomes_for_ranking(problem))

    @override
    def build_acquisition(self, problem: Problem) -> Acquisition | None:
        if problem.get_or_compute(get_success_mask).sum() >= INITIAL_DESIGN_SIZE:
            return LogEI(problem)
        if problem.get_or_compute(fit_failure_model) or get_or_fit_source_task(
            problem.space, problem.evidence
        ):
            return InitialDesign(problem)
        return None

    @override
    def propose_replicate(self, problem: Problem) -> Query | None:
        return select_replicate(problem)

    @override
    def evaluate_stopping(self, problem: Problem) -> StoppingAdvice:
        with limit_blas_threads():
            return evaluate_stopping_rule(problem)

    @override
    def estimate_outcomes(self, problem: Problem) -> dict[str, Prediction]:
        with limit_blas_threads():
            estimates = problem.get_or_compute(estimate_noisy_goals)
        goals = problem.evidence.goals
        return {goals[goal_index].name: estimate for goal_index, estimate in estimates.items()}
