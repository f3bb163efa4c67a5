"""The explanation tree, its rules, its reliability and input effects, in the user's names and units.

This package may import `search_space` and the layers below it, but not `clustering`, `study` or any
interface. The numeric algorithms are in `labeler.core.tree`.
"""

from labeler.explanation.advice import Advice
from labeler.explanation.branches import Branch
from labeler.explanation.class_rules import ClassRule
from labeler.explanation.effects import Effect, EffectLevel, Effects, compute_effects
from labeler.explanation.explanation import Explanation, explain, explain_table
from labeler.explanation.failures import FailureRule
from labeler.explanation.levels import describe_untried_values, find_untried_values
from labeler.explanation.reliability import TreeReliability
from labeler.explanation.rule import Rule

__all__ = [
    "Advice",
    "Branch",
    "ClassRule",
    "Effect",
    "EffectLevel",
    "Effects",
    "Explanation",
    "FailureRule",
    "Rule",
    "TreeReliability",
    "compute_effects",
    "describe_untried_values",
    "explain",
    "explain_table",
    "find_untried_values",
]
