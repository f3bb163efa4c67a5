"""The clustering methods' quality, memory and speed: `python -m tests.bench.groups [PART...]`.

The speed part needs river and ezr (`make peers PEERS="ezr river"`).
"""

import argparse
import re
import subprocess
import sys
import time
from collections.abc import Callable
from math import log2

import numpy as np
import polars as pl
from sklearn.cluster import KMeans
from sklearn.datasets import make_circles, make_moons
from sklearn.metrics import adjusted_rand_score, pairwise_distances_argmin_min

from labeler.clustering import Stream, cluster
from labeler.core.clustering.sliding_window import SlidingWindow
from labeler.search_space.candidates import load_candidates
from tests.bench.peer_adapters import measure_clustream, measure_rhalf
from tests.bench.peer_process import call_peer, check_installed

CLUSTER_COUNT = 8
COLUMN_COUNT = 10
POINT_COUNT = 1_000_000
WINDOW_SIZE = 100_000


def make_blobs(point_count: int, seed: int) -> np.ndarray:
    """Return points from `CLUSTER_COUNT` overlapping Gaussians with unequal weights and variances."""
    rng = np.random.default_rng(seed)
    centers = rng.uniform(-10, 10, (CLUSTER_COUNT, COLUMN_COUNT))
    scales = rng.uniform(0.5, 2.5, (CLUSTER_COUNT, 1))
    assignment = rng.choice(CLUSTER_COUNT, point_count, p=rng.dirichlet(np.full(CLUSTER_COUNT, 2.0)))
    return (centers[assignment] + scales[assignment] * rng.normal(size=(point_count, COLUMN_COUNT))).round(4)


def to_frame(points: np.ndarray) -> pl.DataFrame:
    """Return `points` as a data frame with the columns X0, X1 and so on."""
    return pl.DataFrame(points, schema=[f"X{index}" for index in range(points.shape[1])])


def measure_cpu_time[T](function: Callable[[], T]) -> tuple[float, T]:
    """Return the CPU seconds of `function()`, and its result."""
    start_time = time.process_time()
    result = function()
    return time.process_time() - start_time, result


def report_shapes() -> None:
    """Print the adjusted Rand index of k-means and CURE on non-convex clusters."""
    print("Adjusted Rand index on 2,000 points with noise 0.05, over 20 seeds: mean (least to most)")
    generators = {
        "moons": lambda seed: make_moons(2000, noise=0.05, random_state=seed),
        "rings": lambda seed: make_circles(2000, noise=0.05, factor=0.5, random_state=seed),
    }
    for name, generate_points in generators.items():
        for method, options in ("kmeans", {}), ("cure", {}), ("cure", {"shrink": 0.05}):
            scores = []
            for seed in range(20):
                points, true_assignment = generate_points(seed)
                grouping = cluster(to_frame(points), method, 2, **options)
                scores.append(adjusted_rand_score(true_assignment, grouping.assignment))
            print(
                f"  {name} {method:6} {options!s:16}",
                f"{np.mean(scores):.3f} ({min(scores):.3f} to {max(scores):.3f})",
            )


def compute_inertia_ratio(stream: Stream, points: np.ndarray, seed: int) -> float:
    """Return the inertia of the stream's centroids on its latest `points`, divided by batch k-means'."""
    centers = np.array([list(group.centre.values()) for group in stream.groups(len(points)).groups])
    _, distances = pairwise_distances_argmin_min(points, centers)
    return (distances**2).sum() / KMeans(CLUSTER_COUNT, n_init=10, random_state=seed).fit(points).inertia_


def report_inertia() -> None:
    """Print the stream's inertia ratios, with a change of distribution at several indices."""
    print("The centroids' sum of squares over batch k-means', on the true window: mean (most) of 3 seeds")
    for shift_index in None, 500_000, 895_000, 905_000, 950_000, 995_000:
        ratios_by_length = {WINDOW_SIZE: [], WINDOW_SIZE // 10: []}
        for seed in range(3):
            points = make_blobs(POINT_COUNT, seed)
            if shift_index:
                points[shift_index:] = make_blobs(POINT_COUNT - shift_index, 100 + seed)
            stream = Stream(CLUSTER_COUNT, WINDOW_SIZE, seed)
            stream.add(to_frame(points))
            for length, ratios in ratios_by_length.items():
                ratios.append(compute_inertia_ratio(stream, points[-length:], seed))
        cells = [
            f"last {length:,}: {np.mean(ratios):.3f} ({max(ratios):.3f})"
            for length, ratios in ratios_by_length.items()
        ]
        print(f"  shift at {shift_index or 'no point':>8}  ", "   ".join(cells), flush=True)


def count_max_buckets(points: np.ndarray, window_size: int) -> int:
    """Return the maximum number of buckets of a sliding window that receives `points` in 50 blocks."""
    window = SlidingWindow(CLUSTER_COUNT, window_size, 0)
    max_bucket_count = 0
    for block in np.array_split(points, 50):
        window.add_points(block)
        max_bucket_count = max(max_bucket_count, len(window.buckets))
    return max_bucket_count


def report_buckets() -> None:
    """Print the maximum number of buckets for each window size, on distinct and on identical points."""
    print("The most buckets, after twice the window")
    for window_size in 10**3, 10**4, 10**5, 10**6:
        bucket_count = count_max_buckets(make_blobs(2 * window_size, 0), window_size)
        constant_bucket_count = count_max_buckets(np.ones((2 * window_size, COLUMN_COUNT)), window_size)
        print(
            f"  N = {window_size:9,}: {bucket_count} = {bucket_count / log2(window_size):.1f} log2 N;",
            f"one repeated point: {constant_bucket_count}",
        )


def report_memory() -> None:
    """Print the peak memory of `labeler cluster` on two lengths of piped input."""
    print("`labeler cluster - --window 100000`, fed through a pipe")
    # The child reads its peak memory from /proc (Linux), since the value from wait4 includes this process's.
    program = "from labeler.cli import main; assert not main(); print(open('/proc/self/status').read())"
    arguments = ["cluster", "-", "-k", str(CLUSTER_COUNT), "--window", str(WINDOW_SIZE)]
    command = [sys.executable, "-c", program, *arguments]
    block = to_frame(make_blobs(WINDOW_SIZE, 0))
    header = block.clear().write_csv().encode()
    body = block.write_csv(include_header=False).encode()
    for row_count in POINT_COUNT, 10 * POINT_COUNT:
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as child:
            child.stdin.writelines([header, *[body] * (row_count // WINDOW_SIZE)])
            peak_kilobytes = int(re.search(rb"VmHWM:\s*(\d+)", child.communicate()[0])[1])
        print(f"  {row_count:10,} rows: {peak_kilobytes / 1024:.0f} MB at most")


def compare_stream_speed(table: pl.DataFrame) -> None:
    """Print the throughput of `Stream` and of river's CluStream."""
    stream = Stream(CLUSTER_COUNT, WINDOW_SIZE)
    seconds, _ = measure_cpu_time(lambda: (stream.add(table), stream.groups().groups))
    throughput = len(table) / seconds
    rows = table.head(20_000).to_dicts()
    peer_throughput = len(rows) / call_peer("river", measure_clustream, rows, CLUSTER_COUNT, WINDOW_SIZE)
    print(
        f"  stream: {throughput:,.0f} points a second;",
        f"river's CluStream {peer_throughput:,.0f}; {throughput / peer_throughput:.0f} times as many",
    )


def compare_poles_speed(points: np.ndarray) -> None:
    """Print the CPU time of the method `poles` and of ezr's `rhalf`."""
    table = to_frame(points)
    candidates = load_candidates(table)
    seconds, grouping = measure_cpu_time(lambda: cluster(candidates, "poles", stop=20))
    peer_seconds, leaf_count = call_peer("ezr", measure_rhalf, table.columns, points, 20)
    print(
        f"  poles: {grouping.assignment.max() + 1} leaves in {seconds:.2f} s; "
        f"ezr's rhalf {leaf_count} in {peer_seconds:.1f} s; {peer_seconds / seconds:.0f} times as fast"
    )


def compare_cure_speed(points: np.ndarray) -> None:
    """Print the CPU time of the method `cure` and of scikit-learn's k-means."""
    candidates = load_candidates(to_frame(points))
    seconds, _ = measure_cpu_time(lambda: cluster(candidates, "cure", CLUSTER_COUNT).groups)
    peer_seconds, _ = measure_cpu_time(lambda: KMeans(CLUSTER_COUNT, n_init=10, random_state=0).fit(points))
    print(
        f"  cure: 1M rows in {seconds:.2f} s;",
        f"KMeans with 10 starts {peer_seconds:.1f} s; {seconds / peer_seconds:.2f} times as long",
    )


def report_speed() -> None:
    """Print the speed of each method against a peer, if ezr and river are installed."""
    if not (check_installed("ezr") and check_installed("river")):
        return
    print("CPU time")
    points = make_blobs(POINT_COUNT, 0)
    compare_stream_speed(to_frame(points))
    compare_poles_speed(points[:100_000])
    compare_cure_speed(points)


PARTS = {
    "memory": report_memory,
    "shapes": report_shapes,
    "cost": report_inertia,
    "buckets": report_buckets,
    "speed": report_speed,
}


def main() -> None:
    """Run the parts that the command line names, or all of them."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="|".join(PARTS))
    for part in parser.parse_args().parts or PARTS:
        PARTS[part]()


if __name__ == "__main__":
    main()
