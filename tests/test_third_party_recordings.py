"""Bags and MCAP files written by third-party libraries."""

import io
import json

import numpy as np
import pytest
from harness import run_cli, wait_until
from mcap.writer import IndexType
from recordings import RecordingBuilder, run_scan

CONTAINERS = {
    "plain.bag": (1, RecordingBuilder.write_bag, {}),
    "lz4.bag": (1, RecordingBuilder.write_bag, {"compression": "LZ4"}),
    "bz2.bag": (1, RecordingBuilder.write_bag, {"compression": "BZ2"}),
    "ros1-zstd.mcap": (1, RecordingBuilder.write_mcap, {"compression": "ZSTD"}),
    "ros2-plain.mcap": (2, RecordingBuilder.write_mcap, {}),
    "ros2-lz4.mcap": (2, RecordingBuilder.write_mcap, {"compression": "LZ4"}),
    "ros2-unchunked.mcap": (2, RecordingBuilder.write_mcap, {"use_chunking": False}),
    "ros2-unindexed.mcap": (2, RecordingBuilder.write_mcap, {"index_types": IndexType.NONE}),
}
# Ticks 12, 13 and 20 are omitted.
TICKS = [tick for tick in range(30) if tick not in (12, 13, 20)]
FORWARD_BEAM_FLAGS = ["--angle-min", 0, "--angle-max", 0]


def make_points(tick):
    """Returns a cloud whose first point has x = `tick` + 1."""
    return np.vstack([[tick + 1, 0, 0], np.random.default_rng(tick).uniform(1, 9, (40, 3))]).astype("f4")


def write_recording(directory, name):
    """Records a robot that faces north and moves east at 1 m per tick, with a lidar at x = 0.5 m."""
    ros_version, writer, options = CONTAINERS[name]
    builder = RecordingBuilder(ros_version)
    builder.add_transform("/tf_static", 0, "base", "lidar", (0.5, 0, 0))
    for tick in range(-1, 31):
        builder.add_transform("/tf", tick + 0.5, "map", "base", (tick + 0.5, 0, 0), np.pi / 2)
    for tick in TICKS:
        builder.add_point_cloud2("/robot/points", tick, make_points(tick), seq=100 + tick)
    builder.add_point_cloud("/old", 0, [(1, 2, 0), (3, 4, 0)])
    builder.add_laser_scan("/scan", 0, [1, np.inf, 2.5, np.nan, 4])
    writer(builder, directory / name, **options)
    return directory / name


def get_cloud(server, sensor_id, frame="sensor"):
    return np.load(
        io.BytesIO(server.request("GET", f"/api/sensors/{sensor_id}/cloud.npy?frame={frame}").content)
    )


@pytest.mark.parametrize("name", CONTAINERS)
def test_clouds_and_scans_are_read_exactly_and_transformed_by_tf(name, tmp_path, dashboard):
    path = write_recording(tmp_path, name)
    info = json.loads(run_cli("info", "--json", path).stdout)
    counts = {topic["topic"]: topic["messages"] for topic in info["topics"]}
    assert counts == {"/robot/points": 27, "/tf": 32, "/tf_static": 1, "/old": 1, "/scan": 1}
    assert info["warnings"] == []

    server = dashboard("open", path, "--paused")
    wait_until(
        lambda: server.get_json("/api/files")["playback"]["checked"] is None, "the end of the gap scan"
    )
    assert get_cloud(server, "old").tolist() == [[1, 2, 0], [3, 4, 0]]
    assert server.get_json("/api/sensors/scan/scan")["ranges"] == [1, None, 2.5, None, 4]
    for tick, expected_dropped in [(25, 3), (3, 0), (14, 2)]:
        server.request_json("PATCH", "/api/playback", {"position_seconds": tick / 10})
        assert get_cloud(server, "robot.points").tobytes() == make_points(tick).tobytes()
        assert get_cloud(server, "robot.points", "world")[0] == pytest.approx(
            [tick, 0.5 + tick + 1, 0], abs=1e-5
        )
        sensor = server.get_json("/api/sensors/robot.points")
        assert (sensor["dropped"], sensor["header"]["sequence"]) == (expected_dropped, TICKS.index(tick) + 1)
        assert sensor["header"]["frame_id"] == "lidar"


def test_seq_takes_precedence_over_timestamps_unless_it_is_unset(tmp_path):
    builder = RecordingBuilder(1)
    for tick, seq in [(0, 7), (1, 8), (2, 12), (3, 13), (9, 14)]:
        builder.add_point_cloud2("/numbered", tick, make_points(0), seq)
        builder.add_point_cloud2("/unnumbered", tick, make_points(0))
    builder.write_bag(tmp_path / "run.bag")
    for sensor, expected_dropped in [("numbered", [0, 0, 3, 3, 3]), ("unnumbered", [0, 0, 0, 0, 5])]:
        assert [
            line["dropped"] for line in run_scan(tmp_path / "run.bag", "--sensor", sensor)[0]
        ] == expected_dropped


@pytest.mark.parametrize("name", CONTAINERS)
def test_truncated_file_yields_its_first_frames_and_reports_the_end_offset(name, tmp_path):
    path = write_recording(tmp_path, name)
    length = path.stat().st_size // 2
    path.write_bytes(path.read_bytes()[:length])
    lines, warnings = run_scan(path, "--sensor", "robot.points", *FORWARD_BEAM_FLAGS)
    assert 8 <= len(lines) < len(TICKS)
    assert [line["ranges"] for line in lines] == [[tick + 1] for tick in TICKS[: len(lines)]]
    assert f"ends at byte {length}" in warnings


@pytest.mark.parametrize("name", ["plain.bag", "lz4.bag", "bz2.bag", "ros1-zstd.mcap", "ros2-plain.mcap"])
def test_frames_before_and_after_corrupt_data_are_read(name, tmp_path):
    path = write_recording(tmp_path, name)
    data = bytearray(path.read_bytes())
    midpoint = len(data) // 2
    data[midpoint : midpoint + 1500] = b"\xff" * 1500
    path.write_bytes(data)
    lines, warnings = run_scan(path, "--sensor", "robot.points", *FORWARD_BEAM_FLAGS)
    ranges = [line["ranges"][0] for line in lines if line["header"]["valid"]]
    assert (ranges[0], ranges[-1]) == (1, 30) and len(ranges) >= 20
    assert name in warnings and "byte" in warnings


def test_parts_of_a_split_bag_play_as_one_recording(tmp_path):
    for part, ticks in enumerate([(0, 1), (2, 3)]):
        builder = RecordingBuilder(1)
        for tick in ticks:
            builder.add_point_cloud2("/points", tick, make_points(tick))
        builder.write_bag(tmp_path / f"run_{part}.bag")
    lines, _ = run_scan(tmp_path, *FORWARD_BEAM_FLAGS)
    assert [(line["header"]["sequence"], *line["ranges"]) for line in lines] == [
        (1, 1),
        (2, 2),
        (3, 3),
        (4, 4),
    ]


def test_recording_without_a_lidar_lists_its_topics(tmp_path):
    builder = RecordingBuilder(2)
    builder.add_transform("/tf", 0, "map", "base", (0, 0, 0))
    builder.write_mcap(tmp_path / "run.mcap")
    result = run_cli("open", tmp_path / "run.mcap")
    assert result.returncode == 1 and "/tf (tf2_msgs/msg/TFMessage)" in result.stderr


def test_play_pause_step_speed_and_loop(tmp_path, dashboard):
    server = dashboard("open", write_recording(tmp_path, "plain.bag"), "--paused")

    def update_playback(**changes):
        status = server.request_json("PATCH", "/api/playback", changes)
        return status["playing"], server.get_json("/api/sensors/robot.points")["header"]["sequence"]

    assert [
        update_playback(),
        update_playback(step=1),
        update_playback(step=5),
        update_playback(step=-2),
    ] == [(False, n) for n in (1, 2, 7, 5)]
    assert [update_playback(step=-99), update_playback(position_seconds=99)] == [(False, 1), (False, 27)]
    assert server.request("PATCH", "/api/playback", json={"speed": 0}).status_code == 400

    # At speed 0.01, the second frame is due after 10 s.
    assert update_playback(playing=True, speed=0.01) == (True, 1)
    samples = server.subscribe("robot.points")
    update_playback(speed=5, loop=True)
    sequences = [next(samples)["header"]["sequence"] for _ in range(60)]
    assert any(later < earlier for earlier, later in zip(sequences, sequences[1:], strict=False))
    update_playback(loop=False)
    wait_until(lambda: update_playback() == (False, 27), "the end of playback")


def test_two_publishers_on_a_topic_and_a_publisher_restart_count_no_drops(tmp_path):
    builder = RecordingBuilder(1)
    for tick in [*range(10), *range(5000, 5010)]:
        for frame, first_seq in [("front", 0), ("rear", 1000)]:
            builder.add_point_cloud2("/points", tick, make_points(1), seq=first_seq + tick % 10)
            builder.entries[-1][2].header.frame_id = frame
    builder.write_bag(tmp_path / "two.bag")
    assert {line["dropped"] for line in run_scan(tmp_path / "two.bag")[0]} == {0}


def test_late_transforms_are_applied_to_the_cloud(tmp_path, dashboard):
    builder = RecordingBuilder(1)
    for tick in range(120):
        builder.add_transform("/tf_static", tick / 100, "base", "camera", (1, 0, 0))
    builder.add_transform("/tf_static", 2, "base", "lidar", (5, 0, 0))
    for tick in range(20):
        builder.add_transform("/tf", tick + 5, "map", "base", (tick, 0, 0))
        builder.entries[-1][2].transforms[0].header = builder.make_header(tick, "map")
    builder.add_point_cloud2("/points", 10, [[2, 0, 0]])
    builder.write_bag(tmp_path / "late.bag")
    server = dashboard("open", tmp_path / "late.bag")
    server.wait_for_sensor("points")
    assert server.get_json("/api/sensors/points/latest")["pose"]["position"] == pytest.approx([15, 0, 0])


def test_files_opened_together_are_all_loaded_or_listed_in_a_warning(tmp_path, dashboard):
    recorder = dashboard("--world", "room", "--record", tmp_path / "own.mcap")
    recorder.wait_for_sensor("Drone1.Lidar1")
    recorder.stop()
    builder = RecordingBuilder(1)
    builder.add_laser_scan("/scan", 0, [2, 2, 2])
    builder.write_bag(tmp_path / "other.bag")
    np.savetxt(tmp_path / "scan.xyz", make_points(1))
    server = dashboard("open", tmp_path, tmp_path / "scan.xyz")
    wait_until(
        lambda: (
            {"Drone1.Lidar1", "scan", "scan-2"}
            <= {sensor["id"] for sensor in server.get_json("/api/sensors")}
        )
    )
    assert ".xyz files" in server.get_json("/api/source")["warnings"][0]
