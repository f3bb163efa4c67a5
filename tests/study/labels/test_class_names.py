"""Class name matching, and the effect of renaming a class on its labels."""

import sys
from pathlib import Path

import polars as pl
import pytest

from labeler import LabelerError, Study


@pytest.fixture
def make_study(create_study):
    def create(goal="g:class", classes=(), **options):
        cells = [*classes, *[None] * 8]
        table = pl.DataFrame({"x": range(1, len(cells) + 1), "g": cells}, schema={"x": int, "g": str})
        return create_study(table, goals=[goal], **options)

    return create


def tell_classes(study, names, first_row=1):
    for row, name in enumerate(names, first_row):
        study.tell(row, {"g": name})


def get_classes(study):
    return study.export()["g"].drop_nulls().to_list()


CASE_SENSITIVE_NAMES = [
    ["AA", "Aa", "aa"],
    ["aabb", "AABB", "AaBb"],
    ["CoO", "COO"],
    ["Oak", "oak", "A"],
    ["A/A", "A/a"],
]


@pytest.mark.slow
@pytest.mark.file_only
@pytest.mark.parametrize("names", CASE_SENSITIVE_NAMES[:3] + CASE_SENSITIVE_NAMES[4:])
def test_code_answers_are_case_sensitive(make_study, names):
    study = make_study()
    tell_classes(study, names)
    assert get_classes(study) == names


@pytest.mark.slow
@pytest.mark.file_only
@pytest.mark.parametrize("names", CASE_SENSITIVE_NAMES)
def test_code_classes_in_table_are_case_sensitive(make_study, names):
    assert make_study(classes=names).get_class_counts() == dict.fromkeys(names, 1)


@pytest.mark.slow
@pytest.mark.file_only
@pytest.mark.parametrize("names", [["Oak", "oak", "OAK"], ["no", "No", "NO"], ["OK", "ok", "Ok"]])
def test_word_classes_are_case_insensitive(make_study, names):
    study = make_study(classes=names)
    tell_classes(study, names, first_row=4)
    assert study.get_class_counts() == {names[0]: 6}


@pytest.mark.slow
def test_declared_classes_may_differ_only_in_case(make_study):
    study = make_study("g:class=Polish,polish")
    tell_classes(study, ["polish", "Polish"])
    with pytest.raises(LabelerError, match="cannot be 'POLISH'"):
        study.tell(3, {"g": "POLISH"})
    assert get_classes(study) == ["polish", "Polish"]


@pytest.mark.slow
def test_later_code_answer_does_not_split_table_classes(make_study):
    study = make_study(classes=["Oak", "oak"])
    study.tell(3, {"g": "Aa"})
    with Study.open(study.path) as reopened:
        assert reopened.get_class_counts() == {"Oak": 2, "Aa": 1}


@pytest.mark.slow
@pytest.mark.file_only
def test_find_matches_code_class_case_sensitively(make_study):
    study = make_study(classes=["AA", "Aa", "aa"])
    assert [result.row for result in study.find("g=Aa")] == [2]


@pytest.mark.slow
@pytest.mark.file_only
@pytest.mark.parametrize(
    ("classes", "answer", "expected"), [(["0.0", "1.0"], 1, "1.0"), (["0", "1"], "1.0", "1")]
)
def test_numeric_class_matches_with_or_without_zero_fraction(make_study, classes, answer, expected):
    assert make_study(classes=classes).tell(3, {"g": answer}).outcomes == {"g": expected}


@pytest.mark.slow
@pytest.mark.file_only
def test_thousands_separator_is_not_parsed_as_zero_fraction(make_study):
    assert make_study(classes=["1"]).tell(2, {"g": "1,000"}).outcomes == {"g": "1,000"}


@pytest.mark.slow
def test_undo_reverts_class_swap(make_study, run_labeler):
    study = make_study(classes=["oak"])
    tell_classes(study, ["oak", "ash"], first_row=2)
    assert run_labeler("set", study.path, "--rename", "oak=ash", "--rename", "ash=oak").exit_code == 0
    assert get_classes(study) == ["ash", "ash", "oak"]
    study.tell(4, {"g": "oak"}, by="ben")
    assert "class oak → ash" in run_labeler("undo", study.path).stdout
    assert get_classes(study) == ["oak", "oak", "ash", "ash"]


def test_undo_reverts_class_merge(make_study):
    study = make_study()
    tell_classes(study, ["oak", "ash"])
    study.set(rename={"ash": "oak"})
    study.tell(3, {"g": "elm"}, by="ben")
    study.undo()
    assert get_classes(study) == ["oak", "ash", "elm"]
    assert study.settings.goals[0].aliases == ()


@pytest.mark.slow
def test_undo_rejects_rename_with_dependent_change(make_study):
    study = make_study(classes=["oak", "ash"])
    study.set(rename={"oak": "elm"})
    study.set(rename={"elm": "fir"}, by="ben")
    with pytest.raises(LabelerError, match="the study has changed since"):
        study.undo()


@pytest.mark.slow
def test_rename_applies_to_prior_labels_in_all_views(make_study):
    study = make_study(classes=["oak", "ash"])
    study.set(rename={"oak": "elm"})
    assert get_classes(study) == ["elm", "ash"]
    assert [result.row for result in study.find("g=elm")] == [1]
    assert study.history()[0].outcomes == {"g": "elm"}
    assert study.get_label_outcomes(1) == {"g": "elm"}


@pytest.mark.slow
def test_readding_table_after_swap_adds_no_labels(make_study):
    study = make_study(classes=["oak", "ash"])
    study.set(rename={"oak": "ash", "ash": "oak"})
    assert study.add(pl.DataFrame({"x": [1, 2], "g": ["oak", "ash"]})).label_count == 0


@pytest.mark.slow
def test_merge_persists_across_goal_changes(make_study):
    study = make_study(classes=["oak", "ash"])
    tell_classes(study, ["elm", "ash"], first_row=3)
    study.set(rename={"ash": "oak"})
    study.set(goals=["z:max"])
    study.set(goals=["g:class"])
    assert study.get_class_counts() == {"oak": 3, "elm": 1}


@pytest.mark.file_only
def test_rename_applies_to_abbreviated_positive_class(make_study):
    study = make_study("g:find", classes=["y", "0"])
    study.set(rename={"yes": "include"})
    assert study.get_class_counts() == {"include": 1, "no": 1}


@pytest.mark.slow
@pytest.mark.file_only
@pytest.mark.parametrize("suffix", ["csv", "xlsx", "parquet"])
def test_export_round_trips_blank_like_and_similar_classes(make_study, create_study, suffix):
    study = make_study()
    tell_classes(study, ["NA", "n/a", "billing", "billing."])
    study.export(f"out.{suffix}")
    assert (
        create_study(f"out.{suffix}", "again.db", goals=["g:class"]).get_class_counts()
        == study.get_class_counts()
    )


@pytest.mark.file_only
def test_blank_marker_in_table_is_not_imported_as_label(make_study):
    study = make_study(classes=["oak", "NA"])
    study.tell(3, {"g": "NA"})
    study.add(pl.DataFrame({"x": [20]}))
    assert study.get_class_counts() == {"oak": 1, "NA": 1}


@pytest.mark.file_only
@pytest.mark.parametrize(
    ("classes", "message"),
    [
        (["billing#shipping", "shipping#billing"], "hold several labels"),
        (['["billing", "shipping"]', '["billing"]'], "hold several labels"),
        (["billing", "shipping", "billing; shipping"], "hold several labels"),
        (["billing", "billing."], "'billing.' is close to the class 'billing'"),
        (["card_lost", "card lost"], "is close to the class"),
        (["billing"] * 10 + ["biling"], "'biling' is close to the class 'billing'"),
    ],
)
def test_create_rejects_suspicious_table_classes(make_study, classes, message):
    with pytest.raises(LabelerError, match=message):
        make_study(classes=classes)


@pytest.mark.slow
@pytest.mark.file_only
@pytest.mark.parametrize(
    "classes",
    [["A+", "A-", "A"], ["C", "C#", "C++"], ["stage II"] * 10 + ["stage III"], ["-1", "1"], ["R&D", "sales"]],
)
def test_create_accepts_intentionally_similar_classes(make_study, classes):
    assert set(make_study(classes=classes).get_class_counts()) == set(classes)


@pytest.mark.slow
@pytest.mark.file_only
def test_class_export_includes_duplicate_rows_and_reimports_without_replicates(create_study):
    answers = ["too dear", "late", "too dear", "broken", "late", "too dear"]
    study = create_study(pl.DataFrame({"answer": answers}), goals=["g:class"])
    study.tell(1, {"g": "price"}, note="clear")
    study.tell(5, {"g": "delivery"})
    exported = study.export("out.csv")
    assert exported["labeler_row"].to_list() == [1, 2, 3, 4, 5, 6]
    assert exported["g"].to_list() == ["price", "delivery", "price", None, "delivery", "price"]
    restarted = create_study("out.csv", "again.db", goals=["g:class"])
    assert restarted.result(1).replicates == 1
    assert restarted.result(1).notes == ("clear",)
    assert study.add("out.csv").label_count == 0


@pytest.mark.slow
@pytest.mark.file_only
def test_commands_accept_class_containing_equals_sign(run_labeler):
    Path("u.csv").write_text("x\n1\n2\n3\n")
    run_labeler("init", "u.csv", "--goal", "income:class=<=50K,>50K")
    assert "income = <=50K" in run_labeler("tell", "u.labels.db", 1, "income=<=50K").stdout
    assert "income = <=50K" in run_labeler("tell", "u.labels.db", 2, "<=50K").stdout
    assert "class <=50K → low" in run_labeler("set", "u.labels.db", "--rename", "<=50K=low").stdout
    assert "class low → <=50K" in run_labeler("set", "u.labels.db", "--rename", "low=<=50K").stdout


@pytest.mark.file_only
@pytest.mark.parametrize(
    ("goal", "remedy"),
    [
        ("grade:low<mid<high:learn", "grade:class=low,mid,high"),
        ("grade:learn=low<mid<high", "grade:class=low,mid,high"),
        ("grade:class=low<mid<high", "grade:class=low,mid,high"),
        ("grade:max:learn", "two aims"),
        ("grade:class:find", "two aims"),
    ],
)
def test_goal_with_two_aims_is_rejected(make_study, goal, remedy):
    with pytest.raises(LabelerError, match=remedy):
        make_study(goal)


@pytest.mark.slow
@pytest.mark.file_only
@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("g=<=50K", "<=50K"),
        ("<=50K", "<=50K"),
        ("g=<=50K seconds=3", "<=50K"),
        ("g=receiving money", "receiving money"),
    ],
)
def test_run_parses_class_containing_equals_sign_or_space(make_study, run_labeler, line, expected):
    study = make_study(budget=1)
    run_labeler("run", study.path, "--", sys.executable, "-c", f"print({line!r})")
    assert study.get_class_counts() == {expected: 1}
