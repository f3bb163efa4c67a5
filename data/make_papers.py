"""Write papers.csv: synthetic abstracts, of which the trials of caffeine and sleep are relevant."""

import csv
import random
from pathlib import Path

PAPER_COUNT = 400
FORCED_RELEVANT_PROBABILITY = 0.05
CAFFEINE_CAUSES = ("caffeine", "caffeine", "coffee", "an energy drink", "espresso")
OTHER_CAUSES = (
    "melatonin",
    "exercise",
    "blue light",
    "fish oil",
    "yoga",
    "zinc",
    "fasting",
    "music",
    "nicotine",
)
SLEEP_EFFECTS = ("sleep quality", "deep sleep", "insomnia", "the time to fall asleep", "sleep duration")
OTHER_EFFECTS = ("blood pressure", "memory", "back pain", "mood", "appetite", "reaction time", "bone density")
POPULATIONS = ("students", "nurses", "older adults", "athletes", "pilots", "teenagers", "shift workers")
TITLES = (
    "The effect of {cause} on {effect} in {people}",
    "Does {cause} change {effect}? A study of {people}",
    "{cause} and {effect} among {people}",
)
INTRODUCTIONS = (
    "Little is known about how {cause} bears on {effect}.",
    "Earlier reports on {cause} and {effect} disagree.",
    "Many {people} try {cause}, often without advice.",
)
TRIAL_METHODS = (
    "We randomised {count} {people} to {cause} or a placebo for {weeks} weeks, and measured {effect}.",
    "In a randomised crossover trial, {count} {people} had {cause} or a placebo, and we recorded {effect}.",
)
SURVEY_METHODS = (
    "We sent {count} {people} a questionnaire on {cause} and {effect}.",
    "We searched the records of {count} {people} over {weeks} years for {cause} and {effect}.",
)
FINDINGS = (
    "The groups differed by {percent}%, and the gap grew with age.",
    "We saw no clear difference, though {percent}% dropped out.",
    "A change of {percent}% appeared early and then faded.",
)
CONCLUSIONS = (
    "Larger studies are needed.",
    "The advice to {people} may need another look.",
    "The cause is unclear.",
)


def generate_paper(rng: random.Random) -> tuple[str, str, str]:
    """Return the title, the abstract and the relevance label of a random paper."""
    is_forced_relevant = rng.random() < FORCED_RELEVANT_PROBABILITY
    has_caffeine = is_forced_relevant or rng.random() < 0.15
    has_sleep = is_forced_relevant or rng.random() < 0.2
    is_trial = is_forced_relevant or rng.random() < 0.5
    placeholders = {
        "cause": rng.choice(CAFFEINE_CAUSES if has_caffeine else OTHER_CAUSES),
        "effect": rng.choice(SLEEP_EFFECTS if has_sleep else OTHER_EFFECTS),
        "people": rng.choice(POPULATIONS),
        "count": rng.randrange(20, 400),
        "weeks": rng.randrange(2, 13),
        "percent": rng.randrange(3, 30),
    }
    template_groups = (
        TITLES,
        INTRODUCTIONS,
        TRIAL_METHODS if is_trial else SURVEY_METHODS,
        FINDINGS,
        CONCLUSIONS,
    )
    title, *sentences = (rng.choice(templates).format(**placeholders) for templates in template_groups)
    label = "yes" if has_caffeine and has_sleep and is_trial else "no"
    return title[0].upper() + title[1:], " ".join(sentences), label


def main() -> None:
    rng = random.Random(1)
    with Path(__file__).with_name("papers.csv").open("w", newline="") as file:
        rows = [("title", "abstract", "relevant"), *(generate_paper(rng) for _ in range(PAPER_COUNT))]
        csv.writer(file, lineterminator="\n").writerows(rows)


if __name__ == "__main__":
    main()
