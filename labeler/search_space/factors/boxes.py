"""Counting, listing and sampling a region that is too narrow for rejection sampling.

A *box* gives each factor a contiguous span of its positions. Branching on the bounds of the conditions, as
DPLL model counting does, splits the region into disjoint boxes in which every combination is valid.
"""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Mapping, Sequence
from fractions import Fraction
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from labeler.core.arrays import FloatArray
from labeler.parsing.conditions import Clause, RowCondition
from labeler.search_space.factors.block import compute_cartesian_product
from labeler.search_space.factors.factor_types import Factor
from labeler.search_space.factors.mixtures import Mixture

# A larger search tree is sampled by `DESCENT_COUNT` random descents, which estimate its size (Knuth, 1975).
MAX_NODES = 4000
DESCENT_COUNT = 128

type Spans = dict[str, range]
type BlockSource = Factor | Mixture


class FactorConstraint(NamedTuple):
    """A condition and its required truth value."""

    condition: RowCondition
    expected: bool | None
    """The truth value that `condition` must have. With None it only has to be constant within a box."""


class BoxCut(NamedTuple):
    """A position at which a clause changes its truth value."""

    factor_name: str
    position: int


class BoxNode(NamedTuple):
    """A node of the search tree: a span of positions for each factor."""

    spans: Spans
    undecided_constraints: list[FactorConstraint]
    cut: BoxCut | None
    """Where to branch. None if `spans` is a box of the region."""


def split_constraints(
    required: Iterable[RowCondition], forbidden: Iterable[RowCondition]
) -> tuple[FactorConstraint, ...]:
    """Return constraints equivalent to `required` and `forbidden`, each on as few factors as possible."""
    constraints = []
    for condition in required:
        if len(condition.alternatives) > 1:
            constraints.append(FactorConstraint(condition, True))
            continue
        for clause in condition.alternatives[0]:
            constraints.append(FactorConstraint(RowCondition(condition.text, ((clause,),)), True))
    for condition in forbidden:
        for clauses in condition.alternatives:
            constraints.append(FactorConstraint(RowCondition(condition.text, (clauses,)), False))
    return tuple(constraints)


class Box:
    """All the combinations of `sources` within `spans`.

    Rows have a column for each part of each source, in order. The factors in `inactive_names` are NaN.
    """

    def __init__(self, sources: Sequence[BlockSource], spans: Spans, inactive_names: set[str]) -> None:
        self._spans = spans
        self._inactive_names = inactive_names
        self._sources = [
            source.restrict_parts([spans[name] for name in source.part_names])
            if isinstance(source, Mixture)
            else source
            for source in sources
        ]
        self.weight = math.prod(
            source.size if isinstance(source, Mixture) else len(spans[source.name])
            for source in self._sources
        )
        """The relative probability of sampling the box: `size` times the inactive factors' value counts."""
        self.size = self.weight // math.prod(len(spans[name]) for name in inactive_names)

    def list_rows(self) -> FloatArray:
        """Return every combination in the box."""
        listings = []
        column_count = 0
        for source in self._sources:
            values = self._list_source(source)
            listings.append(([*range(column_count, column_count + values.shape[1])], values))
            column_count += values.shape[1]
        return compute_cartesian_product(listings, column_count)

    def sample_rows(self, count: int, rng: np.random.Generator) -> FloatArray:
        """Return `count` random combinations in the box."""
        return np.column_stack([self._sample_source(source, count, rng) for source in self._sources])

    def _list_source(self, source: BlockSource) -> FloatArray:
        if isinstance(source, Mixture):
            return source.list_rows()
        if source.name in self._inactive_names:
            return np.full((1, 1), np.nan)
        return source.get_values_at(np.array(self._spans[source.name]))[:, np.newaxis]

    def _sample_source(self, source: BlockSource, count: int, rng: np.random.Generator) -> FloatArray:
        if isinstance(source, Mixture):
            return source.sample(count, rng)
        if source.name in self._inactive_names:
            return np.full(count, np.nan)
        return source.sample_span(self._spans[source.name], count, rng)


class BoxCover(NamedTuple):
    """The disjoint boxes of a region, whose rows belong in the columns `column_indices`."""

    column_indices: list[int]
    boxes: list[Box]
    size: int
    is_complete: bool
    """If False, `boxes` is a random subset of the region's boxes, and `size` is an estimate."""

    def list_rows(self) -> FloatArray:
        """Return every combination in `boxes`."""
        return np.vstack([np.zeros((0, len(self.column_indices))), *(box.list_rows() for box in self.boxes)])

    def sample_rows(self, count: int, rng: np.random.Generator) -> FloatArray:
        """Return `count` random combinations from `boxes`, in random order."""
        # Random descents already favor large boxes.
        weights = [box.weight if self.is_complete else 1 for box in self.boxes]
        total_weight = sum(weights)
        counts = rng.multinomial(count, [weight / total_weight for weight in weights])
        pairs = zip(self.boxes, counts.tolist(), strict=True)
        rows = np.vstack([box.sample_rows(box_count, rng) for box, box_count in pairs if box_count])
        return rng.permutation(rows)


@lru_cache(maxsize=32)
def find_box_cover(
    blocks: tuple[tuple[tuple[int, ...], BlockSource], ...],
    conditions: tuple[tuple[str, RowCondition], ...],
    constraints: tuple[FactorConstraint, ...],
) -> BoxCover:
    """Return the cover of the combinations of `blocks` that satisfy `constraints`.

    `blocks` has `(column_indices, source)` pairs, and `conditions` pairs a factor's name with its `if`.
    """
    columns = [column for block_columns, _ in blocks for column in block_columns]
    search = _BoxSearch([source for _, source in blocks], dict(conditions), constraints)
    boxes = search.list_boxes()
    if boxes is not None:
        return BoxCover(columns, boxes, sum(box.size for box in boxes), is_complete=True)
    # A fixed seed, so that the same factors always give the same count.
    rng = np.random.default_rng(0)
    descents = [search.sample_box(rng) for _ in range(DESCENT_COUNT)]
    samples = [descent for descent in descents if descent]
    estimate_sum = sum((box.size / probability for box, probability in samples), Fraction())
    size = math.ceil(estimate_sum / DESCENT_COUNT)
    return BoxCover(columns, [box for box, _ in samples], size, is_complete=False)


class _BoxSearch:
    """A binary search tree that splits the factors' spans until every constraint is decided."""

    def __init__(
        self,
        sources: list[BlockSource],
        conditions: Mapping[str, RowCondition],
        constraints: Iterable[FactorConstraint],
    ) -> None:
        self._sources = sources
        self._mixtures = [source for source in sources if isinstance(source, Mixture)]
        self._factors = {source.name: source for source in sources if isinstance(source, Factor)}
        self._factors |= {part.name: part for mixture in self._mixtures for part in mixture.parts}
        self._conditions = {name: conditions[name] for name in self._factors if name in conditions}
        self._segments_by_clause: dict[Clause, tuple[list[int], list[bool]]] = {}
        self._root = self._create_node(
            {name: range(factor.size) for name, factor in self._factors.items()},
            [*constraints, *(FactorConstraint(condition, None) for condition in self._conditions.values())],
        )

    def list_boxes(self) -> list[Box] | None:
        """Return every box, or None if the search tree has more than `MAX_NODES` nodes."""
        stack = [self._root] if self._root else []
        leaves: list[Spans] = []
        for _ in range(MAX_NODES):
            if not stack:
                return [self._create_box(spans) for spans in leaves]
            node = stack.pop()
            if node.cut:
                stack += self._split_node(node, node.cut)
            else:
                leaves.append(node.spans)
        return None

    def sample_box(self, rng: np.random.Generator) -> tuple[Box, Fraction] | None:
        """Return the box that a random descent reaches and its probability, or None at a dead end."""
        assert self._root
        node = self._root
        probability = Fraction(1)
        while cut := node.cut:
            children = self._split_node(node, cut)
            if not children:
                return None
            node = children[rng.integers(len(children))]
            probability /= len(children)
        return self._create_box(node.spans), probability

    def _create_box(self, spans: Spans) -> Box:
        """Return the box for the leaf `spans`, in which every condition is decided."""
        inactive_names = {
            name
            for name, condition in self._conditions.items()
            if not self._evaluate_condition(condition, spans)
        }
        return Box(self._sources, spans, inactive_names)

    def _split_node(self, node: BoxNode, cut: BoxCut) -> list[BoxNode]:
        """Return the children of `node` on each side of `cut`, except those with no valid combination."""
        span = node.spans[cut.factor_name]
        halves = range(span.start, cut.position), range(cut.position, span.stop)
        children = (
            self._create_node(node.spans | {cut.factor_name: half}, node.undecided_constraints)
            for half in halves
        )
        return [child for child in children if child]

    def _create_node(self, spans: Spans, constraints: list[FactorConstraint]) -> BoxNode | None:
        """Return the node for `spans`, or None if no combination within them can be valid."""
        for mixture in self._mixtures:
            if not mixture.is_feasible([spans[name] for name in mixture.part_names]):
                return None
        undecided_constraints = []
        candidate_cuts = []
        for constraint in constraints:
            result = self._evaluate_condition(constraint.condition, spans)
            if isinstance(result, list):
                undecided_constraints.append(constraint)
                candidate_cuts.append(result)
            elif constraint.expected not in (result, None):
                return None
        # The constraint that is closest to a decision goes first, which amounts to unit propagation.
        cut = min(candidate_cuts, key=len)[0] if candidate_cuts else None
        return BoxNode(spans, undecided_constraints, cut)

    def _evaluate_condition(self, condition: RowCondition, spans: Spans) -> bool | list[BoxCut]:
        """Return the truth value that `condition` has throughout `spans`, or else the cuts it depends on."""
        cuts: list[BoxCut] = []
        for clauses in condition.alternatives:
            results = [self._evaluate_clause(clause, spans) for clause in clauses]
            if not all(results):
                continue
            clause_cuts = [cut for result in results if isinstance(result, list) for cut in result]
            if not clause_cuts:
                return True
            cuts += clause_cuts
        return cuts or False

    def _evaluate_clause(self, clause: Clause, spans: Spans) -> bool | list[BoxCut]:
        """Return the truth value that `clause` has throughout `spans`, or else the cuts it depends on."""
        # A factor is split only where it is active, so that no two boxes differ in an inactive factor alone.
        if condition := self._conditions.get(clause.name):
            is_active = self._evaluate_condition(condition, spans)
            if is_active is not True:
                return is_active
        starts, truth_values = self._get_clause_truth_segments(clause)
        span = spans[clause.name]
        first_segment = bisect_right(starts, span[0]) - 1
        last_segment = bisect_right(starts, span[-1]) - 1
        if first_segment == last_segment:
            return truth_values[first_segment]
        return [BoxCut(clause.name, starts[(first_segment + last_segment + 1) // 2])]

    def _get_clause_truth_segments(self, clause: Clause) -> tuple[list[int], list[bool]]:
        """Return the first position of each run in which `clause` is constant, and its truth values."""
        if clause not in self._segments_by_clause:
            factor = self._factors[clause.name]

            def get_value(position: int) -> float:
                return float(factor.get_values_at(np.array([position]))[0])

            bounds = {0}
            for low, high in clause.intervals:
                bounds.add(bisect_left(range(factor.size), low, key=get_value))
                bounds.add(bisect_right(range(factor.size), high, key=get_value))
            starts = sorted(bounds - {factor.size})
            truth_values = clause.evaluate(factor.get_values_at(np.array(starts))).tolist()
            self._segments_by_clause[clause] = starts, truth_values
        return self._segments_by_clause[clause]
