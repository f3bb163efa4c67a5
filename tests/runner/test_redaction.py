"""Redaction of credentials from a program's diagnostics before they are stored."""

import pytest

from labeler import CannotWork, LabelerError
from tests.support.processes import make_python_command

TOKEN = "s3cr3t" + "0123456789" * 8 + "s3cr3t"


def store_diagnostic(study, diagnostic):
    return study.tell(1, failed=True, diagnostic=diagnostic).diagnostic


@pytest.mark.slow
@pytest.mark.parametrize(
    "template",
    [
        "cannot connect to postgresql://ana:{}@db.invalid:5432/labels",
        "redis://:{}@cache.invalid/0 refused",
        "mongodb+srv://ana@lab:{}@db.invalid/a",
        "fatal: unable to access 'https://{}@git.invalid/a.git'",
        "403 for url: https://api.invalid/v1?key={}&page=2",
        "403 for url: https://api.invalid/v1?page=2&access_token={}",
        "ana:{}@tcp(db.invalid:3306)/labels",
        "host=db.invalid password={} dbname=labels",
        "Authorization: Bearer {}",
        "bad headers {{'Authorization': 'Basic {}'}}",
        'bad request {{"api_key": {}, "n": 2}}',
        "Command '['upload', '--token', '{}']' returned non-zero exit status 1.",
    ],
)
def test_only_the_credential_is_masked(create_study, template):
    secret = '"my s3cr3t"' if "api_key" in template else "s3cr3t-Value"
    assert store_diagnostic(create_study(), template.format(secret)) == template.format("***")


@pytest.mark.parametrize("password", ["p@ss", "p/ss", "p?ss", "p:ss", "p%40ss", "1234"])
def test_password_with_reserved_characters_is_fully_masked(create_study, password):
    diagnostic = store_diagnostic(create_study(), f"amqp://ana:{password}@mq.invalid/a is down")
    assert diagnostic == "amqp://ana:***@mq.invalid/a is down"


@pytest.mark.slow
@pytest.mark.parametrize(
    "name", ["HF_TOKEN", "OPENAI_API_KEY", "AWS_SECRET_ACCESS_KEY", "PGPASSWORD", "DB_PASS", "MYSQL_PWD"]
)
def test_secret_environment_variable_value_is_masked(create_study, monkeypatch, name):
    monkeypatch.setenv(name, "a b/c+d")
    assert store_diagnostic(create_study(), "denied: a b/c+d, a%20b%2Fc%2Bd") == "denied: ***, ***"


def test_password_in_environment_url_is_masked(create_study, monkeypatch):
    monkeypatch.setenv("DATABASE_URL", "postgresql://ana:s3cr3t@db.invalid/a")
    assert store_diagnostic(create_study(), "s3cr3t was rejected") == "*** was rejected"


@pytest.mark.parametrize(
    "diagnostic",
    [
        "KeyError: 'token'",
        "max_tokens=4096 is false in /srv/lab",
        "http://api.invalid:8080/users/ana@lab.invalid gave 500",
        "SyntaxError: Unexpected token: '}' at 12:30:01",
        "password authentication failed for user ana",
        "FileNotFoundError: /srv/lab/token.txt",
    ],
)
def test_text_without_credential_is_unchanged(create_study, monkeypatch, diagnostic):
    monkeypatch.setenv("MAX_TOKENS", "4096")
    monkeypatch.setenv("TOKENIZERS_PARALLELISM", "false")
    monkeypatch.setenv("PWD", "/srv/lab")
    monkeypatch.setenv("HF_TOKEN_PATH", "/srv/lab/token.txt")
    assert store_diagnostic(create_study(), diagnostic) == diagnostic


@pytest.mark.slow
@pytest.mark.parametrize(
    "program",
    [
        "sys.exit('x' * 130 + token + 'y' * 400)",
        "print(token)",
        "print('{' + token)",
        "print(json.dumps({'yield': token}))",
        "print(json.dumps({'infeasible': True, 'note': token}))",
    ],
)
def test_secret_in_command_output_is_not_stored_or_printed(create_study, run_labeler, monkeypatch, program):
    monkeypatch.setenv("LAB_TOKEN", TOKEN)
    study = create_study(budget=1)
    result = run_labeler(
        "run", study.path, "--", *make_python_command(f"token = os.environ['LAB_TOKEN']; {program}")
    )
    assert "***" in result.stderr
    assert "s3cr3t" not in result.stdout + result.stderr
    assert b"s3cr3t" not in study.path.read_bytes()


def test_multiline_key_in_exception_is_not_stored(create_study, monkeypatch):
    key = "first-s3cr3t-line\nsecond-s3cr3t-line"

    def measure(inputs):
        raise ValueError(f"bad key {key}")

    monkeypatch.setenv("PRIVATE_KEY", key)
    study = create_study()
    with pytest.raises(LabelerError, match=r"bad key \*\*\*"):
        study.optimize(measure)
    assert b"s3cr3t" not in study.path.read_bytes()


def test_cannot_work_reason_is_redacted(create_study):
    def measure(inputs):
        raise CannotWork("no table in mysql://ana:s3cr3t@db.invalid/a")

    study = create_study(budget=1)
    study.optimize(measure)
    assert study.history()[-1].note == "no table in mysql://ana:***@db.invalid/a"
