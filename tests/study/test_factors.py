"""Studies whose candidates are generated from factors."""

import itertools
import math
import random
import re
from decimal import Decimal

import polars as pl
import pytest

from labeler import Factors, LabelerError, Study
from labeler.core.strategies import BUILT_IN_STRATEGIES
from labeler.study.results.incumbent_neighbors import with_incumbent_neighbors

SMALL_FACTORS = {"base": ["KOAc", "KOPiv"], "temp": "90..120:5"}
LARGE_FACTORS = {**SMALL_FACTORS, "ratio": "0..1"}


def compute_score(inputs):
    """Return a deterministic outcome for the inputs of any factor space."""
    values = [value for value in inputs.values() if value]
    return -sum(len(value) if isinstance(value, str) else math.sqrt(abs(value - 0.3)) for value in values)


def record_answer(study, question):
    if question.other is None:
        return study.tell(question.row, {"yield": compute_score(question.inputs)})
    if compute_score(question.inputs) > compute_score(question.other_inputs):
        return study.prefer(question.row, question.other)
    return study.prefer(question.other, question.row)


def label_questions(study, question_count):
    """Answer up to `question_count` questions, and return their inputs."""
    asked_inputs = []
    while len(asked_inputs) < question_count and (questions := study.ask()):
        asked_inputs.append(questions[0].inputs)
        record_answer(study, questions[0])
    return asked_inputs


def make_random_space(rng):
    """Return random `Factors`, and an independent function that asserts that a row satisfies them."""
    step = Decimal(rng.choice(["0.1", "0.25", "5"]))
    step_count = rng.randint(2, 30)
    mix_step = rng.choice([1, 10, 25])
    max_forbidden_depth = rng.randint(1, 3)
    has_continuous_factors = rng.random() < 0.7
    lines = [
        "kind=a,b,c",
        f"dose=1..{1 + step_count * step}:{step}",
        "depth=1..4:int if kind!=a",
        "ni=20..80",
    ]
    if has_continuous_factors:
        lines += ["rate=1e-4..0.5:log", "extra=-1..1 if depth>2"]
    rules = [f"kind=b and depth<={max_forbidden_depth}", "ni>=50 and kind=c or fe=0"]

    def check_row(row):
        steps = (Decimal(str(row["dose"])) - 1) / step
        assert steps in range(step_count + 1)
        assert row["depth"] in ([None] if row["kind"] == "a" else [1, 2, 3, 4])
        assert row["ni"] + row["fe"] + row["co"] == 100
        assert row["ni"] % mix_step == 0
        assert row["fe"] % mix_step == 0
        assert 20 <= row["ni"] <= 80
        assert min(row["fe"] - 1, row["co"]) >= 0
        assert not (row["kind"] == "b" and row["depth"] <= max_forbidden_depth)
        assert not (row["kind"] == "c" and row["ni"] >= 50)
        if has_continuous_factors:
            assert 1e-4 <= row["rate"] <= 0.5
            if (row["depth"] or 0) > 2:
                assert -1 <= row["extra"] <= 1
            else:
                assert row["extra"] is None

    return Factors(lines, mix=f"ni,fe,co=100:{mix_step}", forbid=rules), check_row


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(12))
def test_questions_satisfy_constraints_and_never_duplicate_rows(seed):
    rng = random.Random(seed)
    factors, check_row = make_random_space(rng)
    rows_by_inputs = {}
    options = {"compare": True} if seed % 6 == 5 else {"goals": ["yield:learn" if seed == 8 else "yield:max"]}
    strategy = list(BUILT_IN_STRATEGIES)[seed // 2 % len(BUILT_IN_STRATEGIES)] if seed % 2 == 0 else "guided"
    with Study.create(None, factors, budget=24, seed=seed, strategy=strategy, **options) as study:
        for _ in range(9):
            where = rng.choice([None, None, "kind=a", "dose>1"])
            same = rng.choice([(), (), "depth", "fe"])
            questions = study.ask(rng.randint(1, 4), where=where, same=same)
            for question in questions:
                for row, inputs in ((question.row, question.inputs), (question.other, question.other_inputs)):
                    if row:
                        check_row(inputs)
                        assert rows_by_inputs.setdefault(tuple(inputs.values()), row) == row
                        if where == "kind=a":
                            assert inputs["kind"] == "a"
                        elif where == "dose>1":
                            assert inputs["dose"] > 1
                        assert not same or inputs[same] == questions[0].inputs[same]
                assert question.other or study.result(question.row).state == "open"
                record_answer(study, question)
            if questions and rng.random() < 0.3:
                study.undo()
        assert study.spent > 5


@pytest.mark.slow
@pytest.mark.parametrize("strategy", ["guided", "sway3"])
def test_resume_and_undo_preserve_question_sequence(create_study, strategy):
    expected_inputs = label_questions(create_study(Factors(LARGE_FACTORS), None, strategy=strategy), 12)
    study = create_study(Factors(LARGE_FACTORS), strategy=strategy)
    asked_inputs = label_questions(study, 7)
    study.tell(study.ask()[0].row, {"yield": 1000})
    study.ask()
    study.undo()
    with Study.open(study.path) as resumed:
        assert asked_inputs + label_questions(resumed, 5) == expected_inputs
    assert study.status().labelled == 12


@pytest.mark.slow
def test_search_converges_and_numbers_rows_in_creation_order(create_study):
    study = create_study(Factors({"x": "0..1", "y": "-5..5"}), None, goals=["loss:min"], budget=25)
    assert study.export().height == 0
    assert study.status().candidates == 0
    assert study.tree().rule is None
    for premature_call in (study.cluster, lambda: study.tell(1, {"loss": 1})):
        with pytest.raises(LabelerError, match=r"ask\(\) makes"):
            premature_call()
    study.optimize(lambda row: (row["x"] - 0.83) ** 2 + (row["y"] + 2.2) ** 2 / 100)
    assert study.best().outcomes["loss"] < 0.02**2
    assert [entry.row for entry in study.history()] == [*range(1, 26)]
    assert study.export()["labeler_row"].to_list() == [*range(1, 26)]
    assert max(study.tree().rule.rows) <= 25


@pytest.mark.slow
def test_small_space_is_enumerated_and_exhausted(create_study):
    study = create_study(Factors(SMALL_FACTORS, forbid="base=KOAc and temp>110"))
    assert study.export().height == 12
    assert len(label_questions(study, 50)) == 12


@pytest.mark.slow
@pytest.mark.parametrize("goal", ["good:class", "good:find"])
def test_class_and_find_goals_support_searched_space(create_study, goal):
    study = create_study(Factors(LARGE_FACTORS), goals=[goal], budget=15)
    study.optimize(lambda row: "yes" if row["ratio"] > 0.7 else "no")
    predictions = study.predict(
        pl.DataFrame({"base": ["KOAc"] * 2, "temp": [100, 100], "ratio": [0.05, 0.95]})
    )
    positive_count = study.progress().counts["yes"]
    if "find" in goal:
        assert positive_count >= 10
    else:
        assert predictions["labeler_predicted_good"].to_list() == ["no", "yes"]
    assert study.export().height == 15
    assert study.review() == []
    assert not study.progress().can_stop


@pytest.mark.slow
def test_factor_used_as_goal_is_known_outcome(create_study):
    study = create_study(Factors(LARGE_FACTORS), goals=["yield:max", "ratio:at-most=0.2"], budget=8)
    assert study.ask()[0].goals == ("yield",)
    assert max(inputs["ratio"] for inputs in label_questions(study, 8)) <= 0.2


@pytest.mark.slow
@pytest.mark.parametrize("factors", [SMALL_FACTORS, LARGE_FACTORS])
def test_factor_change_preserves_labels(create_study, factors):
    study = create_study(Factors(factors))
    label_questions(study, 4)
    outcomes_before = [(result.row, result.outcomes) for result in study.ranking()]
    with pytest.raises(LabelerError, match="have no stir; say what it was with so_far"):
        study.set(factors={"stir": "100..500:200"})
    assert "temp 90 to 120 in steps of 5 → 130" in study.set(
        factors={"Base": "KOAc,CsF", "temp": "130..150:10", "stir": "100..500:200", "dry": "y,n if base=CsF"},
        so_far={"stir": 250},
    )
    with Study.open(study.path) as resumed:
        assert [(result.row, result.outcomes) for result in resumed.ranking()] == outcomes_before
        assert resumed.best() is None
        assert resumed.ranking()[0].inputs["stir"] == 250
        assert resumed.ranking()[0].inputs["dry"] is None
        asked_inputs = label_questions(resumed, 10)
    assert {inputs["base"] for inputs in asked_inputs} == {"KOAc", "CsF"}
    assert all(inputs["temp"] >= 130 for inputs in asked_inputs)
    assert all(inputs["stir"] != 250 for inputs in asked_inputs)
    study.set(factors=["temp=130..150"], forbid="base=CsF")
    assert {inputs["base"] for inputs in label_questions(study, 3)} == {"KOAc"}
    study.set(allow="base = CsF")
    assert study.factors.forbid == ()
    assert study.status().labelled == 17


@pytest.mark.slow
def test_added_and_generated_rows_keep_their_numbers(create_study):
    study = create_study(Factors(LARGE_FACTORS))
    label_questions(study, 2)
    study.add(pl.DataFrame({"base": ["KOAc"], "temp": [93], "ratio": [0.12345], "yield": [9]}))
    label_questions(study, 2)
    study.set(budget=9)
    label_questions(study, 1)
    with Study.open(study.path) as resumed:
        assert resumed.export().equals(study.export())
        assert resumed.best().row == 3
        assert resumed.settings.row_count == 6


@pytest.mark.parametrize("factors", [SMALL_FACTORS, LARGE_FACTORS])
def test_tell_records_label_on_actual_inputs(create_study, factors):
    study = create_study(Factors(factors))
    (question,) = study.ask()
    entry = study.tell(question.row, {"yield": 5}, inputs={"temp": 108})
    assert study.best().inputs == question.inputs | {"temp": 108}
    assert study.status().open == []
    assert entry.strategy == "guided"
    assert study.result(question.row).state == "unlabelled"
    study.undo()
    assert study.spent == 0
    assert study.ask()[0].row == question.row
    study.tell(question.row, {"yield": 5}, inputs={"temp": str(question.inputs["temp"])})
    assert study.tell(question.row, inputs={"temp": "108.0"}, fix=True).row == entry.row
    assert study.spent == 1
    assert study.best().outcomes == {"yield": 5}
    for inputs, message in (({"base": "KOAx"}, "give KOAc or KOPiv"), ({"temp": "hot"}, "give a number")):
        with pytest.raises(LabelerError, match=message):
            study.tell(question.row, {"yield": 1}, inputs=inputs)
    with pytest.raises(LabelerError, match="has no base"):
        study.tell(None, {"yield": 1}, inputs={"temp": 90})


@pytest.mark.slow
def test_worksheet_records_actual_inputs(create_study):
    study = create_study(Factors(LARGE_FACTORS))
    study.write_sheet("plate.csv", 6, same="temp")
    sheet = pl.read_csv("plate.csv").with_columns(pl.Series("yield", range(6)))
    assert sheet["labeler_well"].to_list() == ["A1", "A2", "A3", "B1", "B2", "B3"]
    with pytest.raises(LabelerError, match="ratio in another order"):
        study.read_sheet(sheet.with_columns(pl.col("ratio").reverse()))
    edited_sheet = sheet.with_columns(pl.col("temp") + 3)
    assert "6 saved (row 1 was run as row 7" in str(study.read_sheet(edited_sheet))
    assert study.read_sheet(edited_sheet).unchanged_count == 6
    assert {result.inputs["temp"] % 5 for result in study.ranking()} == {3}
    assert study.spent == 6
    assert study.status().open == []


@pytest.mark.slow
def test_commands_support_factor_studies(run_labeler):
    factors = ["--factor", "t=90..120", "--factor", "b=x,y", "--mix", "p,q=1:0.5", "--forbid", "b=x and p=1"]
    study_options = [*factors, "--goal", "y:max", "--study", "s.labels.db"]
    assert "4 factors, 1,505 combinations" in run_labeler("init", *study_options).stdout
    assert run_labeler("label", *study_options, stdin="3\n").exit_code == 0
    assert "other factors" in run_labeler("label", *study_options[2:], "--factor", "u=1,2").stderr
    assert "What you ran is row 3" in run_labeler("tell", "s.labels.db", 2, "y=4", "t=108.25").stderr
    assert "row 4" in run_labeler("tell", "s.labels.db", "new", "y=5", "t=90", "b=y", "p=0", "q=1").stdout
    assert (
        "z new → 1 or 2" in run_labeler("set", "s.labels.db", "--factor", "z=1,2", "--so-far", "z=1").stdout
    )
    assert "never, where b=y" in run_labeler("skip", "s.labels.db", "--never", "--where", "b=y").stdout
    batch = run_labeler("ask", "s.labels.db", "-n", 3, "--same", "t", "--where", "z=2", "--json").json
    assert (
        len(
            {
                (question["inputs"]["t"], question["inputs"]["z"], question["inputs"]["b"])
                for question in batch
            }
        )
        == 1
    )
    assert re.search(
        "3,010 combinations.*Never asked: b=y", run_labeler("status", "s.labels.db").stdout, re.S
    )
    for command in (["tree"], ["history"], ["find", "t>100"], ["report", "--out", "r.html"]):
        assert run_labeler(command[0], "s.labels.db", *command[1:]).exit_code == 0
    assert "--study" in run_labeler("init", *factors).stderr


def test_init_distinguishes_factor_levels_file_from_table(run_labeler, working_directory):
    (working_directory / "levels.csv").write_text("base,temp,yield\nKOAc,90,\nKOPiv,105,\n,120,\n")
    assert "--factors levels.csv" in run_labeler("init", "levels.csv", "--goal", "yield:max").stderr
    assert "6 combinations" in run_labeler("init", "--factors", "levels.csv", "--goal", "yield:max").stdout
    with Study.open("levels.labels.db") as study:
        assert study.export().select("base", "temp").rows() == [
            *itertools.product(SMALL_FACTORS["base"], [90, 105, 120])
        ]


@pytest.mark.slow
def test_stopping_rule_samples_incumbent_neighbors(create_study):
    study = create_study(
        Factors({f"x{index}": "0..1" for index in range(10)}), None, goals=["loss:min"], budget=30
    )
    study.optimize(lambda row: sum(abs(value - 0.62) / 2**index for index, value in enumerate(row.values())))
    problem = study._get_results().problem
    neighbors = with_incumbent_neighbors(study._session, problem).space.values[len(problem.space) :]
    distances = abs(neighbors - problem.space.values[problem.ranking[0]]).sum(axis=1)
    assert 0 < distances.min() < sorted(distances)[100] < 0.5
    assert not study.progress().can_stop
