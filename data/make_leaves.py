"""Write leaves.csv: synthetic leaves of four tree species, with realistically overlapping measurements."""

import csv
import random
from pathlib import Path

LEAF_COUNT = 400
HEADER = ("length_mm", "width_mm", "stalk_mm", "vein_pairs", "edge", "underside", "tree!")
EDGES = ("smooth", "toothed", "lobed")
# By species: its fraction of the rows; the mean length, width, stalk length and vein pairs;
# the weight of each of EDGES; and the probability of a hairy underside.
TREES = {
    "oak": (0.35, (95, 55, 7, 6), (2, 1, 7), 0.2),
    "beech": (0.3, (72, 45, 11, 8), (7, 3, 0), 0.4),
    "birch": (0.2, (48, 36, 20, 7), (1, 9, 0), 0.15),
    "willow": (0.15, (88, 17, 9, 13), (4, 6, 0), 0.8),
}


def generate_leaf(rng: random.Random) -> tuple[object, ...]:
    """Return a random row with the columns of `HEADER`."""
    (tree,) = rng.choices(list(TREES), [fraction for fraction, *_ in TREES.values()])
    _, means, edge_weights, hairy_probability = TREES[tree]
    scale = rng.lognormvariate(0, 0.12)
    measurements = [round(mean * scale * rng.lognormvariate(0, 0.14)) for mean in means]
    (edge,) = rng.choices(EDGES, edge_weights)
    underside = "hairy" if rng.random() < hairy_probability else "bare"
    return (*measurements, edge, underside, tree)


def main() -> None:
    rng = random.Random(1)
    with Path(__file__).with_name("leaves.csv").open("w", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows(
            [HEADER, *(generate_leaf(rng) for _ in range(LEAF_COUNT))]
        )


if __name__ == "__main__":
    main()
