"""Searching factors, against Optuna's TPE and GP. `make peers PEERS=optuna` installs those.

usage: python -m tests.bench.factors peers [SEEDS] | start | plates arylation.csv [SEEDS]
"""

import sys
import tempfile
import time
import tracemalloc
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from labeler import Factors, Study
from labeler.search_space.factors.factor_types import CategoricalFactor, LogScaleFactor
from labeler.search_space.factors.region import FeasibleRegion
from tests.bench.factor_problems import PROBLEMS
from tests.bench.peer_adapters import minimize_with_optuna
from tests.bench.peer_process import call_peer, check_installed

type Objective = Callable[[dict], float]

BUDGET = 50
PLATE_COUNT = 3
WELLS_PER_PLATE = 24


def run_labeler(factors: Factors, objective: Objective, seed: int) -> tuple[list, float]:
    """Return each label's loss and the CPU seconds."""
    start_time = time.process_time()
    with Study.create(None, factors, ["loss:min"], budget=BUDGET, seed=seed) as study:
        study.optimize(objective)
        losses = [entry.outcomes["loss"] for entry in study.history()]
    return losses, time.process_time() - start_time


def run_optuna(sampler_name: str, factors: Factors, objective: Objective, seed: int) -> tuple[list, float]:
    """Return each trial's loss and the CPU seconds."""
    mixtures = [(mixture.part_names, float(mixture.total)) for mixture in factors.grid.mixtures]
    arguments = sampler_name, mixtures, describe_parameters(factors), BUDGET, seed
    return call_peer("optuna", minimize_with_optuna, *arguments, callback=objective)


def describe_parameters(factors: Factors) -> list[tuple]:
    """Return the name, Optuna's method and options, and the required levels of each non-mixture factor."""
    part_names = {name for mixture in factors.grid.mixtures for name in mixture.part_names}
    parameters = []
    for factor in factors:
        if factor.name in part_names:
            continue
        low, high = factor.bounds
        is_log = isinstance(factor, LogScaleFactor)
        if isinstance(factor, CategoricalFactor):
            method = "suggest_categorical"
            options = {"choices": factor.levels}
        elif factor.column.value_type == "whole":
            method = "suggest_int"
            options = {"low": int(low), "high": int(high), "log": is_log}
        else:
            method = "suggest_float"
            options = {"low": low, "high": high, "log": is_log}
        required_levels = {}
        if condition := factors.grid.conditions.get(factor.name):
            ((clause,),) = condition.alternatives
            parent = factors.factors_by_name[clause.name]
            matching_values = parent.sorted_values[clause.evaluate(parent.sorted_values)]
            required_levels[clause.name] = [parent.format_value(value) for value in matching_values]
        parameters.append((factor.name, method, options, required_levels))
    return parameters


def estimate_median_loss(factors: Factors, objective: Objective) -> float:
    """Return the median of `objective` over 2,000 random feasible rows."""
    losses = []
    for row in FeasibleRegion(factors.grid).sample_rows(2000, np.random.default_rng(0)):
        inputs = {
            factor.name: value if factor.is_ordered else factor.format_value(value)
            for factor, value in zip(factors, row, strict=True)
        }
        losses.append(objective(inputs))
    return np.median(losses)


def report_peers(seed_count: int | str = 3) -> None:
    """Print the regret at 30 and 50 labels, where 100 is the median row's, and the CPU time per question."""
    methods: dict[str, Callable] = {"labeler": run_labeler}
    if check_installed("optuna"):
        methods |= {"TPE": partial(run_optuna, "TPESampler"), "GP": partial(run_optuna, "GPSampler")}
    # A warm-up call keeps the imports out of the timings.
    for run_method in methods.values():
        run_method(Factors({"x": "0..1"}), lambda row: row["x"], 0)
    metrics = {method: [] for method in methods}
    for name, problem in PROBLEMS.items():
        factors = Factors(problem.factors, mix=problem.mix)
        scale = 100 / estimate_median_loss(factors, problem.function)
        for method, run_method in methods.items():
            results = [run_method(factors, problem.function, seed) for seed in range(int(seed_count))]
            regrets = scale * np.array([losses for losses, _ in results])
            milliseconds = 1000 * sum(seconds for _, seconds in results) / regrets.size
            early_regret = regrets[:, :30].min(axis=1).mean()
            metrics[method].append([early_regret, regrets.min(axis=1).mean(), milliseconds])
        print(format_metrics(name, {method: rows[-1] for method, rows in metrics.items()}), flush=True)
    print(format_metrics("mean", {method: np.mean(rows, axis=0) for method, rows in metrics.items()}))


def format_metrics(title: str, metrics_by_method: dict) -> str:
    """Return a line with each method's two regrets and its milliseconds per question."""
    return f"{title:10}" + "".join(
        f"  {method}: {early_regret:5.1f} {final_regret:5.1f} {milliseconds:4.0f} ms"
        for method, (early_regret, final_regret, milliseconds) in metrics_by_method.items()
    )


def measure_startup(definitions: list[str], traces_memory: bool) -> tuple[float, float]:
    """Return the cost from `definitions` to the first question, and the file's growth in bytes per label.

    The cost is the peak memory in bytes with `traces_memory`, and the CPU seconds without it.
    """
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "study.labels.db")
        start_time = time.process_time()
        if traces_memory:
            tracemalloc.start()
        with Study.create(path, Factors(definitions), ["y:max"], seed=int(traces_memory)) as study:
            study.ask()
            cost = tracemalloc.get_traced_memory()[1] if traces_memory else time.process_time() - start_time
            tracemalloc.stop()
            initial_size = path.stat().st_size
            study.optimize(lambda row: sum(row.values()))
        return cost, (path.stat().st_size - initial_size) / BUDGET


def report_startup() -> None:
    """Print the results of `measure_startup` for three sizes of space. The first is only a warm-up."""
    for factor_count in (2, 3, 30):
        definitions = [f"x{index}=0..9:1" for index in range(factor_count)]
        seconds, _ = measure_startup(definitions, traces_memory=False)
        peak_bytes, bytes_per_label = measure_startup(definitions, traces_memory=True)
        print(
            f"1e{factor_count}: {1000 * seconds:.0f} ms, {peak_bytes / 1e6:.1f} MB, "
            f"{bytes_per_label:.0f} bytes a label"
        )


def run_plates(inputs: pl.DataFrame, yields: np.ndarray, same: str | tuple, seed: int) -> list[int]:
    """Return the index of the best row after each plate. The inputs in `same` are constant within a plate."""
    best_rows = []
    with Study.create(None, inputs, ["yield:max"], budget=PLATE_COUNT * WELLS_PER_PLATE, seed=seed) as study:
        for _ in range(PLATE_COUNT):
            for question in study.ask(WELLS_PER_PLATE, same=same):
                study.tell(question.row, {"yield": yields[question.row - 1]})
            best_rows.append(study.best().row - 1)
    return best_rows


def report_plates(path: str, seed_count: int | str = 20) -> None:
    """Print the regret of the best yield after each plate, where 100 is the mean row's."""
    table = pl.read_csv(path)
    inputs = table.drop("new_index", "yield", "cost")
    yields = table["yield"].to_numpy()
    row_regrets = 100 * (yields.max() - yields) / (yields.max() - yields.mean())
    for same in ((), "temperature"):
        best_rows = np.array([run_plates(inputs, yields, same, seed) for seed in range(int(seed_count))])
        regrets = row_regrets[best_rows]
        standard_error = regrets[:, -1].std() / len(regrets) ** 0.5
        print(same or "free", regrets.mean(axis=0).round(1), f"± {standard_error:.1f}")


PARTS = {"peers": report_peers, "start": report_startup, "plates": report_plates}

if __name__ == "__main__":
    PARTS[sys.argv[1]](*sys.argv[2:])
