"""The goals of a study: its outcome columns, and the objective for each."""

from dataclasses import dataclass
from functools import cached_property
from typing import Annotated

from labeler.core.stored_fields import Key


@dataclass(frozen=True)
class Goal:
    """An outcome column and what counts as good in it.

    `keyword` is one of an aim's `goal_keywords`. With "target", any value in the `target` range is ideal.
    With "limit", only `at_least` and `at_most` matter. `words` holds the categories. Ordinal categories run
    from worst to best, have the codes 1, 2, 3... and the keyword "max". A rating has the categories 1 to 5.
    """

    name: Annotated[str, Key("name")]
    keyword: Annotated[str, Key("sense")] = "max"
    target: Annotated[tuple[float, float] | None, Key("target")] = None
    words: Annotated[tuple[str, ...], Key("words")] = ()
    weight: Annotated[float, Key("weight")] = 1.0
    at_least: Annotated[float | None, Key("at_least")] = None
    at_most: Annotated[float | None, Key("at_most")] = None
    is_noisy: Annotated[bool, Key("noisy")] = False
    """Whether a replicate would give a different value."""
    allows_new_classes: Annotated[bool, Key("open")] = False
    """Whether an answer may name a class that is not yet in `words`."""
    positive_class: Annotated[str, Key("wanted")] = ""
    """The class to find."""
    aliases: Annotated[tuple[tuple[str, str], ...], Key("aliases")] = ()
    """Pairs of a former name of a class and its current name."""

    @cached_property
    def is_nominal(self) -> bool:
        """Whether the categories are classes, which have no order. A class may have no label yet."""
        return self.keyword in ("class", "find")

    @cached_property
    def is_categorical(self) -> bool:
        return self.is_nominal or bool(self.words)

    @property
    def positive_code(self) -> int:
        """The outcome value that encodes `positive_class`."""
        return self.words.index(self.positive_class) + 1

    @property
    def has_limits(self) -> bool:
        return self.at_least is not None or self.at_most is not None

    @property
    def cost_sign(self) -> int:
        """The factor that turns an outcome into a cost: 1 for "min", -1 for "max", and otherwise 0."""
        return {"min": 1, "max": -1}.get(self.keyword, 0)
