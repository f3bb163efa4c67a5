"""The data of the plots. The screen and the report each have their own renderer."""

import string
from dataclasses import replace
from itertools import combinations
from statistics import fmean

import numpy as np

from labeler.core.arrays import IntArray
from labeler.core.goals import Goal
from labeler.core.penalties import detect_penalties
from labeler.goal_text import describe_goal
from labeler.parsing.outcomes import from_stored_outcome
from labeler.study.records import RowResult
from labeler.study.study import Study
from labeler.utils.charts import HORIZONTAL_DASH, Chart, ChartPoint
from labeler.utils.formatting import format_count, format_list

MAX_POINT_COUNT = 2000
MAP_STAR_COUNT = 3
# The number of answers in the moving average of the prediction error.
ERROR_WINDOW_SIZE = 20
MAX_LEGEND_STARS = 5
# A trade-off plot extends beyond its Pareto front by at most this multiple of the front's extent.
FRONT_MARGIN_FACTOR = 3
SPENT_AXIS_LABEL = "labels spent"
LIMIT_LEGEND = f"{HORIZONTAL_DASH} limit"
GROUP_MARKERS = "123456789" + string.ascii_lowercase


def build_progress_charts(study: Study) -> list[Chart]:
    """Return a progress chart for each goal of `study`, or a single one if it has no goals."""
    chart_count = max(len(study.settings.goals), 1)
    return [build_progress_chart(study, goal_index) for goal_index in range(chart_count)]


def build_progress_chart(study: Study, goal_index: int = 0) -> Chart:
    """Return the progress of `study` in the units of one goal, or in scores if it has no goals.

    `goal_index` wraps around. The goals that are only limits come last.
    """
    settings = study.settings
    goals = sorted(settings.goals, key=lambda goal: goal.keyword == "limit")
    goal = goals[goal_index % len(goals)] if goals else None
    if goal is None or settings.aim.has_winner:
        return _build_incumbent_chart(study, goal)
    if settings.aim.finds_positives:
        return _build_recall_chart(study, goal)
    if goal.is_nominal:
        return _build_confidence_chart(study, goal)
    return _build_error_chart(study, goal)


def _build_incumbent_chart(study: Study, goal: Goal | None) -> Chart:
    """Return the incumbent's value of `goal`, or its score if `goal` is None, against the labels spent."""
    progress = study.progress()
    points = []
    for spent_count, result in zip(progress.spent, progress.best, strict=True):
        value = _get_outcome_value(goal, result) if goal else result.score or 0.0
        points.append(ChartPoint(spent_count, value, result.row))
    if goal:
        penalized_rows = _find_penalized_rows(progress.best, [goal])
        points = [point for point in points if point.row not in penalized_rows] or points
    line = _build_step_line(points, study.spent)
    chart = Chart("Best row so far", SPENT_AXIS_LABEL, "score (lower is better)", line, stars=points)
    if goal is None:
        return chart
    limits = _get_limits(goal)
    return replace(
        chart,
        y_label=_format_axis_label(goal),
        y_categories=goal.words,
        y_limits=limits,
        legend=LIMIT_LEGEND if limits else "",
    )


def _build_recall_chart(study: Study, goal: Goal) -> Chart:
    """Return the number of positive rows against the labels spent, with a line at the estimated total."""
    progress = study.progress()
    points = [ChartPoint(spent_count, count) for count, spent_count in enumerate([0, *progress.found])]
    line = _build_step_line(points, study.spent) if study.spent or progress.found else []
    chart = Chart("Found so far", SPENT_AXIS_LABEL, f"rows with {goal.name} = {goal.positive_class}", line)
    if not progress.estimate or not progress.found:
        return chart
    total = len(progress.found) + progress.estimate.value
    return replace(chart, y_limits=(total,), legend=f"{HORIZONTAL_DASH} ~{total:,.0f} likely in all")


def _build_confidence_chart(study: Study, goal: Goal) -> Chart:
    """Return the quantiles of the confidence in the predicted classes of `goal`.

    An error curve would never fall, because the rows that are asked are the hardest.
    """
    confidences = study.confidences(goal.name)
    line = [
        ChartPoint(100 * rank / len(confidences), 100 * confidence)
        for rank, confidence in enumerate(confidences, 1)
    ]
    return Chart(
        title="Predictions",
        x_label="% of the unlabelled rows",
        y_label=f"~% sure of {goal.name}",
        line=line,
        legend="the least sure first",
    )


def _build_error_chart(study: Study, goal: Goal) -> Chart:
    """Return the moving average of the absolute error of the forecasts made before each answer."""
    history = study.history(MAX_POINT_COUNT // 2)
    entries = [entry for entry in history if entry.kind == "label" and not entry.status]
    first_spent_count = max(study.spent - len(entries), 0) + 1
    errors = []
    line = []
    for spent_count, entry in enumerate(entries, first_spent_count):
        if goal.name in entry.forecasts and goal.name in entry.outcomes:
            value = from_stored_outcome(goal, entry.outcomes[goal.name])
            errors.append(abs(value - entry.forecasts[goal.name].value))
            line.append(ChartPoint(spent_count, fmean(errors[-ERROR_WINDOW_SIZE:])))
    return Chart(
        title="Predictions",
        x_label=SPENT_AXIS_LABEL,
        y_label=f"mean error in {goal.name}",
        # The line starts once a quarter of the window is filled.
        line=line[ERROR_WINDOW_SIZE // 4 - 1 :],
        legend=f"over the last {ERROR_WINDOW_SIZE} answers",
    )


def _build_step_line(points: list[ChartPoint], final_x: int) -> list[ChartPoint]:
    """Return the corners of the step function through `points`, whose last step ends at `final_x`."""
    step_ends = [*(point.x for point in points[1:]), final_x]
    line = []
    for point, step_end in zip(points, step_ends, strict=False):
        line += [point, point._replace(x=step_end)]
    return line


def build_trade_off_chart(study: Study, pair_index: int = 0) -> Chart | None:
    """Return two goals of `study` against each other, or None if it has no trade-off.

    `pair_index` selects among all pairs of goals, and wraps around.
    """
    settings = study.settings
    if not settings.aim.has_winner or len(settings.goals) < 2:
        return None
    goal_pairs = list(combinations(settings.goals, 2))
    x_goal, y_goal = goal_pairs[pair_index % len(goal_pairs)]
    pareto_front = study.non_dominated(MAX_POINT_COUNT)
    ranking = study.ranking(MAX_POINT_COUNT)
    penalized_rows = _find_penalized_rows(ranking, [x_goal, y_goal])

    def build_points(results: list[RowResult]) -> list[ChartPoint]:
        return [
            ChartPoint(_get_outcome_value(x_goal, result), _get_outcome_value(y_goal, result), result.row)
            for result in results
            if result.row not in penalized_rows
        ]

    stars = build_points(pareto_front)
    dots = build_points(ranking)
    x_limits = _get_limits(x_goal)
    y_limits = _get_limits(y_goal)
    visible_dots = _select_dots_near_front(stars, dots, (x_limits, y_limits))
    legend = _format_trade_off_legend(
        stars,
        has_limits=bool(x_limits or y_limits),
        penalized_count=len(penalized_rows),
        clipped_count=len(dots) - len(visible_dots),
    )
    return Chart(
        title="Trade-off",
        x_label=_format_axis_label(x_goal),
        y_label=_format_axis_label(y_goal),
        dots=visible_dots,
        stars=stars,
        legend=legend,
        x_categories=x_goal.words,
        y_categories=y_goal.words,
        x_limits=x_limits,
        y_limits=y_limits,
        has_star_labels=True,
    )


def _format_trade_off_legend(
    stars: list[ChartPoint], *, has_limits: bool, penalized_count: int, clipped_count: int
) -> str:
    """Return a legend that names the rows of `stars` and counts the rows that are not drawn."""
    notes = []
    if stars:
        rows = (str(star.row) for star in sorted(stars))
        notes.append(f"★ unbeaten: {format_list(rows, max_items=MAX_LEGEND_STARS)}")
    if has_limits:
        notes.append(LIMIT_LEGEND)
    if penalized_count:
        notes.append(f"{format_count(penalized_count, 'row')} with a penalty not shown")
    if clipped_count:
        notes.append(f"{clipped_count:,} off the plot")
    return "; ".join(notes)


def _select_dots_near_front(
    stars: list[ChartPoint], dots: list[ChartPoint], limits_by_axis: tuple[tuple[float, ...], ...]
) -> list[ChartPoint]:
    """Return the `dots` near the range of `stars` and `limits_by_axis`, or all if there are under 3 stars.

    A distant dot would stretch the axes, and leave no room for the stars' labels.
    """
    if len(stars) <= 2:
        return dots
    for axis, limits in enumerate(limits_by_axis):
        values = [*(star[axis] for star in stars), *limits]
        low = min(values)
        high = max(values)
        margin = FRONT_MARGIN_FACTOR * (high - low) or np.inf
        dots = [dot for dot in dots if low - margin <= dot[axis] <= high + margin]
    return dots


def _find_penalized_rows(results: list[RowResult], goals: list[Goal]) -> set[int]:
    """Return the rows of `results` with a penalty value in any of `goals`, which would dominate an axis."""
    rows = np.array([result.row for result in results], dtype=np.int64)
    masks = [
        detect_penalties(goal, np.array([_get_outcome_value(goal, result) for result in results]))
        for goal in goals
    ]
    return set(rows[np.any(masks, axis=0)].tolist())


def build_cluster_map_chart(study: Study, assignment: IntArray) -> Chart:
    """Return a FastMap projection of sampled candidates, each drawn as its group in `assignment`.

    The labelled rows and the best rows are marked.
    """
    from labeler.core.clustering import fit_fastmap

    candidates = study.candidates
    project = fit_fastmap(candidates.space, study.settings.plan.seed)

    def build_points(indices: IntArray) -> list[ChartPoint]:
        coordinates = project(indices).tolist() if len(indices) else []
        rows = candidates.row_numbers[indices].tolist()
        return [ChartPoint(x, y, row) for (x, y), row in zip(coordinates, rows, strict=True)]

    sample_size = min(len(candidates), MAX_POINT_COUNT)
    sample = np.random.default_rng(0).choice(len(candidates), sample_size, replace=False)
    points_by_marker: dict[str, list[ChartPoint]] = {}
    for group_index, point in zip(assignment[sample].tolist(), build_points(sample), strict=True):
        points_by_marker.setdefault(get_group_marker(group_index + 1), []).append(point)

    ranked_indices = [candidates.get_candidate_index(result.row) for result in study.ranking(MAX_POINT_COUNT)]
    ranked_points = build_points(np.array(ranked_indices, dtype=np.int64))
    star_count = MAP_STAR_COUNT if study.settings.aim.has_winner else 0
    legend = "● labelled"
    if star_count:
        legend += f"  ★ the {star_count} best"
    return Chart(
        title="Map",
        x_label="",
        y_label="",
        points_by_marker=points_by_marker,
        dots=ranked_points[star_count:],
        stars=ranked_points[:star_count],
        legend=legend,
    )


def get_group_marker(group_number: int) -> str:
    """Return the character that represents the 1-based `group_number` on the map."""
    return GROUP_MARKERS[group_number - 1] if group_number <= len(GROUP_MARKERS) else "·"


def _get_limits(goal: Goal) -> tuple[float, ...]:
    return tuple(limit for limit in (goal.at_least, goal.at_most) if limit is not None)


def _format_axis_label(goal: Goal) -> str:
    return f"{goal.name} ({describe_goal(goal)})"


def _get_outcome_value(goal: Goal, result: RowResult) -> float:
    return from_stored_outcome(goal, result.outcomes[goal.name])
