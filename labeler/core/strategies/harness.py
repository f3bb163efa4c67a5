"""The steps common to all strategies: batching, initial rows, the order of a pair, and validation."""

from collections.abc import Iterator
from itertools import islice
from numbers import Integral

import numpy as np

from labeler.core.evidence import Evidence, Pick, PickRequest, Query
from labeler.core.space import Space
from labeler.core.strategies.descent import Descent
from labeler.core.strategies.guided import propose_replicate_query
from labeler.core.strategies.strategy import Context, Strategy
from labeler.core.threads import limit_blas_threads
from labeler.errors import StrategyError
from labeler.utils.formatting import truncate_middle


def pick_batch(strategy: Strategy, space: Space, evidence: Evidence, request: PickRequest) -> list[Pick]:
    """Return the next `request.question_count` picks of `strategy`. Equal arguments give equal picks.

    There are fewer only when nothing is left to ask, or when the strategy stops.
    """
    with limit_blas_threads():
        context = Context(space, evidence, request)
        return list(islice(_generate_picks(strategy, context), request.question_count))


def get_stop_reason(strategy: Strategy) -> str:
    """Return the message to show if `strategy` stops while rows are left, or "" if it never does."""
    default_reason = f"The strategy {strategy.name} has no more to ask; another strategy can spend the rest."
    return getattr(strategy, "stop_reason", default_reason)


def _generate_picks(strategy: Strategy, context: Context) -> Iterator[Pick]:
    """Yield the picks of `strategy`, marking the rows of each as pending in `context`."""
    while query := _select_next_query(strategy, context):
        rows = [int(row) for row in (query.row, query.other) if row is not None]
        row = rows[0]
        other_row = rows[1] if len(rows) == 2 else None
        # People have a position bias, so the incumbent must not always be on the same side.
        if other_row is not None and context.create_rng("side", context.question_index).random() < 0.5:
            other_row, row = rows
        context.mark_pending(rows)
        yield Pick(
            row=row,
            state=context.state,
            reason=query.reason,
            stage=context.stage,
            other=other_row,
            forecasts=dict(query.forecasts),
            is_audit=query.is_audit,
        )


def _select_next_query(strategy: Strategy, context: Context) -> Query | None:
    """Return an initial row or the choice of `strategy`, or a replicate if no row is available."""
    if not context.is_available.any():
        return propose_replicate_query(context)
    return _select_initial_query(strategy, context) or _run_strategy(strategy, context)


def _select_initial_query(strategy: Strategy, context: Context) -> Query | None:
    """Return a query for the first of the request's `initial_rows` that is a candidate, if any."""
    row = next((row for row in context.request.initial_rows if context.is_candidate[row]), None)
    if row is None:
        return None
    if isinstance(strategy, Descent) and context.aim.uses_descent:
        # A descent's first pool is drawn at the first question, even if the descent does not pick it.
        strategy.save_level(context, strategy.load_level(context))
    return context.complete_pair(Query(row, "Typical of one group of similar rows"))


def _run_strategy(strategy: Strategy, context: Context) -> Query | None:
    """Return the choice of `strategy` as a complete query. Raise `StrategyError` if it is invalid."""
    choice = strategy.choose(context)
    if choice is None:
        return None
    if isinstance(choice, Query):
        query = choice
    else:
        query = Query(choice, truncate_middle(f"Picked by {strategy.name}", 70))
    if not _is_askable(context, query):
        choice_text = truncate_middle(repr(choice), 40)
        raise StrategyError(
            f"The strategy {strategy.name} gave {choice_text}, which is not a row that can be asked; "
            "make it return one of context.askable, or None."
        )
    if not isinstance(context.state, bytes):
        raise StrategyError(f"The state of the strategy {strategy.name} cannot be stored; make it bytes.")
    return context.complete_pair(query) or context.select_fallback_query()


def _is_askable(context: Context, query: Query) -> bool:
    """Return whether `query` is an available row, a permitted replicate, or a new pair."""
    if query.other is None:
        if _is_available_row(context, query.row):
            return True
        is_integer = isinstance(query.row, np.integer | int) and not isinstance(query.row, bool)
        return is_integer and bool(context.repeatable(np.array([query.row]))[0])
    are_available = _is_available_row(context, query.row) and _is_available_row(context, query.other)
    return context.aim.arity == 2 and are_available and context.is_new_pair(query.row, query.other)


def _is_available_row(context: Context, row: object) -> bool:
    """Return whether `row`, which may be of any type, is the index of an available row."""
    if not isinstance(row, Integral) or isinstance(row, bool):
        return False
    return 0 <= int(row) < len(context.space) and bool(context.is_available[int(row)])
