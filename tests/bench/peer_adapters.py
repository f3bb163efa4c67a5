"""Adapters that run each peer library with its default settings. `peer_process.call_peer` calls them.

They run in a peer's environment, so this module imports no part of labeler, and a peer only where it is used.
A `replay_` function returns the rows that it labelled and the CPU seconds of its questions. After each label,
`get_scores(rows)` returns labeler's distance to ideal for every labelled row, normalized over those rows.
Reloading the rescored history into the peer is overhead of the benchmark, so it is not timed.
"""

import random
import warnings
from time import process_time

import numpy as np


def replay_optuna(sampler_name, levels, categorical_mask, budget, seed, get_scores):
    """Return the labelled rows and the CPU seconds. Each proposal maps to the nearest unlabelled row."""
    import optuna
    from optuna.distributions import CategoricalDistribution, IntDistribution

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    sampler = getattr(optuna.samplers, sampler_name)(seed=seed)
    max_levels = levels.max(axis=0)
    distributions = {
        f"x{column}": CategoricalDistribution(range(max_level + 1))
        if is_categorical
        else IntDistribution(0, max_level)
        for column, (max_level, is_categorical) in enumerate(
            zip(max_levels.tolist(), categorical_mask, strict=True)
        )
    }
    scaled_levels = np.where(categorical_mask, levels, levels / max_levels).astype(np.float32)
    rows = []
    seconds = 0.0
    while len(rows) < budget:
        study = optuna.create_study(sampler=sampler)
        for row, score in zip(rows, get_scores(rows), strict=True):
            parameters = dict(zip(distributions, levels[row].tolist(), strict=True))
            study.add_trial(
                optuna.trial.create_trial(params=parameters, distributions=distributions, value=score)
            )
        start_time = process_time()
        proposal = study.ask(distributions).params
        proposed_point = np.array([proposal[name] for name in distributions]) / np.where(
            categorical_mask, 1, max_levels
        )
        differences = np.minimum(np.abs(scaled_levels - proposed_point.astype(np.float32)), 1)
        distances = np.einsum("ij,ij->i", differences, differences)
        distances[rows] = np.inf
        rows.append(int(distances.argmin()))
        seconds += process_time() - start_time
    return rows, seconds


def replay_baybe(levels, categorical_mask, budget, seed, get_scores):
    """Return the labelled rows and the CPU seconds. The first 5 rows are random, and numbers are ranks."""
    import pandas as pd
    from baybe import Campaign, Settings
    from baybe.parameters import CategoricalParameter, NumericalDiscreteParameter
    from baybe.searchspace import SearchSpace
    from baybe.targets import NumericalTarget

    frame = pd.DataFrame()
    parameters = []
    for column, is_categorical in enumerate(categorical_mask):
        name = f"x{column}"
        frame[name] = levels[:, column].astype(str if is_categorical else float)
        parameter_class = CategoricalParameter if is_categorical else NumericalDiscreteParameter
        parameters.append(parameter_class(name, frame[name].unique().tolist()))
    space = SearchSpace.from_dataframe(frame, parameters)
    objective = NumericalTarget("distance", minimize=True).to_objective()
    rows = np.random.default_rng(seed).choice(len(frame), 5, replace=False).tolist()
    seconds = 0.0
    with warnings.catch_warnings(action="ignore"), Settings(random_seed=seed):
        while len(rows) < budget:
            campaign = Campaign(space, objective, allow_recommending_already_measured=False)
            campaign.add_measurements(frame.loc[rows].assign(distance=get_scores(rows)))
            start_time = process_time()
            rows.append(int(campaign.recommend(1).index[0]))
            seconds += process_time() - start_time
    return rows, seconds


def replay_ezr(inputs, categorical_mask, outcomes, directions, budget, seed):
    """Return the labelled rows and the CPU seconds of ezr's `acquire`. `budget` includes its first 4."""
    import ezr

    names = [
        f"{'s' if is_categorical else 'N'}{column}" for column, is_categorical in enumerate(categorical_mask)
    ]
    names += [f"G{index}{'+' if direction == 'max' else '-'}" for index, direction in enumerate(directions)]
    cells = np.column_stack([inputs, outcomes, np.arange(len(inputs))])
    data = ezr.Data([[*names, "RowX"], *cells.tolist()])
    rows = []

    def record_label(_, row):
        """Record the index in the last cell of `row`, and return `row`."""
        rows.append(int(row[-1]))
        return row

    random.seed(seed)
    ezr.the.learn.budget = budget - ezr.the.learn.start
    start_time = process_time()
    ezr.acquire(data, label=record_label)
    return rows, process_time() - start_time


def minimize_with_optuna(sampler_name, mixtures, parameters, budget, seed, objective):
    """Return each trial's value and the CPU seconds. `factors.describe_parameters` returns `parameters`.

    As in Optuna's FAQ, a condition is an `if`, and a mixture is a Dirichlet draw.
    """
    import optuna

    def run_trial(trial):
        """Return `objective` of the row that `trial` suggests."""
        row = {}
        for names, total in mixtures:
            weights = -np.log([trial.suggest_float(name, 1e-9, 1) for name in names]) + 1e-12
            row |= dict(zip(names, total * weights / weights.sum(), strict=True))
        for name, method, options, required_levels in parameters:
            is_active = all(row[parent] in levels for parent, levels in required_levels.items())
            row[name] = getattr(trial, method)(name, **options) if is_active else None
        return objective(row)

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        start_time = process_time()
        study = optuna.create_study(sampler=getattr(optuna.samplers, sampler_name)(seed=seed))
        study.optimize(run_trial, n_trials=budget)
        seconds = process_time() - start_time
    return [trial.value for trial in study.trials], seconds


def simulate_asreview(columns, is_relevant, initial_rows_by_seed, get_batch_size):
    """Return, for each list in `initial_rows_by_seed`, the rows screened until the recall reaches 95%."""
    import pandas as pd
    from asreview import ActiveLearningCycle
    from asreview.models.models import get_ai_config

    cycle = ActiveLearningCycle.from_meta(get_ai_config()["value"])
    features = cycle.transform(pd.DataFrame(columns))
    orders = []
    for initial_rows in initial_rows_by_seed:
        rows = list(initial_rows)
        while is_relevant[rows].sum() < 0.95 * is_relevant.sum():
            unlabelled_rows = np.setdiff1d(np.arange(len(is_relevant)), rows)
            cycle.fit(features[rows], is_relevant[rows].astype(int))
            rows += unlabelled_rows[
                cycle.rank(features[unlabelled_rows])[: get_batch_size(len(rows))]
            ].tolist()
        orders.append(rows)
    return orders


def measure_clustream(rows, cluster_count, window_size):
    """Return the CPU seconds that river's CluStream takes to learn `rows`."""
    from river.cluster import CluStream

    model = CluStream(cluster_count, time_window=window_size, seed=1)
    start_time = process_time()
    for row in rows:
        model.learn_one(row)
    return process_time() - start_time


def measure_rhalf(names, points, leaf_size):
    """Return the CPU seconds of ezr's `rhalf`, and its number of leaves."""
    import ezr

    data = ezr.Data([names, *points.tolist()])
    start_time = process_time()
    leaves = ezr.rhalf(data, stop=leaf_size)
    return process_time() - start_time, len(leaves)
