"""Removal of credentials from text that is printed or stored."""

import os
import re
from urllib.parse import quote, quote_plus, unquote

MASK = "***"
# A shorter environment value is not redacted, because it would match ordinary words and numbers.
MIN_SECRET_LENGTH = 4
# A shorter secret is redacted only where it is a whole word.
MIN_SUBSTRING_LENGTH = 8
# Bounds each search for the `@` after a password, which keeps the patterns linear in the text's length.
_MAX_PASSWORD_LENGTH = 2000

# In each pattern, the group `secret` is what gets masked.
_SPAN = f"{{1,{_MAX_PASSWORD_LENGTH}}}"
_USER = r"[^\s:/\\\[]{0,256}:"
_NOT_A_PORT = r"(?!\d+[/\\?,])"
_QUOTED_VALUE = r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|\{[^{}]*\}"""
_PASSWORD_KEY = r"(?:password|passwd|pwd)"
_ADDRESS_PATTERNS = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        # A `Path` collapses an address's slashes, and a PostgreSQL password may contain spaces.
        rf"postgres[\w+]{{0,20}}(?::[/\\]*+|[/\\]+){_USER}(?P<secret>{_NOT_A_PORT}.{_SPAN}|\S{_SPAN})@",
        rf"(?:\w\w:[/\\]|//){_USER}(?P<secret>{_NOT_A_PORT}\S{_SPAN}|[^\s/]{_SPAN})@",
        # Credentials without a scheme. A study's file name, such as `12:30@lab.db`, is not one.
        rf"""(?<![^\s'"(=])[\w.%-]+:(?P<secret>[^\s/\\]{_SPAN})@(?![\w.-]+\.db\b(?![.:/]\w))\w""",
        rf"[?&](?:\w*{_PASSWORD_KEY}|oauth_client_secret|scram_\w+_key)=(?P<secret>[^&\s]+)",
    )
]
_KEYWORD_PASSWORD = re.compile(
    rf"{_PASSWORD_KEY}\s*=\s*(?P<secret>{_QUOTED_VALUE}|(?:\\.|\S)+)",
    re.IGNORECASE,
)
_SECRET_KEY = (
    r"(?:password|passwd|passphrase|pwd|secret|token|credentials?|signature|(?<=[?&])(?:key|sig)"
    r"|(?:api|access|account|private|secret)[_-]?key)"
)
_DIAGNOSTIC_PATTERNS = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        # An HTTP address can carry a token in place of the user name.
        r"https?://(?P<secret>[^\s/:@?]+)@",
        r"""(?:authorization['"]?\s*[:=]\s*['"]?(?:\w+ )?|\bbearer )(?P<secret>[\w.~+/=-]{8,})""",
        rf"{_SECRET_KEY}\s*=\s*(?P<secret>{_QUOTED_VALUE}|[^\s&]+)",
        rf"""{_SECRET_KEY}['"]\s*:\s*(?P<secret>{_QUOTED_VALUE})""",
        rf"(?:password|secret|api[_ -]?key|[_-]token): (?P<secret>{_QUOTED_VALUE}|\S+)",
        rf"--[\w-]{{0,40}}{_SECRET_KEY}(?: |', ')(?P<secret>[^\s']+)",
    )
]
_SECRET_VARIABLE = re.compile(
    r"PASSWORD|PASSWD|PASSPHRASE|SECRET|CREDENTIAL|(?:TOKEN|KEY)(?:_|\d*$)|_(?:PASS|PWD|PW|PAT|AUTH|COOKIE)$",
    re.IGNORECASE,
)
_LOCATION_VARIABLE = re.compile(r"_(?:FILE|PATH|DIR)$", re.IGNORECASE)
_BOOLEANS = {"true", "false", "none"}


def redact_connection_passwords(text: str) -> str:
    """Mask the passwords of the URLs and connection strings in `text`."""
    for pattern in _ADDRESS_PATTERNS:
        text = pattern.sub(_mask_secret_group, text)
    return _KEYWORD_PASSWORD.sub(_mask_secret_group, text)


def redact_diagnostic(text: str) -> str:
    """Mask the credentials in a program's output, including the values of secret environment variables.

    Call it before truncating `text`, since a part of a secret is not recognized.
    """
    if not text:
        return text
    # The longest first, as one secret may contain another.
    secrets = sorted(_get_environment_secrets(), key=len, reverse=True)
    # A pattern would mask only the first word of a secret with spaces or separators.
    for secret in secrets:
        if not secret.isalnum():
            text = _mask_secret_occurrences(secret, text)
    text = redact_connection_passwords(text)
    for pattern in _DIAGNOSTIC_PATTERNS:
        text = pattern.sub(_mask_secret_group, text)
    # These come last, as a password such as `postgres` may be a word that the patterns depend on.
    for secret in secrets:
        text = _mask_secret_occurrences(secret, text)
    return text


def _mask_secret_group(match: re.Match[str]) -> str:
    """Return the text of `match` with its `secret` group replaced by `MASK`."""
    start, end = match.span("secret")
    return match.string[match.start() : start] + MASK + match.string[end : match.end()]


def _mask_secret_occurrences(secret: str, text: str) -> str:
    """Return `text` with `secret` masked. A short `secret` is masked only as a whole word."""
    if len(secret) >= MIN_SUBSTRING_LENGTH:
        return text.replace(secret, MASK)
    return re.sub(rf"(?<![^\W_]){re.escape(secret)}(?![^\W_])", MASK, text)


def _get_environment_secrets() -> set[str]:
    """Return the secrets in the environment, in each spelling that a program is likely to print."""
    secrets: set[str] = set()
    for name, value in os.environ.items():
        if _SECRET_VARIABLE.search(name) and not _LOCATION_VARIABLE.search(name):
            # A diagnostic is one line, so it may hold just one line of a private key.
            secrets.update([value.strip(), *value.splitlines()])
        if "://" in value:
            for pattern in _ADDRESS_PATTERNS:
                secrets.update(unquote(match["secret"]) for match in pattern.finditer(value))
    return {
        spelling
        for secret in secrets
        if len(secret.strip()) >= MIN_SECRET_LENGTH and secret.lower() not in _BOOLEANS
        for spelling in _get_spellings(secret)
    }


def _get_spellings(secret: str) -> set[str]:
    """Return `secret` as it is, as `repr` escapes it, and percent-encoded."""
    secret_bytes = os.fsencode(secret)
    return {secret, repr(secret)[1:-1], quote(secret_bytes, safe=""), quote_plus(secret_bytes)}
