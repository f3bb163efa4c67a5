"""Write settings.csv, and measure each of its rows for compressors.csv. This takes a few minutes."""

import csv
import itertools
import random
from pathlib import Path

from compress import measure_compression

INPUTS = ("method", "level", "block_kb", "delta", "shuffle")
GOALS = ("size_kb-", "time_ms-")
SETTINGS = list(
    itertools.product(
        ("zlib", "zlib-filtered", "bz2", "lzma"),
        range(1, 10),
        (4, 8, 16, 32, 64, 128),
        (0, 2, 8),
        (1, 2, 4, 8),
    )
)


def write_csv(name: str, rows: list[tuple[object, ...]]) -> None:
    """Write the header and `rows` to the file `name` in this directory."""
    with Path(__file__).with_name(name).open("w", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows([INPUTS + GOALS, *rows])


def main() -> None:
    # The order is random, so that a period of high load does not bias one method.
    shuffled_settings = random.Random(1).sample(SETTINGS, len(SETTINGS))
    outcomes = {setting: measure_compression(*setting) for setting in shuffled_settings}
    write_csv("settings.csv", [(*setting, "", "") for setting in SETTINGS])
    write_csv("compressors.csv", [(*setting, *outcomes[setting].values()) for setting in SETTINGS])


if __name__ == "__main__":
    main()
