"""Replays of strategies on fully labelled tables, through the same picking code as a real study.

This package may import `search_space`, `tables`, `core` and `utils`, but not `study`.
"""

from labeler.simulation.experiments import DEFAULT_BUDGET, simulate
from labeler.simulation.faults import Troubles
from labeler.simulation.formatting import describe
from labeler.simulation.labelled_table import LabelledTable, load_table
from labeler.simulation.replays import replay
from labeler.simulation.results import Simulation

__all__ = [
    "DEFAULT_BUDGET",
    "LabelledTable",
    "Simulation",
    "Troubles",
    "describe",
    "load_table",
    "replay",
    "simulate",
]
