"""Measures decoding, binning and packing of one frame, against msgpack, numpy and Draco."""

import json
import subprocess
import tempfile
import time
from collections.abc import Callable
from functools import partial

import DracoPy
import msgpack
import numpy as np
from frames import Points, pack_reply_head, pack_reply_tail

ROUND_COUNT = 3


def measure_min_seconds(operation: Callable[[], object]) -> float:
    start_time, times = time.perf_counter(), list[float]()
    while time.perf_counter() - start_time < 0.3 or len(times) < 3:
        start = time.perf_counter()
        operation()
        times.append(time.perf_counter() - start)
    return min(times)


def decode_reply(reply: bytes) -> Points:
    return np.array(msgpack.unpackb(reply)["point_cloud"], dtype=np.float32).reshape(-1, 3)


def compute_numpy_scan(points: Points) -> Points:
    """Returns the minimum range in each 1-degree bin, within range and height limits."""
    x, y, z = points.T.copy()
    ranges = np.sqrt(x * x + y * y)
    beams = (np.arctan2(y, x) * np.float32(180 / np.pi) + np.float32(180.5)).astype(np.intp)
    mask = (ranges > 0) & (ranges <= 1e3) & (z >= -1e3)
    scan = np.full(361, np.inf, dtype=np.float32)
    np.minimum.at(scan, beams[mask], ranges[mask])
    scan[0] = min(scan[0], scan[360])
    return scan[:360]


def encode_draco(points: Points) -> bytes:
    """Encodes `points` in sequential mode, quantised to 1 mm."""
    bits = int(np.ceil(np.log2(np.ptp(points, axis=0).max() * 1000 + 1)))
    grid = {"quantization_range": (2**bits - 1) / 1000, "quantization_origin": points.min(axis=0).tolist()}
    return bytes(DracoPy.encode(points, bits, compression_level=1, preserve_order=True, **grid))


def measure_round(points: Points) -> tuple[list[tuple[float, float]], int]:
    """Returns (lidarscope, peer) seconds for each kernel, and lidarscope's packed size in bytes."""
    reply = pack_reply_head(1) + pack_reply_tail(points)
    with tempfile.NamedTemporaryFile() as file:
        file.write(reply)
        file.flush()
        bench = ["cargo", "bench", "-q", "--offline", "-p", "lidarscope-airsim", "--bench", "kernels"]
        timings = json.loads(subprocess.check_output([*bench, "--", file.name]))
    pairs = [
        (timings["decode_s"], measure_min_seconds(partial(decode_reply, reply))),
        (max(timings["bin_s"]), measure_min_seconds(partial(compute_numpy_scan, points))),
        (max(timings["bin_s"]), timings["plain_bin_s"]),
        (timings["pack_s"], measure_min_seconds(partial(encode_draco, points))),
    ]
    return pairs, timings["packed_bytes"]


def measure_kernels(clouds: dict[str, Points]) -> None:
    print("| Frame | Points | Decode | Bin (numpy) | Bin (loop) | Pack | Bytes per point (Draco) |")
    print("| --- | --- | --- | --- | --- | --- | --- |")
    for name, points in clouds.items():
        # CPU speed varies on a shared machine, so runs are interleaved and each side's minimum is used.
        rounds, point_count = [measure_round(points) for _ in range(ROUND_COUNT)], len(points)
        best = np.min([pairs for pairs, _ in rounds], axis=0)
        cells = [
            f"{lidarscope_s / point_count * 1e9:.2f}, {peer_s / lidarscope_s:.1f}x"
            for lidarscope_s, peer_s in best
        ]
        sizes = f"{rounds[0][1] / point_count:.2f} ({len(encode_draco(points)) / point_count:.2f})"
        print(f"| {name} | {point_count:,} | {' | '.join(cells)} | {sizes} |", flush=True)
