"""Progress and trade-off charts, and the display of long or untried categories."""

import json

import polars as pl
import pytest

from labeler.explanation import describe_untried_values
from labeler.presentation.charts import build_progress_charts, build_trade_off_chart
from labeler.utils.charts import Chart, ChartPoint, render_chart_lines
from tests.support.processes import start_labeler_process
from tests.support.reactions import label_rows, make_reactions


@pytest.mark.slow
def test_each_goal_has_progress_chart_in_its_units(create_study):
    study = create_study(goals={"yield": "max", "cost": "min:at-most=9"}, budget=15)
    label_rows(study)
    charts = build_progress_charts(study)
    assert [chart.line[-1].y for chart in charts] == list(study.best().outcomes.values())
    assert [chart.y_limits for chart in charts] == [(), (9,)]
    trade_off = build_trade_off_chart(study)
    assert {star.row for star in trade_off.stars} == set(study.status().non_dominated)
    assert trade_off.y_limits == (9,)


def test_terminal_chart_shows_limits_and_star_labels():
    stars = [ChartPoint(0, 10, 123), ChartPoint(10, 0, 45)]
    chart = Chart("", "x", "y", stars=stars, x_limits=(5,), y_limits=(20,), has_star_labels=True)
    lines = render_chart_lines(chart, 40, 12)
    assert "┄" * 30 in lines[0]
    assert all(mark in "\n".join(lines) for mark in ("★123", "45★", "┆"))


def test_recall_curve_steps_up_at_each_positive(create_study):
    study = create_study(goals={"fit": "find"})
    for row, answer in enumerate(["no", "yes", "no", "yes", "no"], 1):
        study.tell(row, {"fit": answer})
    (chart,) = build_progress_charts(study)
    assert [point[:2] for point in chart.line] == [(0, 0), (2, 0), (2, 1), (4, 1), (4, 2), (5, 2)]
    assert build_trade_off_chart(study) is None


@pytest.mark.slow
def test_long_categories_are_truncated_to_distinct_labels(create_study):
    long_solvent = pl.format(
        "C1=CC=CC=C1(C2=CC=CC=C2){}(C3=CC=CC=C3)P(C)(C)C4=CC=CC=C4", pl.col("solvent").str.head(1)
    )
    study = create_study(
        make_reactions().with_columns(long_solvent.alias("solvent")), symbolic=["solvent"], goals={"y": "max"}
    )
    for row in range(1, 180, 10):
        study.tell(row, {"y": row // 60})
    tree = study.tree()
    lines = tree.tree_text(78).splitlines()[1:-1]
    assert len(lines) == len(list(tree.root.iter_subtree()))
    assert len({line.split(" = ")[1].split()[0] for line in lines if " = " in line}) == 3
    assert "…" not in tree.rule.sentence


@pytest.mark.slow
def test_untried_values_appear_in_sentence_and_effects_json(create_study):
    study = create_study(goals={"y": "max"})
    for row in range(1, 60, 5):
        study.tell(row, {"y": row})
    sentence = describe_untried_values(study.candidates, list(range(59)))
    assert sentence == "Never tried: solvent = ethanol or toluene."
    output = json.loads(start_labeler_process("effects", study.path, "--json").communicate()[0])
    assert output == study.effects().to_dict()
    untried_values = {effect["name"]: effect["untried"] for effect in output["inputs"]}
    assert untried_values["solvent"] == ["ethanol", "toluene"]
