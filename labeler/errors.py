"""The exceptions that users see and can act on."""

from labeler.redaction import redact_connection_passwords


class LabelerError(Exception):
    """An error whose message is one sentence that names the cause and the remedy. Nothing was changed."""

    def __init__(self, message: str = "") -> None:
        super().__init__(redact_connection_passwords(message))


class StorageError(LabelerError):
    """The study could not be read or written. The same call may succeed later."""


class StrategyError(LabelerError):
    """The strategy is missing or faulty, so no row can be picked. The rest of the study still works."""


class AlreadyAnsweredError(LabelerError):
    """The row already has an answer. Another is accepted only as a fix or a replicate."""


class CannotWork(Exception):
    """Raised by a function under `Study.optimize` to report that its row is infeasible."""
