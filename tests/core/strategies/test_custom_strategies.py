"""Custom strategies, passed as objects or installed under the entry point."""

import json
import os
import shutil
import sys
from pathlib import Path

import polars as pl
import pytest

from labeler import LabelerError, Query, Study, simulate
from labeler.core.strategies.sway import Sway3
from labeler.simulation import describe
from tests.support.processes import start_labeler_process
from tests.support.reactions import compute_outcomes, label_rows, make_reactions

STORED_STUDIES_DIRECTORY = Path(__file__).parents[2] / "storage" / "stored"
PLUGIN_SOURCE = """
class Backwards:
    name = "backwards"
    def choose(self, context):
        return context.askable[-1]
"""


class StatefulStrategy:
    """Picks every tenth row, and stores the next index in `context.state`."""

    name = "every tenth row"

    def choose(self, context):
        row = int(context.state or b"0")
        context.state = str(row + 10).encode()
        return row


class CallbackStrategy:
    name = "callback"

    def __init__(self, choose):
        self.choose = choose


class LongNameSway3(Sway3):
    name = "a name of more than eight bytes"


def get_rows(questions):
    return [question.row for question in questions]


def make_labelled_reactions():
    table = make_reactions()
    yields = [compute_outcomes(inputs)["yield"] for inputs in table.to_dicts()]
    return table.with_columns(pl.Series("yield+", yields))


@pytest.fixture
def install_plugin(working_directory, monkeypatch):
    """Yield a function that installs `PLUGIN_SOURCE` as a distribution with one entry point."""

    def write_distribution(entry_point="backwards = my_plugin:Backwards"):
        site_directory = working_directory / "site"
        metadata_directory = site_directory / "my_plugin-1.0.dist-info"
        metadata_directory.mkdir(parents=True)
        (metadata_directory / "METADATA").write_text("Metadata-Version: 2.1\nName: my-plugin\nVersion: 1.0\n")
        (metadata_directory / "entry_points.txt").write_text(f"[labeler.strategies]\n{entry_point}\n")
        (site_directory / "my_plugin.py").write_text(PLUGIN_SOURCE)
        monkeypatch.syspath_prepend(site_directory)
        monkeypatch.setenv("PYTHONPATH", os.pathsep.join(sys.path))

    yield write_distribution
    sys.modules.pop("my_plugin", None)


@pytest.mark.slow
def test_state_persists_within_batch_and_after_reopening(create_study):
    with create_study(strategy=StatefulStrategy()) as study:
        assert get_rows(study.ask(3)) == [1, 11, 21]
        label_rows(study, 3)
    with Study.open(study.path, strategy=StatefulStrategy()) as study:
        assert get_rows(label_rows(study, 2)) == [31, 41]
        assert study.history()[-1].strategy == StatefulStrategy.name


@pytest.mark.slow
def test_descent_state_persists_for_long_strategy_name(create_study):
    expected = get_rows(label_rows(create_study(path=None, strategy="sway3"), 15))
    assert get_rows(label_rows(create_study(path=None, strategy=LongNameSway3()), 15)) == expected


@pytest.mark.slow
def test_descent_stored_in_format_0001_resumes(working_directory):
    path = shutil.copy(STORED_STUDIES_DIRECTORY / "0001.db", working_directory)
    with Study.open(path, by="ana") as study:
        stages = [question.stage.split(":")[0] for question in label_rows(study, 3)]
    assert stages == ["descent 1, level 2"] * 2 + ["descent 1, level 3"]


@pytest.mark.slow
def test_single_row_choice_is_completed_to_distinct_pair(create_study):
    strategy = CallbackStrategy(lambda context: context.rng.choice(context.askable))
    questions = label_rows(create_study(compare=True, strategy=strategy), 12)
    assert len({frozenset((question.row, question.other)) for question in questions}) == 12


def test_strategy_set_on_existing_study_can_give_reason_and_stop(create_study):
    study = create_study()
    label_rows(study, 2)
    study.set(strategy=CallbackStrategy(lambda context: Query(7, "Lucky") if 7 in context.askable else None))
    [question] = label_rows(study)
    assert question.row == 8
    assert question.reason == "Lucky"
    assert "callback has no more to ask" in study.why_no_question()


@pytest.mark.slow
@pytest.mark.parametrize("choice", [0, -1, 180, 2.0, True, "3", [3], Query(3, "A pair", 4)])
def test_ask_rejects_choice_that_is_not_askable(create_study, choice):
    study = create_study(strategy=CallbackStrategy(lambda context: choice))
    study.tell(1, {"yield": 1})
    with pytest.raises(LabelerError, match=r"callback gave .* one of context.askable"):
        study.ask()
    assert study.status().open == []


def test_invalid_or_mismatched_strategy_is_rejected(create_study):
    conflicting_strategy = CallbackStrategy(len)
    conflicting_strategy.name = "guided"
    for strategy, message in [
        (len, "not a strategy"),
        (conflicting_strategy, "another name"),
        ("random", "choose guided"),
    ]:
        with pytest.raises(LabelerError, match=message):
            create_study(strategy=strategy)
    with pytest.raises(LabelerError, match="is 'guided', not 'every tenth row'"):
        Study.open(create_study().path, strategy=StatefulStrategy())


def test_missing_strategy_prevents_only_picking_and_is_not_imported(create_study, run_labeler):
    Path("untrusted.py").write_text("open('imported', 'w')")
    strategy = StatefulStrategy()
    strategy.name = "untrusted:Strategy"
    with create_study(strategy=strategy) as study:
        study.ask()
    with pytest.MonkeyPatch.context() as patch, Study.open(study.path) as study:
        patch.syspath_prepend(Path.cwd())
        study.tell(study.ask()[0].row, {"yield": 3})
        assert study.status().labelled == 1
        assert study.status().strategy == strategy.name
        assert "not installed; install it, or" in run_labeler("ask", study.path).stderr
        assert "not installed" in study.why_no_question()
        study.set(strategy="guided")
        assert len(label_rows(study, 2)) == 2
    assert not Path("imported").exists()


@pytest.mark.slow
def test_simulation_result_is_independent_of_worker_count():
    class MutableStrategy:
        name = "recording"
        call_count = 0

        def choose(self, context):
            self.call_count += 1
            return context.askable[self.call_count]

    def run_simulation(worker_count):
        return simulate(
            make_labelled_reactions(), [MutableStrategy(), "random"], 5, repeats=3, workers=worker_count
        )

    serial_result = run_simulation(1)
    assert run_simulation(2).as_json() == serial_result.as_json()
    assert "r recording  a random" in describe(serial_result)


def test_simulate_rejects_duplicate_names_and_strategy_without_picks():
    with pytest.raises(LabelerError, match="Two strategies"):
        simulate(make_labelled_reactions(), [StatefulStrategy(), StatefulStrategy()], 5, workers=1)
    with pytest.raises(LabelerError, match="no row"):
        simulate(make_labelled_reactions(), CallbackStrategy(lambda _: None), 5, workers=1)


@pytest.mark.slow
def test_installed_strategy_is_available_to_commands(install_plugin, run_labeler):
    install_plugin()
    result = run_labeler("init", "reactions.csv", "--goal", "yield:max", "--strategy", "backwards")
    assert result.exit_code == 0
    assert run_labeler("ask", "reactions.labels.db", "--json").json[0]["row"] == 180

    make_labelled_reactions().write_csv("all.csv")
    options = ["--budget", 4, "--repeats", 2, "--workers", 2, "--json"]
    with start_labeler_process("simulate", "all.csv", *options) as process:
        stdout, _ = process.communicate()
    regrets = {entry["strategy"]: entry["regret"] for entry in json.loads(stdout)["results"]}
    assert list(regrets) == ["guided", "sway3", "sway2", "sway", "backwards", "random"]
    assert regrets["backwards"]["high"] is not None


@pytest.mark.parametrize(
    ("entry_point", "message"),
    [("mine = my_plugin:Absent", "cannot be loaded"), ("mine = my_plugin:Backwards", "one name")],
)
def test_invalid_entry_point_is_reported(install_plugin, create_study, entry_point, message):
    install_plugin(entry_point)
    with pytest.raises(LabelerError, match=message):
        create_study(strategy="mine")


@pytest.mark.slow
def test_built_in_strategy_does_not_read_entry_points(create_study, monkeypatch):
    monkeypatch.setattr("importlib.metadata.entry_points", None)
    assert len(label_rows(create_study(), 2)) == 2
