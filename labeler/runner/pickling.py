"""Pickling a user's function for another process, including what Python evaluates lazily in it."""

import annotationlib
import io
import sys
import types
from collections.abc import Iterator
from contextlib import suppress
from operator import attrgetter
from typing import Any, NoReturn

import cloudpickle

# Python 3.14 has no lazy imports, and nothing is an instance of an empty tuple of types.
_LAZY_IMPORT_TYPE: Any = getattr(types, "LazyImportType", ())


def serialize(value: object) -> bytes:
    """Return a pickle of `value` that `pickle.loads` reads."""
    buffer = io.BytesIO()
    _FunctionPickler(buffer).dump(value)
    return buffer.getvalue()


class _FunctionPickler(cloudpickle.Pickler):  # type: ignore[misc]
    """A cloudpickle pickler that handles lazy annotations and lazy imports."""

    def reducer_override(self, value: object) -> Any:
        """Return the reduce value for `value`, or `NotImplemented` to pickle it in the default way."""
        if isinstance(value, annotationlib.ForwardRef):
            # A dataclass field's unresolved type refers to all the globals of its module.
            return annotationlib.ForwardRef, (value.__forward_arg__,)
        if isinstance(value, _LAZY_IMPORT_TYPE):
            # `_resolve_lazy_imports` has replaced those that can be imported.
            return _FailedImport, (repr(value),)
        if isinstance(value, types.FunctionType):
            return self._reduce_function(value)
        return super().reducer_override(value)

    def _reduce_function(self, function: types.FunctionType) -> Any:
        """Return the reduce value for `function`, with its lazy imports and annotations resolved."""
        # Whatever evaluating an annotation raises, a call of the function would not have raised it.
        with suppress(Exception):
            if super().reducer_override(function) is NotImplemented:
                # It is pickled by name, and the other process imports its module.
                return NotImplemented
        _resolve_lazy_imports(function)
        return super().reducer_override(_copy_function(function))


class _FailedImport:
    """A placeholder for an unresolvable lazy import, which raises `ImportError` only when it is used."""

    def __init__(self, description: str) -> None:
        self._description = description

    def __call__(self, *arguments: object, **keywords: object) -> NoReturn:
        raise ImportError(f"{self._description} could not be imported")

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("_"):
            raise AttributeError(name)
        self()


def _copy_function(function: types.FunctionType) -> types.FunctionType:
    """Return a copy of `function` with evaluated annotations. An undefined name becomes a `ForwardRef`."""
    copy = types.FunctionType(
        function.__code__,
        function.__globals__,
        function.__name__,
        function.__defaults__,
        function.__closure__,
        function.__kwdefaults__,
    )
    copy.__qualname__ = function.__qualname__
    copy.__module__ = function.__module__
    copy.__doc__ = function.__doc__
    copy.__dict__.update(function.__dict__)
    with suppress(Exception):
        copy.__annotations__ = annotationlib.get_annotations(function, format=annotationlib.Format.FORWARDREF)
    return copy


def _resolve_lazy_imports(function: types.FunctionType) -> None:
    """Resolve the lazy imports among the globals that `function` uses, ignoring those that fail."""
    names = set(_iter_names(function.__code__))
    namespace = function.__globals__
    for name in names & namespace.keys():
        with suppress(Exception):
            if isinstance(namespace[name], _LAZY_IMPORT_TYPE):
                namespace[name] = namespace[name].resolve()
            if isinstance(namespace[name], types.ModuleType):
                _resolve_submodules(namespace[name], names)


def _resolve_submodules(package: types.ModuleType, names: set[str]) -> None:
    """Import the lazy submodules of `package` whose attribute paths consist of `names`.

    After `lazy import a.b`, resolving `a` does not import `a.b`; only the attribute access does.
    """
    prefix = f"{package.__name__}."
    for module_name in list(getattr(sys, "lazy_modules", ())):
        attribute_path = module_name.removeprefix(prefix)
        if module_name.startswith(prefix) and names.issuperset(attribute_path.split(".")):
            attrgetter(attribute_path)(package)


def _iter_names(code: types.CodeType) -> Iterator[str]:
    """Yield the global and attribute names that `code` and its nested code objects use."""
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _iter_names(constant)
