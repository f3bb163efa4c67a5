"""Write cakes.csv: synthetic recipes with no outcomes, for a person to compare."""

import csv
import random
from pathlib import Path

RECIPE_COUNT = 300
LEVELS_BY_COLUMN: dict[str, list[str] | range] = {
    "flour": ["wheat", "spelt", "almond", "rye"],
    "flavour": ["vanilla", "lemon", "chocolate", "coffee", "ginger"],
    "sugar_g": range(100, 301, 25),
    "butter_g": range(75, 251, 25),
    "eggs": range(2, 6),
    "oven_c": range(150, 211, 10),
    "minutes": range(25, 61, 5),
}


def main() -> None:
    rng = random.Random(1)
    recipes: dict[tuple[object, ...], None] = {}
    while len(recipes) < RECIPE_COUNT:
        recipes[tuple(levels[rng.randrange(len(levels))] for levels in LEVELS_BY_COLUMN.values())] = None
    with Path(__file__).with_name("cakes.csv").open("w", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows([tuple(LEVELS_BY_COLUMN), *recipes])


if __name__ == "__main__":
    main()
