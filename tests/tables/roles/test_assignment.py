"""Assignment of the roles input, goal, identifier and ignored to columns."""

from pathlib import Path

import numpy as np
import pytest

from labeler.errors import LabelerError
from labeler.goal_text import parse_goals
from labeler.search_space.candidates import load_candidates
from labeler.tables.columns import Roles

SHARED_DIRECTORY = Path(__file__).resolve().parents[4] / "shared"
requires_shared_tables = pytest.mark.skipif(
    not SHARED_DIRECTORY.is_dir(), reason="the public tables are not beside the checkout"
)
CSV_WITH_ROLE_SUFFIXES = "Na,HpX,class!,Lbs-,Mpg+\n1,5,a,10,20\n2,6,b,11,21\n"


def format_roles(candidates):
    """Return the column roles joined by spaces, with `*` after a column that was detected as an outcome."""
    roles = []
    for column in candidates.columns:
        is_outcome = "outcome" in column.role_reason or "goals" in column.role_reason
        roles.append(f"{column.role}*" if is_outcome else column.role)
    return " ".join(roles)


def test_name_suffixes_set_roles_if_no_goal_is_specified(parse_candidates):
    candidates = parse_candidates(CSV_WITH_ROLE_SUFFIXES)
    assert format_roles(candidates) == "input ignored ignored* goal goal"
    assert [(goal.name, goal.keyword) for goal in candidates.goals] == [("Lbs-", "min"), ("Mpg+", "max")]


def test_explicit_roles_override_suffixes_and_other_outcomes_are_ignored(parse_candidates):
    assert (
        format_roles(parse_candidates(CSV_WITH_ROLE_SUFFIXES, "mpg:max"))
        == "input ignored ignored* ignored* goal"
    )
    assert (
        format_roles(parse_candidates(CSV_WITH_ROLE_SUFFIXES, inputs=("Lbs-", "HpX")))
        == "input input ignored* input goal"
    )


def test_suffixes_have_no_effect_without_a_suffixed_goal(parse_candidates):
    candidates = parse_candidates("Na+,AVX,speed\n1,0,\n2,1,\n", "speed:max")
    assert format_roles(candidates) == "input input goal"
    assert "Na+" in candidates.notes[0]
    assert format_roles(parse_candidates("Na,AVX\n1,0\n2,1\n")) == "input input"


def test_goal_matches_a_column_case_insensitively_or_adds_one(parse_candidates):
    candidates = parse_candidates("x,Yield,y1\n1,,5\n2,3,6\n", "yield:max", "y2:min")
    assert [goal.name for goal in candidates.goals] == ["Yield", "y2"]
    assert parse_candidates("x,Total run time\n1,2\n", "total_run_time:min").goals[0].name == "Total run time"
    assert candidates.cells["y2"].to_list() == [None, None]


def test_column_filled_only_in_labelled_rows_is_an_outcome(parse_candidates):
    text = "x,sparse,speed,latency,price,spare\n1,,9,5,1,\n2,4,,,2,\n3,5,8,6,3,\n"
    candidates = parse_candidates(text, "latency:min", "price:min")
    assert format_roles(candidates) == "input input ignored* goal goal ignored"
    assert candidates.columns[2].role_reason == "filled only where the goals are"


@pytest.mark.parametrize(
    ("name", "cells", "role"),
    [
        ("name", "a b c", "identifier"),
        ("name", "a b a", "input"),
        ("lot", "007 07 7", "identifier"),
        ("new_index", "0 1 2", "identifier"),
        ("sampleID", "5 9 7", "identifier"),
        ("Run #", "1 2 3", "identifier"),
        ("", "0 1 2", "identifier"),
        ("id", "1 1 2", "input"),
        ("threads", "1 2 3", "input"),
        ("acid", "1 2 3", "input"),
        ("batch size", "16 32 64", "input"),
        ("refractive index", "1.33 1.5 2.4", "input"),
    ],
)
def test_identifier_is_detected_from_name_and_values(parse_candidates, name, cells, role):
    text = f"{name},x\n" + "".join(f"{cell},{index}\n" for index, cell in enumerate(cells.split()))
    assert parse_candidates(text).columns[0].role == role


def test_identifier_becomes_an_input_if_no_other_column_varies(parse_candidates):
    assert format_roles(parse_candidates("id,flour,salt\n1,rye,5\n2,oat,5\n")) == "identifier input input"
    assert format_roles(parse_candidates("id,salt\n1,5\n2,5\n")) == "input input"


def test_leading_zeros_and_none_category_are_preserved(parse_candidates):
    candidates = parse_candidates("lot,Dose,additive\n007,0,None\n07,2,talc\n7,4,talc\n")
    assert candidates.cells["lot"].to_list() == ["007", "07", "7"]
    assert candidates.get_categories(1) == ("None", "talc")


def test_symbolic_column_uses_raw_cells(parse_candidates):
    candidates = parse_candidates("x,y\n5%,1\nn/a,2\n5%,3\n", symbolic=("X",))
    assert candidates.get_categories(0) == ("5%", "n/a")


def test_labeler_export_columns_are_ignored(parse_candidates):
    candidates = parse_candidates("x,y,labeler_row,labeler_predicted_y+\n1,5,1,\n2,,2,4\n", "y:max")
    assert format_roles(candidates) == "input goal ignored ignored"


@pytest.mark.parametrize(
    ("text", "goals", "options", "message"),
    [
        ("x,yield\n1,2\n", ["yeild:max"], {}, "no column 'yeild' but has 'yield'"),
        ("x,Yield (%)\n1,2\n", ["yield:max"], {}, r"but has 'Yield \(%\)'"),
        ("x,y\n1,2\n", [], {"ignore": ("z",)}, "no column 'z'; choose from x or y"),
        ("x,y\n1,2\n", ["y:max"], {"ignore": ("y",)}, "both a goal and ignored"),
        ("x,y\n1,2\n2,\n", ["y:max"], {"inputs": ("y",)}, "only if every row has it"),
        ("x,y\n1,2\n", [], {"inputs": ("y",), "ignore": ("Y",)}, "both input and ignored"),
        ("x,y\n1,2\n", ["y:max", "Y:min"], {}, "Two of the goals"),
        ("x,y,y\n1,2,3\n", ["y:max"], {}, "Two columns are named y.*--ignore y_2"),
        ("x,y\n1,2\n2,<1\n", ["y:max"], {}, "Row 2 has y = '<1'; write one plain number"),
        ("x,y\n1,good\n", ["y:max"], {}, "y:bad<ok<good"),
        ("x,y\n1,fine\n", ["y:bad<good"], {}, "write one of bad, good"),
        ("x,y\n1,2026-01-02\n", ["y:min"], {}, "needs numbers"),
        ("x,y\n1,1\n2,1\nabout 3,1\n2,2\n", [], {}, "row 3 has 'about 3'.*--symbolic x"),
        ("x;y\n1,5;1\n2,5;1\n3,5 or so;1\n1,5;2\n", [], {}, "row 3 has '3,5 or so'"),
        ("x,y\n1,1\n2,1\n3 mg,1\n2,2\n", [], {}, "row 3 has '3 mg'"),
        ("x,y\n" + "".join(f"{x % 30},1\n" for x in range(40)) + "lost,1\n", [], {}, "row 41 has 'lost'"),
        ("x,y\n2026-01-02,1\n2026-01-03,2\n2026-02-30,3\n", [], {}, "holds dates, but row 3"),
    ],
)
def test_invalid_roles_or_cells_are_rejected(parse_candidates, text, goals, options, message):
    with pytest.raises(LabelerError, match=message):
        parse_candidates(text, *goals, **options)


@pytest.mark.parametrize(
    ("cells", "note"),
    [
        ("None 5 10 5", "Took x as names, not amounts, as it holds 'None'"),
        ("512MB 1GB 1GB 2GB", "Took x as names, not amounts"),
        ("rye Rye oat oat", "both 'rye' and 'Rye'"),
        ("0.5 0.50 0.9 0.9", "Took 0.5 and 0.50 in x as one number"),
        ("3.1 3.10 3.9 3.9", "Took x as version numbers"),
    ],
)
def test_questionable_column_type_adds_a_note(parse_candidates, cells, note):
    notes = parse_candidates("x\n" + "\n".join(cells.split())).notes
    assert note in notes[-1]


@requires_shared_tables
@pytest.mark.parametrize(
    ("name", "goals", "row_count", "candidate_count", "input_count", "goal_count", "expected_unused_names"),
    [
        ("auto93", [], 398, 306, 4, 3, ["HpX"]),
        ("nasa93dem", [], 93, 55, 22, 3, ["idX", "centerX", "YearX", "MonthsX"]),
        ("arylation", ["yield:max", "cost:min"], 1728, 1728, 5, 2, ["new_index"]),
        ("suzuki", ["yield:max"], 3696, 3696, 5, 1, ["entry"]),
        ("perovskite", ["Instability index:min"], 139, 94, 3, 1, []),
    ],
)
def test_public_files_have_expected_sizes_and_roles(
    name, goals, row_count, candidate_count, input_count, goal_count, expected_unused_names
):
    candidates = load_candidates(SHARED_DIRECTORY / "files" / f"{name}.csv", Roles(parse_goals(goals)))
    assert candidates.cells.height == row_count
    assert len(candidates) == candidate_count
    assert len(candidates.tabular_columns) == input_count
    assert len(candidates.goals) == goal_count
    unused_names = [column.name for column in candidates.columns if column.role not in ("input", "goal")]
    assert unused_names == expected_unused_names
    assert all(column_name.isascii() for column_name in candidates.cells.columns)
    assert not np.isnan(candidates.known_outcomes).any()


@requires_shared_tables
def test_benchmark_tables_have_only_goals_and_inputs():
    for path in sorted((SHARED_DIRECTORY / "tables").glob("*.csv")):
        candidates = load_candidates(path)
        assert format_roles(candidates).split() == [
            "goal" if name[-1] in "+-" else "input" for name in candidates.cells.columns
        ]
        assert len(candidates) == path.read_bytes().count(b"\n") - 1
        assert candidates.notes == ()


@pytest.mark.parametrize(
    ("name", "cells", "role"),
    [
        ("batch", "16 32 64 128", "input"),
        ("sample", "10 20 50 100", "input"),
        ("melt index", "2 8 20 35", "input"),
        ("atomic number", "26 27 28 29", "input"),
        ("Reynolds No", "100 200 500 900", "input"),
        ("NO", "5 20 50 100", "input"),
        ("RunOrder", "3 1 2 4", "identifier"),
        ("rxn_num", "1 2 3 7", "identifier"),
        ("number", "0 1 2 3", "identifier"),
        ("Reaction_No", "1 2 3 7", "identifier"),
        ("batch_no", "1 2 3 7", "identifier"),
        ("end_time", "2026-01-02T08:00 2026-01-02T08:00 2026-01-02T09:00 2026-01-02T10:00", "identifier"),
        ("timestamp", "1767000000.5 1767000001.5 1767000002.5 1767000009.5", "identifier"),
        ("start_date", "2026-01-02 2026-01-02 2026-03-02 2026-03-02", "input"),
        ("start_freq", "1.1e9 1.2e9 2.4e9 2.5e9", "input"),
        ("start_temp", "20 30 40 50", "input"),
        ("version", "1.0.0 " * 11 + "1.1.0a", "input"),
        ("column_0", "1 1 2 2", "input"),
    ],
)
def test_row_counters_and_timestamps_are_distinguished_from_inputs(parse_candidates, name, cells, role):
    text = f"{name},lr\n" + "".join(f"{cell},{index // 2}\n" for index, cell in enumerate(cells.split()))
    assert parse_candidates(text).columns[0].role == role


def test_only_complete_optuna_trials_are_labels(parse_candidates):
    text = "value,params_lr,state\n0.9,0.1,COMPLETE\n0.1,0.2,PRUNED\n0.7,0.4,COMPLETE\n"
    candidates = parse_candidates(text, "value:min")
    assert format_roles(candidates) == "goal input ignored*"
    assert candidates.cells["value"].to_list() == ["0.9", None, "0.7"]
    assert candidates.raw_cells["value"][1] == "0.1"
    exported = "value,params_lr,state,labeler_state\n0.3,0.1,PRUNED,labelled\n0.1,0.2,PRUNED,unlabelled\n"
    assert parse_candidates(exported, "value:min").cells["value"].to_list() == ["0.3", None]


@pytest.mark.parametrize(
    "text",
    [
        "value,lr,state\n0.9,0.1,COMPLETE\n0.1,0.2,PRUNED\n",
        "Value,Param lr,State\n0.9,0.1,Complete\n0.1,0.2,Running\n",
    ],
)
def test_optuna_export_with_renamed_columns_is_detected(parse_candidates, text):
    candidates = parse_candidates(text, "value:min")
    assert format_roles(candidates) == "goal input ignored*"
    assert candidates.cells.to_series().to_list() == ["0.9", None]


def test_level_named_avg_is_not_skipped_as_a_summary_row(parse_candidates):
    assert len(parse_candidates("pool,k\nmax,2\nmin,4\nfirst,3\navg,3\n")) == 4


def test_excessive_penalty_value_is_rejected(parse_candidates):
    with pytest.raises(LabelerError, match=r"Row 2 .* penalty below 1e"):
        parse_candidates("x,y\n1,2\n2,1.797e308\n", "y:min").known_outcomes  # noqa: B018


@pytest.mark.parametrize("placeholder", ["PENDING", "tbd", "Not yet", "not done", "Scheduled"])
def test_pending_placeholder_is_a_missing_outcome(parse_candidates, placeholder):
    text = f"t,y\n20,{placeholder}\n30,{placeholder}\n"
    assert parse_candidates(text + "40,21\n", "y:max").cells["y"].to_list() == [None, None, "21"]
    assert parse_candidates(text, "y:max").cells["y"].to_list() == [None, None]


@pytest.mark.parametrize(
    ("text", "goals", "expected_roles", "candidate_count"),
    [
        ("x,n\n1,2\n1,8\n2,2\n", "time:min n:at-most=4", "input input goal", 3),
        ("x,n\n1,2\n1,8\n2,2\n", "time:min n:min", "input input goal", 3),
        ("x,n,time\n1,2,9\n1,8,3\n2,2,7\n", "time:min n:at-most=4", "input input goal", 3),
        ("x,price\n1,2\n2,8\n3,2\n", "time:min price:at-most=4", "input goal goal", 3),
        ("x,y,t\n1,9,0.1\n1,9,0.2\n2,5,0.1\n", "y:max t:at-most=0.15", "input goal goal", 2),
        ("x,y,t\n1,9,10\n1,8,20\n2,,10\n", "y:max t:min", "input goal goal", 2),
    ],
)
def test_filled_goal_that_distinguishes_rows_is_also_an_input(
    parse_candidates, text, goals, expected_roles, candidate_count
):
    candidates = parse_candidates(text, *goals.split())
    assert format_roles(candidates) == expected_roles
    assert len(candidates) == candidate_count
    assert len(candidates.goals) == 2


def test_goal_can_be_an_explicit_input(parse_candidates):
    candidates = parse_candidates("x,n\n1,2\n2,8\n", "time:min", "n:min", inputs=("n",))
    assert format_roles(candidates) == "input input goal"
    assert candidates.known_outcomes[:, 1].tolist() == [2, 8]


@requires_shared_tables
def test_public_papers_file_has_expected_shape():
    assert load_candidates(SHARED_DIRECTORY / "files" / "papers.csv").cells.shape == (12, 4)
