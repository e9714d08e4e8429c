"""Times `scan` against pypcd4, and opening and seeking in 2 GB recordings.

Run: target/tools/python/bin/python benchmarks/files.py target/dist/lidarscope

Needs 2 GB in the temporary directory, and Linux, to drop the page cache and to read peak memory.
"""

import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import numpy.typing as npt
import requests
from mcap.writer import CompressionType, Writer
from pypcd4.pypcd4 import PointCloud
from rosbags.typesys import Stores, get_typestore

BINARY = sys.argv[1]
RECORDING_BYTES = 2 * 10**9
RNG = np.random.default_rng(1)

# Equivalent to `scan --height-min -1 --height-max 1`, using the fastest binning available in numpy.
PEER_SCRIPT = """
import json, sys
import numpy as np
from pypcd4 import PointCloud
cloud = PointCloud.from_path(sys.argv[1]).pc_data
keep = np.abs(cloud["z"]) <= 1
x, y = cloud["x"][keep], cloud["y"][keep]
ranges = np.full(360, np.inf, "f4")
np.minimum.at(ranges, (np.degrees(np.arctan2(y, x)) + 180.5).astype(int) % 360, np.hypot(x, y))
print(json.dumps({"ranges": ranges.tolist()}))
"""


def generate_frame(point_count: int) -> npt.NDArray[np.float32]:
    """Returns `point_count` random rows of x, y, z and intensity."""
    return (RNG.normal(size=(point_count, 4)) * [20, 20, 1, 50]).astype("f4")


def time_scan(directory: Path, point_count: int) -> None:
    path = directory / "cloud.pcd"
    PointCloud.from_xyzi_points(generate_frame(point_count)).save(path)
    commands = [
        [BINARY, "scan", str(path), "--height-min=-1", "--height-max=1"],
        [sys.executable, "-c", PEER_SCRIPT, str(path)],
    ]
    seconds: list[list[float]] = [[], []]
    ranges = []
    for _ in range(9):
        for command, times in zip(commands, seconds, strict=True):
            start = time.perf_counter()
            output = subprocess.check_output(command)
            times.append(time.perf_counter() - start)
            ranges.append(json.loads(output)["ranges"])
    # A point on a bin boundary may be assigned to either bin.
    assert np.isclose(ranges[0], ranges[1], atol=1e-3).mean() > 0.98
    lidarscope_s, peer_s = map(statistics.median, seconds)
    print(
        f"scan, {point_count:>10,} points: {lidarscope_s * 1e3:6.1f} ms; "
        f"pypcd4 {peer_s * 1e3:6.1f} ms; {peer_s / lidarscope_s:.1f}x"
    )


@contextmanager
def start_dashboard(*arguments: object) -> Iterator[tuple[str, int]]:
    command = [BINARY, "open", *map(str, arguments), "--listen", "127.0.0.1:0", "--no-open"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as process:
        assert process.stdout
        try:
            yield process.stdout.readline().split()[-1], process.pid
        finally:
            process.terminate()


def write_native_recording(path: Path, point_count: int) -> None:
    """Writes a lidarscope recording by replaying a directory of hard links to one frame."""
    with tempfile.TemporaryDirectory(dir=path.parent) as directory_name:
        first_path = Path(directory_name) / "0.npy"
        np.save(first_path, generate_frame(point_count))
        for index in range(1, RECORDING_BYTES // (16 * point_count) + 1):
            os.link(first_path, first_path.with_stem(str(index)))
        with start_dashboard(directory_name, "--record", path, "--speed", 10**6 / point_count) as (url, _):
            while requests.get(f"{url}api/files").json()["playback"]["playing"]:
                time.sleep(0.5)
            assert requests.post(f"{url}api/recording/stop").json()["unwritten"] == 0


def write_zstd_mcap(path: Path, point_count: int) -> None:
    """Writes a third-party recording, whose gap scan must decompress the whole file."""
    typestore, message_type = get_typestore(Stores.ROS2_HUMBLE), "sensor_msgs/msg/PointCloud2"
    types = {name.split("/")[-1]: constructor for name, constructor in typestore.types.items()}
    fields = [types["PointField"](name, 4 * i, 7, 1) for i, name in enumerate(["x", "y", "z", "intensity"])]
    data = generate_frame(point_count).view("u1").ravel()
    with open(path, "wb") as file:
        writer = Writer(file, compression=CompressionType.ZSTD)
        writer.start("ros2")
        schema = writer.register_schema(
            message_type, "ros2msg", typestore.generate_msgdef(message_type, 2)[0].encode()
        )
        channel, nanos = writer.register_channel("/points", "cdr", schema), 10**18
        while file.tell() < RECORDING_BYTES:
            nanos += 10**8
            header = types["Header"](types["Time"](*divmod(nanos, 10**9)), "lidar")
            message = types["PointCloud2"](header, 1, point_count, fields, False, 16, len(data), data, True)
            writer.add_message(channel, nanos, bytes(typestore.serialize_cdr(message, message_type)), nanos)
        writer.finish()  # type: ignore[no-untyped-call]


def time_recording(label: str, path: Path) -> None:
    with open(path, "rb") as file:
        os.fsync(file.fileno())
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    start = time.perf_counter()
    with start_dashboard(path, "--paused") as (url, pid):
        assert requests.get(f"{url}api/sensors").json()[0]["points"] > 0
        open_s, seeks_s = time.perf_counter() - start, []
        duration_s = requests.get(f"{url}api/files").json()["playback"]["duration_seconds"]
        for fraction in [1, *RNG.random(29)]:
            start = time.perf_counter()
            requests.patch(
                f"{url}api/playback", json={"position_seconds": fraction * duration_s}
            ).raise_for_status()
            seeks_s.append(time.perf_counter() - start)
        while requests.get(f"{url}api/files").json()["playback"]["checked"] is not None:
            time.sleep(0.2)
        (peak_kb,) = re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
    print(
        f"{label}, {path.stat().st_size / 1e9:.2f} GB: first frame {open_s * 1e3:.0f} ms; seek median "
        f"{statistics.median(seeks_s) * 1e3:.0f} ms, worst {max(seeks_s) * 1e3:.0f} ms; "
        f"peak {int(peak_kb) / 1e3:.0f} MB"
    )
    path.unlink()


with tempfile.TemporaryDirectory() as directory_name:
    for point_count in [10_000, 131_000, 1_000_000, 10_000_000]:
        time_scan(Path(directory_name), point_count)
    recording = Path(directory_name) / "run.mcap"
    for point_count in [131_000, 10_000]:
        write_native_recording(recording, point_count)
        time_recording(f"lidarscope recording, {point_count:,} points per frame", recording)
    write_zstd_mcap(recording, 131_000)
    time_recording("zstd MCAP, 131,000 points per frame", recording)
