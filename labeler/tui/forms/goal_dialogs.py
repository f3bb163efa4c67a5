"""The dialogs that define a goal without requiring the goal syntax."""

from dataclasses import replace

from labeler.core.goals import Goal
from labeler.errors import LabelerError
from labeler.goal_text import parse_goal
from labeler.tui.base_screen import BaseScreen

BEST_AIM_KEY = "b"
LEARN_AIM_KEY = "l"
FIND_AIM_KEY = "f"
AIM_CHOICES = {
    BEST_AIM_KEY: "The best row: the highest yield, the lowest cost, the nicest cake",
    LEARN_AIM_KEY: "Every row labelled: answer a few, and have the rest predicted",
    FIND_AIM_KEY: "All the rows of a rare kind, such as the papers that matter",
}
GOAL_NAME_PROMPTS = {
    BEST_AIM_KEY: "What will you measure or judge? Such as yield",
    LEARN_AIM_KEY: "What will you say of each row? Such as species",
    FIND_AIM_KEY: "What are the rows that you want? Such as relevant",
}
GOAL_TYPE_CHOICES = {
    BEST_AIM_KEY: {
        "h": "Higher is better",
        "l": "Lower is better",
        "t": "A target value or range",
        "r": "A rating from 1 to 5",
        "w": "Words, from worst to best",
        "o": "Other: with a weight or limits",
    },
    LEARN_AIM_KEY: {
        "c": "A class; I will name them as I meet them",
        "k": "A class; I know them all",
        "n": "A number",
    },
    FIND_AIM_KEY: {"y": "Yes or no", "s": "One of several classes, of which I want one"},
}
# For each goal type key: the template of the text after `NAME:`, then a prompt for each placeholder.
GOAL_TEMPLATES: dict[str, tuple[str, ...]] = {
    "h": ("max",),
    "l": ("min",),
    "r": ("rating",),
    "t": ("{}", "The ideal value, such as 7, or range, such as 6.5..7.5"),
    "w": ("{}", "The words, such as bad<ok<good"),
    "o": ("{}", "Such as max:weight=2, max:at-least=80 or at-most=5"),
    "c": ("class",),
    "k": ("class={}", "The classes, such as oak,ash,elm"),
    "n": ("learn",),
    "y": ("find",),
    "s": ("class={}:find={}", "The classes, such as bug,noise,duplicate", "The one to find"),
}
NOISE_CHOICES = {
    "n": "No, or hardly: one measurement of a row is enough",
    "y": "Yes: measure the leaders again, so that luck does not win",
}


async def prompt_goal(screen: BaseScreen, goal_name: str | None, aim_key: str | None) -> Goal | None:
    """Prompt for a goal and return it, or return None if the user cancels.

    `goal_name` and `aim_key`, a key of `AIM_CHOICES`, are prompted for only if they are None.
    """
    if not aim_key:
        aim_key = await screen.prompt_choice("What do you want to end with?", AIM_CHOICES)
    if not aim_key:
        return None
    if not goal_name:
        fields = {GOAL_NAME_PROMPTS[aim_key]: ""}
        goal_name = await screen.prompt_form("A new goal", fields, _parse_goal_name)
    if not goal_name:
        return None
    goal = await _prompt_goal_type(screen, goal_name, aim_key)
    if goal is None or aim_key != BEST_AIM_KEY or goal.words or goal.is_noisy:
        return goal
    noise_key = await screen.prompt_choice(f"Would a repeat give another {goal_name}?", NOISE_CHOICES)
    return replace(goal, is_noisy=noise_key == "y") if noise_key else None


async def _prompt_goal_type(screen: BaseScreen, goal_name: str, aim_key: str) -> Goal | None:
    """Prompt for a goal type of `aim_key` and its parameters. Return the goal, or None if cancelled."""
    if aim_key == BEST_AIM_KEY:
        title = f"What is a good {goal_name}?"
    else:
        title = f"What kind of answer is {goal_name}?"
    type_key = await screen.prompt_choice(title, GOAL_TYPE_CHOICES[aim_key])
    if not type_key:
        return None
    template, *prompts = GOAL_TEMPLATES[type_key]

    def build_goal(values: list[str]) -> Goal:
        return parse_goal(f"{goal_name}:{template.format(*values)}")

    if not prompts:
        return build_goal([])
    return await screen.prompt_form(goal_name, dict.fromkeys(prompts, ""), build_goal)


def _parse_goal_name(values: list[str]) -> str:
    """Return `values[0]` as the goal name, or raise `LabelerError` if it is empty."""
    if not values[0]:
        raise LabelerError("The goal needs a name; type one, such as yield.")
    return values[0]
