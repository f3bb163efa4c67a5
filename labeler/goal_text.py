"""Parsing, validation and formatting of goals."""

import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace

from labeler.core.aims import get_goal_keywords, resolve_aim
from labeler.core.goals import Goal
from labeler.errors import LabelerError
from labeler.parsing.class_names import BINARY_CLASSES, validate_class_name
from labeler.parsing.column_names import get_goal_suffix, normalize_name
from labeler.parsing.number_parsing import PLAIN_NUMBER_PATTERN
from labeler.parsing.outcomes import RATING_CATEGORIES, format_outcome, parse_finite_number, parse_outcome
from labeler.utils.formatting import format_exact, format_list

_DIRECTION_BY_SPELLING = {
    direction + suffix: direction for direction in ("max", "min") for suffix in ("", "imise", "imize", "imum")
}
_MODIFIER_BY_SPELLING = {
    "weight=": "weight",
    "at-least=": "at_least",
    ">=": "at_least",
    "at-most=": "at_most",
    "<=": "at_most",
    "noisy": "noisy",
    "find=": "find",
}


def parse_goal(text: str) -> Goal:
    """Parse `text` as `NAME:AIM[:MODIFIER]...`. It is parsed from the right, so a name may contain colons."""
    parts = text.split(":")
    modifiers: dict[str, str] = {}
    while len(parts) > 1 and (modifier := _parse_modifier(parts[-1], text)):
        key, value = modifier
        if key in modifiers:
            raise LabelerError(f"The goal '{text}' gives {key.replace('_', '-')} twice; keep one.")
        modifiers[key] = value
        parts.pop()
    goal = _parse_aim(":".join(parts[:-1]).strip(), parts[-1].strip()) if len(parts) > 1 else None
    if goal is None:
        goal = _infer_goal(":".join(parts).strip(), modifiers.keys())
    return _validate_goal(_apply_modifiers(goal, modifiers))


def parse_goals(goals: Mapping[str, str] | Iterable[str | Goal]) -> tuple[Goal, ...]:
    """Parse `goals`, such as `{"taste": "max"}` or `["taste:max"]`, and check that they are compatible."""
    if isinstance(goals, Mapping):
        goals = [f"{name}:{aim_text}" for name, aim_text in goals.items()]
    elif isinstance(goals, str):
        goals = [goals]
    parsed_goals = tuple(
        _validate_goal(goal) if isinstance(goal, Goal) else parse_goal(goal) for goal in goals
    )
    names = [goal.name for goal in parsed_goals]
    for name in names:
        if names.count(name) > 1:
            raise LabelerError(
                f"The goal '{name}' is given twice; give it once, with any limit after its aim, "
                f"as in '{name}:max:at-least=80'."
            )
    # Raises unless the goals have a common aim.
    resolve_aim(parsed_goals)
    if len(parsed_goals) > 1 and any(goal.is_nominal for goal in parsed_goals):
        raise LabelerError("A goal of classes is a study's only goal; give each a study of its own.")
    return parsed_goals


def format_goal(goal: Goal) -> str:
    """Return the text that `parse_goal` parses as `goal`."""
    parts = [goal.name]
    if goal.keyword == "find" and goal.words == BINARY_CLASSES and goal.positive_class == "yes":
        parts.append("find")
    elif goal.is_nominal:
        parts.append("class" if goal.allows_new_classes else f"class={','.join(goal.words)}")
        if goal.positive_class:
            parts.append(f"find={goal.positive_class}")
    elif goal.words:
        parts.append("rating" if goal.words == RATING_CATEGORIES else "<".join(goal.words))
    elif goal.target:
        low, high = map(format_exact, goal.target)
        parts.append(f"target={low}" if low == high else f"{low}..{high}")
    else:
        parts.append(goal.keyword)
    if goal.weight != 1:
        parts.append(f"weight={format_exact(goal.weight)}")
    parts += [f"{relation.replace(' ', '-')}={value}" for relation, value in _list_limits(goal)]
    if goal.is_noisy:
        parts.append("noisy")
    return ":".join(parts)


def describe_goal(goal: Goal) -> str:
    """Return what counts as good for `goal`, in plain words and without its name."""
    parts = []
    if goal.is_nominal:
        parts.append(_describe_classes(goal))
        if goal.positive_class:
            parts.append(f"find every {goal.positive_class}")
    elif goal.words == RATING_CATEGORIES:
        parts.append("a rating from 1 (worst) to 5 (best)")
    elif goal.words:
        parts.append(f"from worst to best: {', '.join(goal.words)}")
    elif goal.target:
        low, high = map(format_exact, goal.target)
        parts.append(f"closer to {low} is better" if low == high else f"best between {low} and {high}")
    elif goal.keyword != "limit":
        parts.append(get_goal_keywords()[goal.keyword])
    if limits := _list_limits(goal):
        parts.append("must be " + " and ".join(f"{relation} {value}" for relation, value in limits))
    if goal.weight != 1:
        parts.append(f"weight {format_exact(goal.weight)}")
    if goal.is_noisy:
        parts.append("a repeat gives another number")
    return "; ".join(parts)


def reject_aim_in_column_name(name: str) -> None:
    """Raise if the new column `name` ends in `:AIM`, which means that the goal's text had two aims."""
    stem, colon, suffix = name.rpartition(":")
    if not colon or re.fullmatch(PLAIN_NUMBER_PATTERN, suffix.strip()):
        return
    try:
        has_aim = _parse_aim(stem, suffix.strip()) is not None
    except LabelerError:
        has_aim = True
    if has_aim and "<" in suffix:
        raise LabelerError(f"Ordered words take no further aim; {_suggest_category_goals(stem, suffix)}.")
    if has_aim:
        raise LabelerError(f"The goal {stem} is given two aims; keep either {suffix} or the one after it.")


def _describe_classes(goal: Goal) -> str:
    """Return the possible answers to the nominal `goal`, as in `oak, ash or a new class`."""
    if not goal.words:
        return "any class"
    choices = list(goal.words)
    if goal.allows_new_classes:
        choices.append("a new class")
    return format_list(choices, "or", max_items=12)


def _parse_modifier(part: str, goal_text: str) -> tuple[str, str] | None:
    """Return the key and the value of the modifier `part` of `goal_text`, or None if it is not a modifier."""
    spelling, equals_sign, value = part.partition("=")
    if key := _MODIFIER_BY_SPELLING.get(spelling.strip().lower().replace("_", "-") + equals_sign):
        return key, value.strip()
    if re.fullmatch(rf"\s*[<>]\s*{PLAIN_NUMBER_PATTERN}\s*", part):
        raise LabelerError(f"A limit includes its value, so write >= or <= in the goal '{goal_text}'.")
    return None


def _parse_aim(name: str, aim_text: str) -> Goal | None:
    """Return the goal for the column `name` that `aim_text` specifies, or None if it is not an aim."""
    keyword = aim_text.lower()
    if keyword in _DIRECTION_BY_SPELLING:
        return Goal(name, _DIRECTION_BY_SPELLING[keyword])
    if keyword == "find":
        return Goal(name, "find", words=BINARY_CLASSES, positive_class="yes")
    if match := re.fullmatch(r"class(?:\s*=(.*))?", aim_text, re.IGNORECASE):
        return _parse_class_goal(name, match[1])
    if keyword in get_goal_keywords() and keyword != "target":
        return Goal(name, keyword)
    if keyword == "rating":
        return Goal(name, words=RATING_CATEGORIES)
    if "<" in aim_text:
        if match := re.fullmatch(r"(learn|find|max|min|rating|target)\s*=(.*)", aim_text, re.IGNORECASE):
            raise LabelerError(
                f"The aim {match[1]} takes no words; {_suggest_category_goals(name, match[2])}."
            )
        return Goal(name, words=tuple(category.strip() for category in aim_text.split("<")))
    if re.fullmatch(r"target\s*=.*|[-+]?[.,]?[0-9][-+0-9.,e% ]*", keyword):
        bound_texts = keyword.split("=")[-1].split("..", 1)
        bounds = [parse_finite_number(text, f"The target of {name}") for text in bound_texts]
        return Goal(name, "target", target=(bounds[0], bounds[-1]))
    return None


def _parse_class_goal(name: str, class_list: str | None) -> Goal:
    """Return a goal with the comma-separated `class_list`, or one that allows any class if that is None."""
    if class_list is None:
        return Goal(name, "class", allows_new_classes=True)
    if re.fullmatch(r"[^,<]+(<[^,<]+)+", class_list):
        raise LabelerError(f"Classes have no order; {_suggest_category_goals(name, class_list)}.")
    classes = tuple(" ".join(class_name.split()) for class_name in class_list.split(","))
    return Goal(name, "class", words=classes)


def _suggest_category_goals(name: str, ordered_categories: str) -> str:
    """Return a remedy with the two valid goals for `ordered_categories`, which is text such as `a<b`."""
    classes = ",".join(category.strip() for category in ordered_categories.split("<"))
    return (
        f"write '{name}:class={classes}' to learn them as classes, "
        f"or '{name}:{ordered_categories}' to find the best row"
    )


def _infer_goal(name: str, modifier_keys: Collection[str]) -> Goal:
    """Return the goal that `modifier_keys` or the suffix of `name` imply, for text without an aim."""
    if "at_least" in modifier_keys or "at_most" in modifier_keys:
        return Goal(name, "limit")
    suffix = get_goal_suffix(name)
    if suffix == "!" or "find" in modifier_keys:
        return Goal(name, "class", allows_new_classes=True)
    if suffix in ("+", "-"):
        return Goal(name, "max" if suffix == "+" else "min")
    stem, colon, last_part = name.rpartition(":")
    cause = f"'{last_part}' is not an aim" if colon else f"The goal '{name}' has no aim"
    stem = stem or last_part
    raise LabelerError(
        f"{cause}; write {stem}:max, {stem}:min, a target such as {stem}:7 or {stem}:6.5..7.5, "
        f"{stem}:rating, ordered words such as '{stem}:bad<ok<good', {stem}:class, {stem}:learn or "
        f"{stem}:find."
    )


def _apply_modifiers(goal: Goal, modifiers: Mapping[str, str]) -> Goal:
    """Return `goal` with the positive class, weight, limits and noise that `modifiers` specify."""
    if "find" in modifiers:
        goal = _with_positive_class(goal, modifiers["find"])
    numbers: dict[str, float] = {}
    for key, text in modifiers.items():
        if key == "weight":
            numbers[key] = parse_finite_number(text, f"The weight of {goal.name}")
        elif key in ("at_least", "at_most"):
            numbers[key] = parse_outcome(goal, text)
    return replace(
        goal,
        weight=numbers.get("weight", goal.weight),
        at_least=numbers.get("at_least", goal.at_least),
        at_most=numbers.get("at_most", goal.at_most),
        is_noisy=goal.is_noisy or "noisy" in modifiers,
    )


def _with_positive_class(goal: Goal, class_name: str) -> Goal:
    """Return the class `goal` as a goal to find every row of `class_name`."""
    if goal.keyword != "class":
        raise LabelerError(f"Only a class can be found; write {goal.name}:class:find={class_name}.")
    if goal.allows_new_classes:
        goal = replace(goal, words=(validate_class_name(goal, class_name),))
    positive_class = format_outcome(goal, parse_outcome(goal, class_name))
    return replace(goal, keyword="find", positive_class=positive_class)


def _validate_goal(goal: Goal) -> Goal:
    """Return `goal`, or raise if its fields are invalid or inconsistent."""
    name = goal.name
    if not name:
        raise LabelerError("A goal needs a column's name before its aim, as in yield:max.")
    if not goal.weight > 0:
        raise LabelerError(f"The weight of {name} must be above 0, as in weight=2.")
    if goal.keyword in ("class", "find", "learn") and (
        _list_limits(goal) or goal.is_noisy or goal.weight != 1
    ):
        raise LabelerError(f"A limit, a weight or noise is for finding the best row; leave it out of {name}.")
    _validate_categories(goal)
    if goal.target and goal.target[0] > goal.target[1]:
        raise LabelerError(f"The range of {name} is reversed; put its lower end first.")
    if goal.at_least is not None and goal.at_most is not None and goal.at_least > goal.at_most:
        raise LabelerError(f"No value of {name} can meet both limits; make at-least the lower one.")
    if goal.keyword == "limit" and not _list_limits(goal):
        raise LabelerError(f"The goal {name} has no limit; give one, as in {name}:at-most=5.")
    return goal


def _validate_categories(goal: Goal) -> None:
    """Raise unless a fixed list of categories of `goal` has two or more, all distinct and non-empty."""
    name = goal.name
    categories = goal.words
    required_count = max(len(categories), 2)
    if goal.is_nominal:
        if not goal.allows_new_classes and (not all(categories) or len(set(categories)) < required_count):
            raise LabelerError(
                f"Name two or more classes of {name} that all differ, as in {name}:class=oak,ash."
            )
    elif categories and (not all(categories) or len(set(map(normalize_name, categories))) < required_count):
        raise LabelerError(
            f"The words of {name} must all differ and run from worst to best, as in bad<ok<good."
        )


def _list_limits(goal: Goal) -> list[tuple[str, str]]:
    """Return the limits of `goal` as pairs such as `("at least", "80")`."""
    limits = (("at least", goal.at_least), ("at most", goal.at_most))
    return [(relation, format_outcome(goal, value)) for relation, value in limits if value is not None]
