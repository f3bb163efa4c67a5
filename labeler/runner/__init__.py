"""Labelling a study automatically, by running a program or a Python function on each row.

The package drives a `Study` through its public methods, and must not import the interfaces (`cli`, `tui`).
"""

from labeler.runner.command import CommandLabeller
from labeler.runner.function import FunctionLabeller
from labeler.runner.loop import run_trials
from labeler.runner.recorder import RunSummary

__all__ = ["CommandLabeller", "FunctionLabeller", "RunSummary", "run_trials"]
