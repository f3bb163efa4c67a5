"""Parsing of study locations and redaction of their passwords. No test opens a connection."""

from pathlib import Path

import pytest
from psycopg.conninfo import conninfo_to_dict

from labeler import LabelerError
from labeler.storage.location import parse_location

pytestmark = pytest.mark.file_only


@pytest.mark.parametrize(
    "text",
    [
        "postgresql://db.invalid/labels?study=cakes",
        "postgresql://ana%40lab@db.invalid:5433/my%20labels?study=größe%20%26%201&sslmode=require",
        "postgresql://[::1]:5433/labels?study=cakes",
        "postgresql://%2Frun%2Fdb/labels?study=cakes",
        "postgresql:///?study=cakes&service=lab",
        "postgresql://one.invalid:5432,two.invalid:5433/labels?study=cakes",
        "postgresql://one.invalid,[::1]:5433,two.invalid/labels?study=cakes",
        "postgresql://one.invalid,two.invalid/labels?study=cakes&port=5433",
    ],
)
def test_url_round_trips_through_parse_location(text):
    assert str(parse_location(text)) == text


@pytest.mark.parametrize(
    ("text", "password"),
    [
        ("postgresql://ana:s3cr3t@db.invalid/a?study=b", "s3cr3t"),
        ("postgresql://ana:s3?cr3t@db.invalid/a?study=b", "s3?cr3t"),
        ("postgresql://ana@db.invalid/a?study=b&password=s3cr3t==", "s3cr3t=="),
        ("POSTGRES://ana:s3@c#r: 3t@db.invalid/a?study=b", "s3@c#r: 3t"),
        ("postgresql+psycopg://ana:s3%2F%zz@db.invalid/a?study=b", "s3/%zz"),
        ("postgresql://db.invalid/a?password=s3+cr%26&study=b&user=ana", "s3+cr&"),
    ],
)
def test_password_is_parsed_and_redacted(text, password):
    location = parse_location(text)
    assert str(location) == "postgresql://ana@db.invalid/a?study=b"
    assert location.secrets == {"password": password}
    for message in (repr(location), LabelerError(f"No {text}."), LabelerError(f"No {Path(text)}.")):
        assert "s3" not in str(message)
        assert "3t" not in str(message)


@pytest.mark.parametrize(
    ("location", "message"),
    [
        ("postgresql://ana:s3/cr3t@db.invalid/a?study=b", "cannot be read"),
        ("postgresql://ana:33/s3cr3t@db.invalid/a?study=b", "cannot be read"),
        ("postgresql://ana:s3@c/r3t@db.invalid/a?study=b", "cannot be read"),
        ("ana:s3cr3t@db.invalid", "cannot be read"),
        ("host=db.invalid dbname=a", "cannot be read"),
        ("postgresql://[::1/a?study=b&password=s3", "cannot be read"),
        ("postgresql://ana:s3cr3t/a?study=b", "cannot be read"),
        ("postgresql://db.invalid/a?study=b&password=a&s3", "cannot be read"),
        ("postgresql://db.invalid/a?study=b%00", "cannot be read"),
        (Path("postgresql://ana:s3cr3t@db.invalid/a?study=b"), "as text"),
        ("postgresql://ana:s3cr3t@db.invalid/a", "names no study"),
        ("postgresql://db.invalid/a?study=" + "é" * 28, "55 bytes"),
    ],
)
def test_invalid_url_is_rejected_without_its_password(location, message):
    with pytest.raises(LabelerError, match=message) as error_info:
        parse_location(location)
    assert "s3" not in str(error_info.value)


@pytest.mark.parametrize(
    "name",
    [
        "postgresql.db",
        "postgresql/a.db",
        "./postgresql://a",
        "ana@lab.db",
        "12:30@lab.db",
        "host=a/study.db",
        "passwords.labels.db",
        r"C:\Users\ana@lab\a.db",
    ],
)
def test_name_that_only_resembles_a_url_is_a_path(name):
    assert parse_location(name) == Path(name)


def test_path_in_an_existing_directory_is_a_file(working_directory):
    Path("smb:user=ana@lab").mkdir()
    assert parse_location("smb:user=ana@lab/a.db") == Path("smb:user=ana@lab/a.db")


@pytest.mark.parametrize(
    "uri",
    [
        "postgresql://one.invalid:5432,two.invalid:5432/db?target_session_attrs=read-write",
        "postgres://one.invalid,two.invalid/db?load_balance_hosts=random",
        "postgresql://db.invalid/db?ssl=true",
        "postgresql://ana:a?b@db.invalid/db?sslmode=require",
        "postgresql://db.invalid/my@db?options=-c%20work_mem%3D8MB",
        "postgresql://?host=/run/db&port=5433",
        "postgresql://:5433?dbname=db",
    ],
)
def test_url_parameters_match_libpq(uri):
    location = parse_location(f"{uri}&study=cakes")
    assert location.parameters | location.secrets == conninfo_to_dict(uri)
    assert parse_location(str(location)) == location


def test_misspelled_password_parameter_is_redacted():
    assert "s3cr3t" not in str(parse_location("postgresql://db.invalid/a?study=b&pasword=s3cr3t"))


@pytest.mark.slow
@pytest.mark.parametrize(
    "text",
    [
        "host=db.invalid password=s3cr3t",
        "password = 'my s3cr3t' host=db.invalid",
        "Server=db.invalid;Pwd=s3cr3t",
        "postgres//ana:s3cr3t@db.invalid/a",
        "postgresql:ana:s3cr3t@db.invalid/a",
        "postgress://ana:s3cr3t@db.invalid/a?study=b",
        "psql://ana:s3cr3t@db.invalid",
        "mysql://ana:a/s3cr3t@db.invalid/a",
        "jdbc:postgresql://db.invalid/a?user=ana&password=s3cr3t",
        "ana:s3cr3t@db.invalid/a",
        "ana:s3cr3t@db.invalid",
        "password=s3cr3t",
        "DATABASE_URL=postgresql://ana:s3cr3t@db.invalid/a?study=b",
        '"postgresql://ana:s3cr3t@db.invalid/a?study=b"',
    ],
)
def test_commands_redact_the_password_of_a_malformed_url(run_labeler, text):
    commands = [
        ("status", text),
        ("init", text, "--goal", "yield:max"),
        ("init", "reactions.csv", "--goal", "yield:max", "--study", text),
        ("peek", text),
        ("simulate", text),
        (text,),
    ]
    for command in commands:
        result = run_labeler(*command)
        assert result.exit_code != 0, command
        assert "s3cr3t" not in result.stdout + result.stderr, command
    assert [path.name for path in Path().iterdir()] == ["reactions.csv"]
