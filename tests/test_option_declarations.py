"""The flag classes and keyword types list exactly the options that `labeler.options` declares."""

import inspect
from annotationlib import Format
from dataclasses import fields

import polars as pl
import pytest

from labeler import Study
from labeler.cli.options import ChangeFlags, RoleFlags, StudyFlags
from labeler.options import PLAN_OPTIONS, ROLE_OPTIONS, FileKeywords, Plan, StudyKeywords
from labeler.tables.columns import FileOptions, Roles

CHANGEABLE_NAMES = {name for name, option in PLAN_OPTIONS.items() if option.is_changeable}
NEW_VALUES = {
    "budget": 7,
    "strategy": "sway",
    "search": "tea",
    "overlap": 0.5,
    "instructions": "Read it all.",
}


def get_field_names(dataclass_type):
    return {field.name for field in fields(dataclass_type)}


def test_file_keywords_match_file_options():
    assert FileKeywords.__optional_keys__ == get_field_names(FileOptions)


def test_study_keywords_cover_every_option():
    assert StudyKeywords.__optional_keys__ == {
        *PLAN_OPTIONS,
        *ROLE_OPTIONS,
        *get_field_names(FileOptions),
        "by",
    }


def test_role_options_match_roles():
    assert get_field_names(Roles) == {*ROLE_OPTIONS, "goals"}


def test_every_role_option_has_a_flag():
    assert get_field_names(RoleFlags) == {option.flag for option in ROLE_OPTIONS.values()} | {"goal"}


def test_every_plan_option_has_a_flag():
    assert get_field_names(StudyFlags) == {*PLAN_OPTIONS, "study"}


def test_set_command_takes_exactly_the_changeable_options():
    assert get_field_names(ChangeFlags) & PLAN_OPTIONS.keys() == CHANGEABLE_NAMES


def test_set_method_takes_exactly_the_changeable_options():
    parameters = inspect.signature(Study.set, annotation_format=Format.STRING).parameters
    assert parameters.keys() & PLAN_OPTIONS.keys() == CHANGEABLE_NAMES


@pytest.mark.parametrize("name", sorted(CHANGEABLE_NAMES))
def test_set_method_applies_changeable_option(name):
    options = {name: NEW_VALUES[name]}
    with Study.create(None, pl.DataFrame({"size": [1.5, 2.5, 2.5, 4.0]}), ["relevant:find"]) as study:
        study.set(**options)
        assert study.settings.plan == Plan(**options)
