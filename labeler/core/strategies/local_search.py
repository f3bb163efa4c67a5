"""Maximization of an acquisition function over an open space, by rounds of mutation of the best rows."""

import numpy as np

from labeler.core.aims.acquisition.initial_design import InitialDesign
from labeler.core.aims.base import Acquisition
from labeler.core.arrays import FloatArray, IntArray
from labeler.core.evidence import Query
from labeler.core.open_space import OpenSpace, RowGenerator
from labeler.core.strategies.strategy import Context

# The number of rows that are evaluated from all over the space.
GLOBAL_SAMPLE_SIZE = 128
# The number of offspring in each round: of the best labelled rows, and then of the best rows evaluated.
OFFSPRING_COUNTS = (384, 256)
SCRATCH_ROW_COUNT = sum(OFFSPRING_COUNTS)
# The number of parents in the first round, and of the rows that survive each round.
LABELLED_PARENT_COUNT = 3
SURVIVOR_COUNT = 4
# The minimum and maximum step size in each round, as fractions of an input's range.
STEP_SIZE_RANGES = ((0.005, 0.4), (0.003, 0.12))
# A mutation changes one input, and on average this many more.
MEAN_EXTRA_MUTATION_COUNT = 2.0
# The rows of the initial design, their maximum offset from the center of each range, and the draws for each.
INITIAL_DESIGN_SIZE = 4
MAX_INITIAL_OFFSET = 0.35
INITIAL_CANDIDATE_COUNT = 32


def maximize_acquisition(context: Context, space: OpenSpace) -> Query | None:
    """Return the query that a local search of `space` finds best, or a row of the initial design."""
    evidence = context.evidence
    rng = context.create_rng("search", context.question_index, len(evidence.failed))
    is_initial_design = (
        context.question_index < INITIAL_DESIGN_SIZE
        and evidence.background is None
        and not len(evidence.failed)
    )
    acquisition = None if is_initial_design else context.get_or_compute(context.aim.build_acquisition)
    if acquisition is None:
        return _select_initial_query(context, space, rng) or context.select_fallback_query()
    rows = np.flatnonzero(context.is_candidate)
    if isinstance(acquisition, InitialDesign) and len(rows):
        # `InitialDesign` rewards distance, so a local search would end in a corner.
        return acquisition.select_query(acquisition.subsample_candidates(rows))
    rows = rng.choice(rows, min(len(rows), GLOBAL_SAMPLE_SIZE), replace=False)
    survivors = _run_local_search(context, space, acquisition, rows, rng)
    return acquisition.select_query(survivors) if len(survivors) else context.select_fallback_query()


def _select_initial_query(context: Context, space: OpenSpace, rng: np.random.Generator) -> Query | None:
    """Return the center of `space` for the first question, and a maximin row for later ones.

    The corners are excluded: they are the farthest rows, but seldom good.
    """
    max_offset = MAX_INITIAL_OFFSET if context.question_index else 0.0
    positions = 0.5 + rng.uniform(-max_offset, max_offset, (INITIAL_CANDIDATE_COUNT, len(space.symbolic)))
    values = space.generator.from_unit_cube(positions, rng)
    rows = context.register_generated_rows(space.write_scratch_rows(values))
    if context.question_index:
        return context.select_maximin_query(rows)
    return context.select_central_query(rows)


def _run_local_search(
    context: Context, space: OpenSpace, acquisition: Acquisition, rows: IntArray, rng: np.random.Generator
) -> IntArray:
    """Return the best `SURVIVOR_COUNT` by `acquisition` among `rows` and the offspring of each round."""
    best_rows = context.ranking[:LABELLED_PARENT_COUNT]
    # The best row is repeated, so that it has most of the offspring.
    parents = np.append(best_rows[:1].repeat(LABELLED_PARENT_COUNT), best_rows)
    new_rows = rows
    evaluated_rows = np.arange(0)
    values = np.zeros(0)
    for offspring_count, step_size_range in zip(OFFSPRING_COUNTS, STEP_SIZE_RANGES, strict=True):
        if len(parents):
            parent_values = space.values[rng.choice(parents, offspring_count)]
            offspring_values = mutate_rows(space.generator, parent_values, step_size_range, rng)
            offspring = context.register_generated_rows(space.write_scratch_rows(offspring_values))
            new_rows = np.append(new_rows, offspring)
        if len(new_rows):
            evaluated_rows = np.append(evaluated_rows, new_rows)
            values = np.append(values, acquisition.evaluate_rows(new_rows))
        parents = evaluated_rows[np.argsort(-values, kind="stable")[:SURVIVOR_COUNT]]
        new_rows = np.arange(0)
    return parents


def mutate_rows(
    generator: RowGenerator,
    parent_values: FloatArray,
    step_size_range: tuple[float, float],
    rng: np.random.Generator,
) -> FloatArray:
    """Return mutations of the rows `parent_values`, with step sizes log-uniform in `step_size_range`."""
    row_count, input_count = parent_values.shape
    uniform_draws = rng.random(parent_values.shape)
    mutation_rates = rng.exponential(MEAN_EXTRA_MUTATION_COUNT / input_count, (row_count, 1))
    is_mutated = uniform_draws < mutation_rates
    is_mutated[np.arange(row_count), rng.integers(input_count, size=row_count)] = True
    min_step_size, max_step_size = step_size_range
    step_sizes = min_step_size * (max_step_size / min_step_size) ** rng.random((row_count, 1))
    return generator.perturb_rows(parent_values, is_mutated * step_sizes, rng)
