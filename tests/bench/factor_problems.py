"""Objective functions to minimize over factors. The minimum of each is 0, up to rounding."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np


class Problem(NamedTuple):
    """The arguments of `Factors`, and the objective as a function of a row's inputs."""

    factors: dict[str, str]
    function: Callable[[dict], float]
    mix: tuple[str, ...] = ()


def make_cube_problem(function: Callable[[np.ndarray], float], dimension: int, seed: int = 0) -> Problem:
    """Return a problem on the unit cube. `function` takes the offsets from a random interior optimum."""
    optimum = np.random.default_rng([dimension, seed]).uniform(0.1, 0.9, dimension)
    names = [f"x{index}" for index in range(dimension)]
    return Problem(
        dict.fromkeys(names, "0..1"),
        lambda row: float(function(np.array([row[name] for name in names]) - optimum)),
    )


def evaluate_levy(offsets: np.ndarray) -> float:
    """Return the Levy function, which is multimodal."""
    w = 1 + 5 * offsets
    first_term = np.sin(np.pi * w[0]) ** 2
    middle_terms = (w[:-1] - 1) ** 2 * (1 + 10 * np.sin(np.pi * w[:-1] + 1) ** 2)
    last_term = (w[-1] - 1) ** 2 * (1 + np.sin(2 * np.pi * w[-1]) ** 2)
    return first_term + middle_terms.sum() + last_term


def evaluate_rastrigin(offsets: np.ndarray) -> float:
    """Return the Rastrigin function, which has a regular grid of local minima."""
    return ((8 * offsets) ** 2 + 10 - 10 * np.cos(16 * np.pi * offsets)).sum()


def evaluate_ridge(offsets: np.ndarray) -> float:
    """Return the square root of Schwefel's double sum, whose valley is not axis-aligned."""
    return np.sqrt((offsets.cumsum() ** 2).sum())


def evaluate_zakharov(offsets: np.ndarray) -> float:
    """Return the Zakharov function, whose largest values are thousands of times its median."""
    weighted_sum = 5 * offsets @ np.arange(1, len(offsets) + 1)
    return 100 * offsets @ offsets + weighted_sum**2 + weighted_sum**4


def evaluate_cliff(offsets: np.ndarray) -> float:
    """Return the Euclidean norm plus a term that grows exponentially in a half-space, as a loss can."""
    return np.sqrt(offsets @ offsets) + np.expm1(18 * max(offsets[0] + offsets[1] - 0.1, 0))


def evaluate_kinks(offsets: np.ndarray) -> float:
    """Return an L1 norm whose weights halve with each input, so that the first few inputs dominate."""
    return np.abs(offsets) @ 0.5 ** np.arange(len(offsets))


def evaluate_wells(offsets: np.ndarray) -> float:
    """Return a function with two Gaussian basins, of which the narrower contains the global minimum."""
    local_offsets = offsets - 0.35 * (-1) ** np.arange(len(offsets))
    return 1 - max(np.exp(-8 * offsets @ offsets), 0.7 * np.exp(-3 * local_offsets @ local_offsets))


def evaluate_slope(row: dict) -> float:
    """Return a function whose minimum has four of its five inputs at a bound."""
    distances = np.array([row["a"], 1 - row["b"], row["c"], 1 - row["d"], abs(row["e"] - 0.3)])
    return float(1 - np.prod(1 - distances * [0.7, 0.5, 0.3, 0.2, 0.8]))


def evaluate_training(row: dict) -> float:
    """Return a synthetic loss of a neural network's hyperparameters."""
    rate_offset = np.log10(row["lr"]) - {"sgd": -1.6, "adam": -3.2, "rmsprop": -3.6}[row["optimizer"]]
    rate_penalty = 0.4 * rate_offset**2
    if rate_offset > 0:
        rate_penalty *= 3
    if row["optimizer"] == "sgd":
        optimizer_penalty = 1.5 * (row["momentum"] - 0.9) ** 2
    else:
        optimizer_penalty = 0.1 if row["optimizer"] == "adam" else 0.2
    size_penalty = 0.05 * np.log2(row["width"] / 200) ** 2 + 0.03 * (row["layers"] - 4) ** 2
    return float(np.log1p(rate_penalty + optimizer_penalty + size_penalty))


def evaluate_reaction(row: dict) -> float:
    """Return 1 minus a synthetic yield, whose best solvent and temperature depend on the ligand."""
    ligand_index = "ABCDEFGH".index(row["ligand"])
    solvent_index = "PQRS".index(row["solvent"])
    ligand_effect = [0.5, 0.8, 0.3, 1, 0.6, 0.2, 0.85, 0.4][ligand_index]
    solvent_effect = [0.7, 0.9, 1, 0.5][(solvent_index + ligand_index // 4) % 4]
    temperature_effect = np.exp(-(((row["temp"] - 60 - 8 * ligand_index) / 35) ** 2))
    concentration_effect = np.exp(-0.6 * np.log(row["conc"] / 0.2) ** 2)
    return float(1 - ligand_effect * solvent_effect * temperature_effect * concentration_effect)


def evaluate_alloy(row: dict) -> float:
    """Return a distance from the optimal mixture of four metals and the optimal annealing temperature."""
    offsets = (np.array([row[name] for name in ("ni", "fe", "co", "cr")]) - [50, 10, 35, 5]) / 100
    anneal_offset = (row["anneal"] - 820) / 900
    return float(np.sqrt(offsets @ offsets + 2 * (offsets[0] - offsets[2]) ** 2 + anneal_offset**2))


PROBLEMS = {
    "levy": make_cube_problem(evaluate_levy, 5),
    "rastrigin": make_cube_problem(evaluate_rastrigin, 3),
    "ridge": make_cube_problem(evaluate_ridge, 6),
    "zakharov": make_cube_problem(evaluate_zakharov, 4),
    "cliff": make_cube_problem(evaluate_cliff, 4),
    "kinks": make_cube_problem(evaluate_kinks, 10),
    "wells": make_cube_problem(evaluate_wells, 4),
    "slope": Problem(dict.fromkeys("abcde", "0..1"), evaluate_slope),
    "training": Problem(
        {
            "optimizer": "sgd,adam,rmsprop",
            "lr": "1e-5..1:log",
            "momentum": "0..1 if optimizer=sgd",
            "width": "16..1024:log:int",
            "layers": "1..8:int",
        },
        evaluate_training,
    ),
    "reaction": Problem(
        {"ligand": "A,B,C,D,E,F,G,H", "solvent": "P,Q,R,S", "temp": "20..140", "conc": "0.01..1:log"},
        evaluate_reaction,
    ),
    "alloy": Problem({"anneal": "400..1000"}, evaluate_alloy, ("ni,fe,co,cr=100:1",)),
}
