"""Clustering of tables and streams from their inputs alone, and the description of the groups.

The algorithms are in `labeler.core.clustering`. This package reads sources, validates settings and formats
results. It may import `explanation`, `search_space`, `tables` and the layers below them, but not `study`.
"""

from labeler.clustering.clusterer import cluster, tidiness
from labeler.clustering.group_formatting import Group
from labeler.clustering.grouping import Grouping, build_grouping
from labeler.clustering.stream import Stream

__all__ = ["Group", "Grouping", "Stream", "build_grouping", "cluster", "tidiness"]
