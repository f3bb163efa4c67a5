"""Formatting and printing a benchmark's means with their confidence intervals."""

from collections.abc import Callable, Sequence

import numpy as np

from labeler.simulation.results import estimate_mean


def format_interval(values: np.ndarray) -> str:
    """Return the mean of `values`, followed by the half-width of its confidence interval if it has one."""
    mean, lower_bound, _ = estimate_mean(values)
    if lower_bound is None:
        return f"{mean:.2f}"
    return f"{mean:.2f} ±{mean - lower_bound:.2f}"


def report_metrics(
    title: str,
    tables: Sequence[object],
    seed_count: int,
    compute_metrics: Callable[..., Sequence[float]],
    *arguments: object,
) -> None:
    """Print each metric of `compute_metrics(table, seed, *arguments)` as a percentage.

    A metric is averaged over `tables`, and its confidence interval is over the seeds.
    """
    seeds = range(1, seed_count + 1)
    metrics = np.array([[compute_metrics(table, seed, *arguments) for table in tables] for seed in seeds])
    cells = [f"{format_interval(100 * seed_means):>12}" for seed_means in metrics.mean(axis=1).T]
    print(f"{title:52}", *cells, flush=True)
