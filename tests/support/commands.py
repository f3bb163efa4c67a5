"""The result of a command that the `run_labeler` fixture ran."""

import json
from typing import Any, NamedTuple


class CommandResult(NamedTuple):
    exit_code: int
    stdout: str
    stderr: str

    @property
    def json(self) -> Any:
        """The parsed `stdout`. The command must have succeeded."""
        assert self.exit_code == 0, self.stderr
        return json.loads(self.stdout)
