"""Write the normalized transcript of one scenario of record_behavior.py."""

import hashlib
import io
import json
import re
import shlex
import sqlite3
from contextlib import closing, redirect_stderr, redirect_stdout
from pathlib import Path
from unittest.mock import patch

import openpyxl
import polars as pl

from labeler.cli import main

STUDY_PATH = "study.labels.db"
FAILURE_MARKER = "SCENARIO FAILURE"
# A command line's prefix selects its accepted exit codes: "!" must fail, and "?" may be refused.
EXIT_CODES = {"": {0}, "!": {1, 2}, "?": {0, 1}}
INTERRUPTED_EXIT_CODE = 130
SUBSTITUTIONS = [
    (r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d(:\d\d(\.\d+)?)?(\+00:00)?", lambda match: re.sub(r"\d", "0", match[0])),
    (r"Written on \d{4}-\d\d-\d\d", "Written on <DATE>"),
    (r'"identity": "[0-9a-f]{8}"', '"identity": "<ID>"'),
    (r"\bt[0-9a-f]{8}-(\d+)", r"t<ID>-\1"),
    (r'"claimant": "(\\.|[^"\\])*"', '"claimant": "<PROCESS>"'),
]


class TerminalBuffer(io.StringIO):
    """A text buffer that reports itself as a terminal."""

    def isatty(self):
        return True


class Recorder:
    """Accumulates the transcript. Paths are relative to the scenario's working directory."""

    def __init__(self):
        self.lines = []

    def write_text(self, text):
        """Append text to the transcript."""
        self.lines.append(text)

    def write_json(self, title, value):
        """Append value as one line. Anything but plain JSON data raises TypeError."""
        self.write_text(f"{title}: {json.dumps(value, ensure_ascii=False)}")

    def write_attributes(self, title, record, names):
        """Append the attributes of record that the space-separated names select."""
        self.write_json(title, {name: getattr(record, name) for name in names.split()})

    def run_command(self, line, standard_input="", buffer_type=io.StringIO):
        """Run a command line in-process, record its output, and return its stdout. @ is STUDY_PATH."""
        prefix = line[0] if line[0] in EXIT_CODES else ""
        words = shlex.split(line.removeprefix(prefix))
        arguments = [STUDY_PATH if word == "@" else word for word in words]
        self.write_text(f"\n$ labeler {shlex.join(arguments)}")
        stdin = io.TextIOWrapper(io.BytesIO(standard_input.encode()), encoding="utf-8")
        stdout = buffer_type()
        stderr = io.StringIO()
        stdin.isatty = stdout.isatty
        with patch("sys.stdin", stdin), redirect_stdout(stdout), redirect_stderr(stderr):
            exit_code = main(arguments)
        if exit_code == INTERRUPTED_EXIT_CODE:
            raise KeyboardInterrupt
        self.lines.extend(stdout.getvalue().splitlines())
        self.lines.extend(f"stderr: {text}" for text in stderr.getvalue().splitlines())
        self.write_text(f"exit code: {exit_code}")
        if exit_code not in EXIT_CODES[prefix]:
            self.write_text(f"{FAILURE_MARKER}: unexpected exit code {exit_code}")
        if "--out" in arguments and exit_code == 0:
            self.record_file(arguments[arguments.index("--out") + 1])
        return stdout.getvalue()

    def run_script(self, script):
        """Run each nonblank line of script as a command line."""
        for line in script.splitlines():
            if line.strip():
                self.run_command(line.strip())

    def record_file(self, name):
        """Append the content of an output file; a binary format is decoded first."""
        path = Path(name)
        self.write_text(f"--- file {name}")
        if path.suffix == ".xlsx":
            for sheet in openpyxl.load_workbook(path):
                for row in sheet.iter_rows(values_only=True):
                    self.write_json(sheet.title, row)
        elif path.suffix == ".parquet":
            frame = pl.read_parquet(path)
            self.write_text(str(frame.schema))
            self.write_text(frame.write_csv())
        else:
            self.write_text(path.read_bytes().decode())

    def record_database(self, path):
        """Append the schema and all rows of all tables and views. JSON stays as stored; blobs are hashed."""
        query = "SELECT type, name, sql FROM sqlite_master ORDER BY name"
        with closing(sqlite3.connect(path)) as connection:
            for kind, name, definition in connection.execute(query).fetchall():
                self.write_text(f"\n--- {path}: {kind} {name}: {' '.join((definition or '').split())}")
                if kind in ("table", "view"):
                    for row in connection.execute(f'SELECT * FROM "{name}" ORDER BY 1'):
                        self.write_text(" | ".join(map(format_cell, row)))

    def get_transcript(self, working_directory):
        """Return the transcript without timestamps, random IDs, process identities and temporary paths."""
        text = "\n".join(self.lines)
        text = text.replace(str(working_directory), "<DIRECTORY>")
        for pattern, replacement in SUBSTITUTIONS:
            text = re.sub(pattern, replacement, text)
        return text + "\n"


def format_cell(value):
    """Format one SQLite value."""
    if isinstance(value, bytes):
        return f"<{len(value)} bytes, sha256 {hashlib.sha256(value).hexdigest()[:16]}>"
    return "NULL" if value is None else str(value)
