"""The location of a study: a file path, or an address on a PostgreSQL server."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import quote, unquote, unquote_to_bytes

from labeler.errors import LabelerError
from labeler.redaction import redact_connection_passwords

ADDRESS_FORMAT = "postgresql://HOST/DATABASE?study=NAME"
# PostgreSQL silently truncates a schema name to 63 bytes, of which the prefix `labeler_` takes 8.
MAX_NAME_BYTES = 55
_SECRET_PARAMETERS = {
    "password",
    "sslpassword",
    "oauth_client_secret",
    "scram_client_key",
    "scram_server_key",
}
_SCHEME_PATTERN = re.compile(r"\s*postgres(ql)?(\+\w+)?:[/\\]", re.IGNORECASE)
# Separates only the parts that need percent-encoding. libpq parses the rest.
_URI_PATTERN = re.compile(
    r"""[^:]+://
    (?:(?P<user>[^:/?]*)(?::(?P<password>[^/]*?))?@)?
    (?P<hosts>[^/?@]*)
    (?:/(?P<dbname>[^?]*))?
    (?:\?(?P<query>(?:\w+=[^&]*(?:&|$))*))?""",
    re.VERBOSE,
)
# Credentials without a scheme, and libpq's keyword form.
_CONNECTION_STRING_PATTERN = re.compile(
    r"""(?:password|passwd|pwd)\s*=
    |^\s*[\w.%-]+:(?![/\\]|.*\.db$)\S+@
    |^\s*(?:host|dbname|service)\s*=\S*\s+\w+\s*=""",
    re.IGNORECASE | re.VERBOSE,
)
_MALFORMED_ADDRESS_MESSAGE = (
    f"That address cannot be read; write it as text in the form {ADDRESS_FORMAT}, "
    "and keep a password in ~/.pgpass or PGPASSWORD."
)


@dataclass(frozen=True, repr=False)
class ServerAddress:
    """The address of a study on a server. `str()` and `repr()` omit `secrets`, so they are safe to show."""

    name: str
    """The study's name."""
    parameters: dict[str, str] = field(hash=False)
    """The libpq connection parameters, such as `host`."""
    secrets: dict[str, str] = field(compare=False)
    """The passwords, and any option that libpq does not know, which may be a mistyped `password`."""

    def __str__(self) -> str:
        options = dict(self.parameters)
        user = quote(options.pop("user", ""), safe="")
        database = quote(options.pop("dbname", ""), safe="")
        hosts = options.pop("host", "").split(",")
        ports = [""] * len(hosts)
        # One port for several hosts can be written only as an option.
        if options.get("port", "").count(",") == len(hosts) - 1:
            ports = options.pop("port", "").split(",")
        authority = ",".join(map(_format_host, hosts, ports, strict=True))
        if user:
            authority = f"{user}@{authority}"
        name = re.sub(r"[^\w.-]", lambda match: quote(match[0], safe=""), self.name)
        query = "".join(f"&{key}={quote(value, safe='')}" for key, value in options.items())
        return f"postgresql://{authority}/{database}?study={name}{query}"

    def __repr__(self) -> str:
        return f"ServerAddress({str(self)!r})"


StudyLocation = Path | ServerAddress
"""Both types have a short `name`, and `str()` returns text that `parse_location` accepts."""
LocationLike = str | os.PathLike[str] | ServerAddress


def parse_location(location: LocationLike) -> StudyLocation:
    """Return `location` as a `ServerAddress` or a `Path`.

    Every study location must be parsed here, since `Path` would collapse the two slashes of an address.
    """
    if isinstance(location, ServerAddress):
        return location
    if is_server_address(location):
        return _parse_address(os.fspath(location).strip())
    return Path(location)


def is_server_address(location: LocationLike) -> bool:
    """Return whether `location` is meant as an address, even a malformed one or one converted to a `Path`."""
    if isinstance(location, ServerAddress):
        return True
    text = os.fspath(location)
    if _SCHEME_PATTERN.match(text):
        return True
    if os.path.lexists(text):
        return False
    # The name of an existing directory is no credential, whatever characters it has.
    directory, name = os.path.split(text)
    if os.path.isdir(directory):
        text = name
    return bool(_CONNECTION_STRING_PATTERN.search(text)) or redact_connection_passwords(text) != text


def _parse_address(text: str) -> ServerAddress:
    """Parse the address `text`. No error quotes it, since any part of malformed text may be a password."""
    match = _URI_PATTERN.fullmatch(text)
    if not match or not _SCHEME_PATTERN.match(text) or "%00" in text or not text.isprintable():
        raise LabelerError(_MALFORMED_ADDRESS_MESSAGE)
    parts = match.groupdict("")
    # libpq would take a password with an unescaped slash for a port and a database name.
    if "@" in parts["dbname"] and (parts["password"] or ":" in parts["hosts"]):
        raise LabelerError(_MALFORMED_ADDRESS_MESSAGE)
    user_info = f"{_encode_component(parts['user'])}:{_encode_component(parts['password'])}"
    parameters = _parse_uri(f"postgresql://{user_info}@{parts['hosts']}/{_encode_component(parts['dbname'])}")
    if parameters is None or not re.fullmatch("[0-9,]*", parameters.get("port", "")):
        raise LabelerError(_MALFORMED_ADDRESS_MESSAGE)
    name = ""
    unknown_options = {}
    for option in filter(None, parts["query"].split("&")):
        key, value = option.split("=", 1)
        key = key.lower()
        if key == "study":
            name = unquote(value)
            continue
        option_parameters = _parse_uri(f"postgresql:///?{key}={_encode_component(value)}")
        if option_parameters is None:
            unknown_options[key] = unquote(value)
        else:
            parameters |= option_parameters
    secrets = {key: parameters.pop(key) for key in _SECRET_PARAMETERS & parameters.keys()}
    _validate_study_name(name)
    return ServerAddress(name, dict(sorted(parameters.items())), secrets | unknown_options)


def _encode_component(component: str) -> str:
    """Percent-encode the characters that libpq rejects in a URI component, such as a space."""
    return quote(unquote_to_bytes(component), safe="")


def _parse_uri(uri: str) -> dict[str, str] | None:
    """Return libpq's parameters, or None if it rejects `uri`. Its own error would quote the password."""
    try:
        from psycopg import ProgrammingError
        from psycopg.conninfo import conninfo_to_dict
    except ImportError:
        raise LabelerError(
            "A study on a server needs psycopg; install labeler with its extra, "
            "as in `pip install '.[postgresql]'`."
        ) from None
    try:
        return {key: str(value) for key, value in conninfo_to_dict(uri).items()}
    except ProgrammingError, UnicodeError:
        return None


def _format_host(host: str, port: str) -> str:
    """Return `host` and the optional `port` as they are written in a URI, with an IPv6 host in brackets."""
    text = quote(host, safe=":")
    if ":" in text:
        text = f"[{text}]"
    if port:
        text += f":{quote(port, safe='')}"
    return text


def _validate_study_name(name: str) -> None:
    """Raise if `name` is empty or longer than `MAX_NAME_BYTES`."""
    if not name:
        raise LabelerError(f"The address names no study; write it as {ADDRESS_FORMAT}.")
    if len(name.encode()) > MAX_NAME_BYTES:
        raise LabelerError(f"A study's name on a server takes up to {MAX_NAME_BYTES} bytes; shorten it.")
