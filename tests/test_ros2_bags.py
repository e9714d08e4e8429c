"""ROS 2 bags as its recorder leaves them: SQLite or MCAP, compressed, split, and damaged."""

import json
import os
import shutil
import sqlite3
from contextlib import closing

import numpy as np
import pytest
import zstandard
from harness import run_cli
from recordings import RecordingBuilder, run_scan
from test_third_party_recordings import FORWARD_BEAM_FLAGS, TICKS, get_cloud, make_points

STORAGES = ["SQLITE3", "MCAP"]


def make_large_points(tick):
    """Returns a cloud that spans several zstd blocks and many SQLite pages."""
    return np.vstack([make_points(tick), np.random.default_rng(tick).uniform(1, 9, (10_000, 3))]).astype("f4")


def build_recording(ticks, make_cloud=make_points):
    builder = RecordingBuilder(2)
    for tick in ticks:
        builder.add_transform("/tf", tick, "map", "lidar", (tick, 0, 0))
        builder.add_point_cloud2("/points", tick, make_cloud(tick))
    return builder


def scan_ticks(path):
    """Returns the tick of each valid frame, and the warnings."""
    lines, warnings = run_scan(path, *FORWARD_BEAM_FLAGS)
    return [line["ranges"][0] - 1 for line in lines if line["header"]["valid"]], warnings


def write_split_bag(tmp_path, storage="SQLITE3", compression_mode=None):
    """Writes ticks 0 to 8 in three files. As in old bags, each listed path has the directory."""
    directory, paths = tmp_path / "run", []
    directory.mkdir()
    for part in range(3):
        builder = build_recording(range(3 * part, 3 * part + 3))
        path = builder.write_ros2_bag(tmp_path / f"run_{part}", storage, compression_mode)
        paths.append(path.rename(directory / path.name))
    names = "".join(f"    - run/{path.name}\n" for path in paths)
    (directory / "metadata.yaml").write_text(
        f"rosbag2_bagfile_information:\n  relative_file_paths:\n{names}  version: 3\n"
    )
    return directory, paths


@pytest.mark.parametrize("compression_mode", [None, "MESSAGE", "FILE"])
@pytest.mark.parametrize("storage", STORAGES)
def test_bag_is_described_scanned_opened_and_uploaded(storage, compression_mode, tmp_path, dashboard):
    directory, temporary_directory = tmp_path / "run #1 50%?", tmp_path / "temporary"
    temporary_directory.mkdir()
    path = build_recording(TICKS, make_large_points).write_ros2_bag(
        tmp_path / "run", storage, compression_mode
    )
    path = path.parent.rename(directory) / path.name
    for argument in [directory, directory / "metadata.yaml", path]:
        info = json.loads(run_cli("info", "--json", argument).stdout)
        assert (info["messages"], info["seconds"], info["warnings"]) == (54, 2.9, [])
    assert scan_ticks(directory) == (TICKS, "")

    server = dashboard("open", directory, "--paused", env=os.environ | {"TMPDIR": str(temporary_directory)})
    for is_upload in [False, True]:
        if is_upload:
            server.upload_file(path.name, path.read_bytes())
        for tick, expected_dropped in [(25, 3), (3, 0)]:
            server.request_json("PATCH", "/api/playback", {"position_seconds": tick / 10, "playing": False})
            server.wait_for_sensor(
                "points", lambda sensor, count=expected_dropped: sensor["dropped"] == count
            )
            assert get_cloud(server, "points").tobytes() == make_large_points(tick).tobytes()
            assert server.get_json("/api/sensors/points/latest")["pose"]["position"] == [tick, 0, 0]
    assert sorted(directory.iterdir()) == [directory / "metadata.yaml", path]
    assert list(temporary_directory.iterdir()) == []


@pytest.mark.parametrize(("storage", "compression_mode"), [("SQLITE3", None), ("MCAP", "FILE")])
def test_split_bag_plays_whole_and_names_missing_and_unreadable_files(storage, compression_mode, tmp_path):
    directory, paths = write_split_bag(tmp_path, storage, compression_mode)
    assert scan_ticks(directory) == (list(range(9)), "")
    assert json.loads(run_cli("info", "--json", directory).stdout)["seconds"] == 0.8

    paths[1].unlink()
    paths[2].write_bytes(b"")
    ticks, warnings = scan_ticks(directory)
    assert ticks == [0, 1, 2]
    assert f"missing files: {paths[1].name}" in warnings and f"{paths[2].name}: the file is empty" in warnings


def test_metadata_selects_the_files_unless_it_is_unusable(tmp_path):
    directory, _ = write_split_bag(tmp_path)
    build_recording([9]).write_mcap(directory / "other.mcap")
    ticks, warnings = scan_ticks(directory)
    assert ticks == list(range(9)) and "skipped: other.mcap" in warnings
    for text, expected in [
        ("a: [b", "is ignored"),
        ("relative_file_paths: [old.db3]", "missing files: old.db3"),
    ]:
        (directory / "metadata.yaml").write_text(text)
        ticks, warnings = scan_ticks(directory)
        assert ticks == list(range(10)) and expected in warnings


def test_converted_and_decompressed_copies_play_once(tmp_path):
    directory, paths = write_split_bag(tmp_path, "SQLITE3", "FILE")
    with zstandard.open(paths[0]) as stream:
        paths[0].with_suffix("").write_bytes(stream.read())
    assert scan_ticks(directory)[0] == list(range(9))

    (directory / "metadata.yaml").unlink()
    build_recording(range(9)).write_mcap(directory / "whole.mcap")
    ticks, warnings = scan_ticks(directory)
    assert ticks == list(range(9)) and warnings.count("has the same messages") == 4


def test_files_with_equal_log_times_and_different_data_both_play(tmp_path):
    build_recording([0, 1]).write_mcap(tmp_path / "a.mcap")
    build_recording([0, 1], lambda tick: make_points(tick + 5)).write_mcap(tmp_path / "b.mcap")
    assert scan_ticks(tmp_path) == ([0, 5, 1, 6], "")


def test_write_ahead_log_of_a_killed_recorder_is_read(tmp_path, dashboard):
    path = build_recording(range(3)).write_ros2_bag(tmp_path / "run")
    with closing(sqlite3.connect(path, isolation_level=None)) as connection:
        connection.execute("PRAGMA journal_mode=WAL")
        connection.execute("INSERT INTO messages SELECT NULL, topic_id, timestamp + 1e9, data FROM messages")
        shutil.copytree(path.parent, tmp_path / "killed")
    assert scan_ticks(tmp_path / "killed")[0] == [0, 1, 2] * 2

    # A closed database keeps the journal mode in its header.
    assert scan_ticks(path)[0] == [0, 1, 2] * 2 and len(list(path.parent.iterdir())) == 2
    server = dashboard("open", tmp_path / "killed")
    server.upload_file(path.name, path.read_bytes())
    assert server.get_json("/api/files")["playback"]["frames"] == 6


@pytest.mark.parametrize(
    ("storage", "compression_mode"), [("SQLITE3", None), ("SQLITE3", "FILE"), ("MCAP", "FILE")]
)
def test_truncated_bag_yields_its_first_frames(storage, compression_mode, tmp_path):
    path = build_recording(TICKS, make_large_points).write_ros2_bag(
        tmp_path / "run", storage, compression_mode
    )
    length = path.stat().st_size // 2
    os.truncate(path, length)
    ticks, warnings = scan_ticks(path)
    assert 8 <= len(ticks) < len(TICKS) and ticks == TICKS[: len(ticks)]
    assert f"byte {length}" in warnings


def test_frames_after_a_corrupt_page_are_read(tmp_path):
    path = build_recording(range(200)).write_ros2_bag(tmp_path / "run")
    data = bytearray(path.read_bytes())
    page_start = (
        data.index(np.float32([101, 0, 0, 0]).tobytes() + make_points(100)[1].tobytes()) // 4096 * 4096
    )
    data[page_start : page_start + 4096] = b"\xff" * 4096
    path.write_bytes(data)
    lines, warnings = run_scan(path)
    assert 190 <= len(lines) < 200 and len(lines) + lines[-1]["dropped"] == 200
    assert "messages from row" in warnings


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ("DROP TABLE topics", "cannot be read as a ROS 2 bag: no such table: topics"),
        ("DROP TABLE messages; CREATE VIEW messages AS SELECT 1", "no message can be read"),
        ("UPDATE topics SET serialization_format = 'json'", "/points (sensor_msgs/msg/PointCloud2)"),
    ],
)
def test_database_that_is_not_a_usable_bag_is_rejected(script, expected, tmp_path):
    path = build_recording([0]).write_ros2_bag(tmp_path / "run")
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(script)
    result = run_cli("scan", path)
    assert result.returncode == 1 and expected in result.stderr


def test_decompression_is_limited(tmp_path):
    zeros = zstandard.compress(bytes(300 << 20), 1)
    path = build_recording([0]).write_ros2_bag(tmp_path / "run")
    (tmp_path / "run.db3.zstd").write_bytes(zstandard.compress(path.read_bytes()) + zeros)
    with closing(sqlite3.connect(path, isolation_level=None)) as connection:
        connection.execute("UPDATE messages SET data = ? WHERE length(data) > 500", [zeros])
    for argument in [path, tmp_path / "run.db3.zstd"]:
        result = run_cli("scan", argument)
        assert result.returncode == 1 and "more than the limit of 25" in result.stderr
