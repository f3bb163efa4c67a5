"""Measure one compression setting on a synthetic sensor log, using only the standard library.

    echo '{"method": "zlib", "level": 6, "block_kb": 32, "delta": 8, "shuffle": 8}' | python compress.py

prints the compressed size and the CPU time as JSON, which is what `labeler run` expects of a command.
"""

import bz2
import json
import lzma
import math
import random
import struct
import sys
import time
import zlib
from functools import cache

LOG_BYTES = 128 * 1024
REPEAT_COUNT = 3


@cache
def generate_sensor_log() -> bytes:
    """Return 8-byte records of a clock, a drifting temperature, a noisy vibration and a slow state."""
    rng = random.Random(1)
    records = []
    temperature = 2000
    state = 0
    for tick in range(LOG_BYTES // 8):
        temperature += rng.choice((-1, 0, 0, 0, 1))
        vibration = round(500 + 200 * math.sin(tick / 40) + rng.gauss(0, 2))
        if rng.random() < 0.01:
            state = rng.randrange(6)
        records.append(struct.pack("<4H", tick, temperature, vibration, state))
    return b"".join(records)


def filter_block(block: bytes, delta: int, shuffle: int) -> bytes:
    """XOR each byte of `block` with the one `delta` bytes earlier, then split it into `shuffle` streams."""
    if delta:
        bits = int.from_bytes(block)
        block = (bits ^ (bits >> 8 * delta)).to_bytes(len(block))
    return b"".join(block[start::shuffle] for start in range(shuffle))


def compress_block(block: bytes, method: str, level: int) -> bytes:
    """Return `block` compressed with `method` at `level`."""
    if method == "bz2":
        return bz2.compress(block, level)
    if method == "lzma":
        return lzma.compress(
            block, filters=[{"id": lzma.FILTER_LZMA2, "preset": level, "dict_size": len(block)}]
        )
    strategy = {"zlib": zlib.Z_DEFAULT_STRATEGY, "zlib-filtered": zlib.Z_FILTERED}[method]
    compressor = zlib.compressobj(level, strategy=strategy)
    return compressor.compress(block) + compressor.flush()


def measure_compression(method: str, level: int, block_kb: int, delta: int, shuffle: int) -> dict[str, float]:
    """Return the compressed size and the CPU time of the sensor log for one setting."""
    log = generate_sensor_log()
    block_bytes = block_kb * 1024
    blocks = [log[start : start + block_bytes] for start in range(0, len(log), block_bytes)]
    durations = []
    for _ in range(REPEAT_COUNT):
        start_time = time.process_time()
        size = sum(
            len(compress_block(filter_block(block, delta, shuffle), method, level)) for block in blocks
        )
        durations.append(time.process_time() - start_time)
    # Other load on the machine can only add time, so the minimum is the best estimate.
    return {"size_kb": round(size / 1024, 2), "time_ms": round(min(durations) * 1000, 2)}


if __name__ == "__main__":
    print(json.dumps(measure_compression(**json.load(sys.stdin))))
