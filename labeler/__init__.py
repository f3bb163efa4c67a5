"""Find the best row, classify every row or find the rare ones, with few labels."""

from importlib import import_module
from typing import TYPE_CHECKING

from labeler.errors import CannotWork, LabelerError, StorageError

if TYPE_CHECKING:
    from labeler.clustering import cluster
    from labeler.core.evidence import Query
    from labeler.core.strategies.strategy import Context, Strategy
    from labeler.search_space.factors import Factors
    from labeler.simulation import simulate
    from labeler.study.study import Study

__all__ = [
    "CannotWork",
    "Context",
    "Factors",
    "LabelerError",
    "Query",
    "StorageError",
    "Strategy",
    "Study",
    "cluster",
    "simulate",
]

# Imported on first use, so that `labeler --help` does not wait for NumPy.
_MODULES_BY_EXPORT = {
    "Context": "labeler.core.strategies.strategy",
    "Factors": "labeler.search_space.factors",
    "Query": "labeler.core.evidence",
    "Strategy": "labeler.core.strategies.strategy",
    "Study": "labeler.study.study",
    "cluster": "labeler.clustering",
    "simulate": "labeler.simulation",
}


def __getattr__(name: str) -> object:
    """Import and return the public class or function `name`."""
    if name not in _MODULES_BY_EXPORT:
        raise AttributeError(f"module 'labeler' has no attribute {name!r}")
    return getattr(import_module(_MODULES_BY_EXPORT[name]), name)
