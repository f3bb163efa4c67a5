"""The quality of the tree's rule, and the explanation's false positives: `python -m tests.bench.rules`."""

import argparse
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

from labeler.core.aims import score_labelled_rows
from labeler.core.evidence import Evidence
from labeler.core.scalarization import is_within_limits
from labeler.core.tree.conditions import match_conditions
from labeler.core.tree.nodes import grow_tree
from labeler.explanation import Explanation, compute_effects, explain
from labeler.search_space.candidates import Candidates, load_candidates
from labeler.simulation import LabelledTable
from labeler.simulation.faults import NO_FAULTS, Troubles
from labeler.simulation.oracle import Oracle
from labeler.simulation.replays import run_study
from tests.bench.benchmark_tables import TABLES_DIRECTORY, select_held_out

# Metrics by name. Each is printed multiplied by 100.
type Metrics = dict[str, float]


def run_guided_study(
    table: LabelledTable, seed: int, faults: Troubles = NO_FAULTS
) -> tuple[Evidence, np.ndarray, np.ndarray]:
    """Return the evidence, the labelled rows and their scores after 50 guided labels."""
    evidence = run_study(Oracle(table, seed, faults), "guided", 50, 1).build_evidence()
    renamed_goals = tuple(
        replace(goal, name=table_goal.name)
        for goal, table_goal in zip(evidence.goals, table.goals, strict=False)
    )
    evidence = replace(evidence, goals=renamed_goals)
    return evidence, *score_labelled_rows(table.space, evidence)


def compute_rule_mask(candidates: Candidates, explanation: Explanation) -> np.ndarray:
    """Return the mask of the rows that match the explanation's rule. Without a rule, all rows match."""
    if not explanation.rule:
        return np.ones(len(candidates), dtype=bool)
    return np.isin(candidates.row_numbers, explanation.rule.rows)


def measure_rule(candidates: Candidates, table: LabelledTable, seed: int) -> Metrics:
    """Return the rule's time and length, and its metrics next to those of a plain tree's best leaf."""
    evidence, rows, scores = run_guided_study(table, seed)
    start_time = time.process_time()
    explanation = explain(candidates, evidence, rows, scores)
    explanation.tree_text()
    milliseconds = 1000 * (time.process_time() - start_time)
    condition_count = len(explanation.rule.conditions) if explanation.rule else 0
    metrics = {"ms": milliseconds / 100, "conditions": condition_count / 100}

    plain_tree = grow_tree(table.space, rows, scores)
    best_leaf_index = np.argmin([leaf.value for leaf in plain_tree.list_leaves()])
    best_leaf_mask = plain_tree.find_leaf_indices(table.space.values) == best_leaf_index
    for prefix, mask in ("", compute_rule_mask(candidates, explanation)), ("plain ", best_leaf_mask):
        metrics[f"{prefix}regret"] = table.regrets[mask].mean()
        metrics[f"{prefix}cover"] = mask.mean()
        metrics[f"{prefix}winner"] = mask[rows[scores.argmin()]]
    return metrics


def measure_claims(candidates: Candidates, table: LabelledTable, seed: int) -> Metrics:
    """Return whether the tree is called reliable and an effect clear, on real and on shuffled outcomes.

    The whole study is rerun on the shuffled outcomes, because its picks depend on its labels.
    """
    shuffled_table = replace(table, outcomes=np.random.default_rng(seed).permutation(table.outcomes))
    metrics = {}
    for name, study_table in ("real", table), ("shuffled", shuffled_table):
        evidence, rows, scores = run_guided_study(study_table, seed)
        metrics[f"reliable, {name}"] = explain(candidates, evidence, rows, scores).trust.reliable
        effects = compute_effects(candidates, evidence, rows, scores)
        metrics[f"an input matters, {name}"] = any(effect.clear for effect in effects.inputs)
    return metrics


def measure_failures(candidates: Candidates, table: LabelledTable, seed: int) -> Metrics:
    """Return whether a failure region is reported for random and for regional crashes, and its precision."""
    regional_faults = Troubles(crash=40, crash_as="failed")
    random_failure = explain(candidates, *run_guided_study(table, seed, Troubles(flaky=15))).failure
    regional_failure = explain(candidates, *run_guided_study(table, seed, regional_faults)).failure
    precision = np.nan
    if regional_failure:
        region_masks = [match_conditions(region, table.space.values) for region in regional_failure.regions]
        precision = Oracle(table, seed, regional_faults).crash_mask[np.any(region_masks, axis=0)].mean()
    return {
        "said of random failures": bool(random_failure),
        "said of a region": bool(regional_failure),
        "its rows that crash": precision,
    }


def measure_limit(candidates: Candidates, table: LabelledTable, seed: int) -> Metrics:
    """Return the feasibility of the rule's rows, where a limit on the second goal allows 15% of all rows."""
    if len(table.goals) < 2:
        return {}
    objective, constraint = table.goals[:2]
    if constraint.keyword == "min":
        upper_limit = float(np.quantile(table.outcomes[:, 1], 0.15, method="nearest"))
        constraint = replace(constraint, keyword="limit", at_most=upper_limit)
    else:
        lower_limit = float(np.quantile(table.outcomes[:, 1], 0.85, method="nearest"))
        constraint = replace(constraint, keyword="limit", at_least=lower_limit)
    table = replace(table, goals=(objective, constraint), outcomes=table.outcomes[:, :2])
    evidence, rows, scores = run_guided_study(table, seed)
    rule_mask = compute_rule_mask(candidates, explain(candidates, evidence, rows, scores))
    is_feasible = is_within_limits(table.goals, table.outcomes)
    return {
        "all its labelled rows keep it": is_feasible[rows[rule_mask[rows]]].all(),
        "its rows that keep it": is_feasible[rule_mask].mean(),
    }


JOBS = {"rule": measure_rule, "claims": measure_claims, "failures": measure_failures, "limit": measure_limit}


def print_means(title: str, runs: list[Metrics]) -> None:
    """Print 100 times the mean of each metric, over the runs in which it is defined."""
    names = dict.fromkeys(name for run in runs for name in run)
    cells = [f"{name} {100 * np.nanmean([run.get(name, np.nan) for run in runs]):.1f}" for name in names]
    print(f"{title}: {'; '.join(cells)}", flush=True)


def main() -> None:
    """Run the jobs that the command line names."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="+", choices=JOBS)
    parser.add_argument("--folder", type=Path, default=TABLES_DIRECTORY)
    parser.add_argument("--seeds", type=int, default=8)
    options = parser.parse_args()
    # The hyperparameters were tuned on seeds below 100.
    seeds = range(100, 100 + options.seeds)
    for job in options.jobs:
        runs_by_table = []
        for path in sorted(options.folder.glob("*.csv")):
            candidates = load_candidates(path)
            table = LabelledTable(path.stem, candidates.space, candidates.goals, candidates.known_outcomes)
            runs_by_table.append([JOBS[job](candidates, table, seed) for seed in seeds])
        for name, subset in ("all tables", runs_by_table), ("held aside", select_held_out(runs_by_table)):
            print_means(f"{job}, {name}", [run for runs in subset for run in runs])


if __name__ == "__main__":
    main()
