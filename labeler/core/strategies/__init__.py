"""The strategies, which choose the next question, and their registry.

A new strategy is a module in this package and an entry in `BUILT_IN_STRATEGIES`. It may import the rest of
`labeler.core`. Strategies are imported lazily, so that `labeler --help` can name them without loading NumPy.
"""

from collections.abc import Mapping
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

from labeler.errors import StrategyError
from labeler.utils.formatting import format_list

if TYPE_CHECKING:
    from labeler.core.strategies.strategy import Strategy

BUILT_IN_STRATEGIES = {
    "guided": "labeler.core.strategies.guided:GuidedDescent",
    "sway3": "labeler.core.strategies.sway:Sway3",
    "sway2": "labeler.core.strategies.sway:Sway2",
    "sway": "labeler.core.strategies.sway:Sway",
}
ENTRY_POINT_GROUP = "labeler.strategies"


def list_registered_strategies() -> dict[str, str]:
    """Return the import path, `module:attribute`, of each built-in or installed strategy, by name."""
    # Importing this and reading every package's metadata is slow, and most studies need neither.
    from importlib.metadata import entry_points

    plugins = sorted(entry_points(group=ENTRY_POINT_GROUP), key=lambda plugin: plugin.name)
    return BUILT_IN_STRATEGIES | {
        plugin.name: f"{plugin.module}:{plugin.attr or ''}"
        for plugin in plugins
        if plugin.name not in BUILT_IN_STRATEGIES
    }


def resolve_strategy(
    name_or_strategy: str | Strategy, custom_strategies: Mapping[str, Strategy] = {}
) -> Strategy:
    """Return the validated strategy for `name_or_strategy`, or raise `StrategyError`.

    A name is looked up in `custom_strategies` and then in the registry. It is never used as an import path.
    """
    if isinstance(name_or_strategy, str):
        return _load_strategy(name_or_strategy, custom_strategies)
    strategy = _coerce_strategy(name_or_strategy)
    if strategy.name in BUILT_IN_STRATEGIES and type(strategy) is not type(resolve_strategy(strategy.name)):
        raise StrategyError(f"labeler has a strategy {strategy.name!r} of its own; give yours another name.")
    return strategy


def _load_strategy(name: str, custom_strategies: Mapping[str, Strategy]) -> Strategy:
    """Return the strategy `name` from `custom_strategies`, or else import it from its registered path."""
    if name in custom_strategies:
        return custom_strategies[name]
    import_paths = BUILT_IN_STRATEGIES if name in BUILT_IN_STRATEGIES else list_registered_strategies()
    if name not in import_paths:
        choices = format_list(import_paths | dict(custom_strategies), "or")
        raise StrategyError(f"There is no strategy {name!r}; choose {choices}.")
    try:
        strategy = _coerce_strategy(resolve_name(import_paths[name]))
    except Exception as error:
        raise StrategyError(
            f"The strategy {name!r} cannot be loaded ({error!r}); fix or uninstall its package."
        ) from error
    if strategy.name != name:
        raise StrategyError(
            f"The strategy {strategy.name!r} is registered as {name!r}; use one name for both."
        )
    return strategy


def _coerce_strategy(value: Any) -> Strategy:
    """Return `value` as a validated `Strategy`. A class is instantiated with no arguments."""
    strategy: Strategy = value() if isinstance(value, type) else value
    name = getattr(strategy, "name", None)
    if not (isinstance(name, str) and name and name.isprintable() and hasattr(strategy, "choose")):
        raise StrategyError(
            f"This {type(strategy).__name__} is not a strategy; give it a `name` and a method "
            "`choose(context)`."
        )
    return strategy
