"""Serialization of dataclasses whose fields declare their stored keys: `row: Annotated[int, Key("row")]`.

A key is part of the study format, so it must not change when its field is renamed.
"""

from dataclasses import MISSING, dataclass, fields, is_dataclass
from typing import Annotated, Any, NamedTuple, get_args, get_origin


@dataclass(frozen=True)
class Key:
    """The key under which a field is stored."""

    name: str


class StoredField(NamedTuple):
    """The declaration of a dataclass field that has a `Key`."""

    attribute_name: str
    value_type: Any
    default: Any
    """None if the field is required or has a `default_factory`."""


_FIELDS_BY_TYPE: dict[type, dict[str, StoredField]] = {}


def get_stored_fields(record_type: type) -> dict[str, StoredField]:
    """Return the fields of the dataclass `record_type` by stored key, in declaration order."""
    if record_type in _FIELDS_BY_TYPE:
        return _FIELDS_BY_TYPE[record_type]
    stored_fields = {}
    for field in fields(record_type):
        annotation_arguments = get_args(field.type) if get_origin(field.type) is Annotated else ()
        match annotation_arguments:
            case (value_type, Key(key)) if key not in stored_fields:
                default = None if field.default is MISSING else field.default
                stored_fields[key] = StoredField(field.name, value_type, default)
            case _:
                raise TypeError(f"{record_type.__name__}.{field.name} must be annotated with a unique Key.")
    _FIELDS_BY_TYPE[record_type] = stored_fields
    return stored_fields


def get_stored_values(record: object) -> dict[str, Any]:
    """Return the field values of the dataclass instance `record` by stored key, without encoding them."""
    return {
        key: getattr(record, field.attribute_name) for key, field in get_stored_fields(type(record)).items()
    }


def encode_record(record: object) -> dict[str, Any]:
    """Return `record` as a JSON object. Nested dataclasses are encoded recursively."""
    return {key: _encode_value(value) for key, value in get_stored_values(record).items()}


def decode_record[Record](record_type: type[Record], body: dict[str, Any]) -> Record:
    """Invert `encode_record`. Arrays become tuples, and a missing key leaves its field at the default."""
    stored_fields = get_stored_fields(record_type)
    arguments = {}
    for key, value in body.items():
        field = stored_fields[key]
        arguments[field.attribute_name] = _decode_value(field.value_type, value)
    return record_type(**arguments)


def _encode_value(value: object) -> object:
    """Return `value` with its lists as tuples and its dataclasses as JSON objects."""
    if isinstance(value, tuple | list):
        return tuple(map(_encode_value, value))
    return encode_record(value) if is_dataclass(value) else value


def _decode_value(value_type: Any, value: object) -> object:
    """Return the JSON `value` as a `value_type`, with arrays as tuples and objects as dataclasses."""
    if isinstance(value, list):
        item_type = get_args(value_type)[0] if get_origin(value_type) is tuple else None
        return tuple(_decode_value(item_type, item) for item in value)
    return decode_record(value_type, value) if isinstance(value, dict) else value
