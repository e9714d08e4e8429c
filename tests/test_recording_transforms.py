"""Placing the frames of recordings by their transforms."""

import numpy as np
import pytest
from mcap.reader import make_reader
from mcap.writer import Writer
from recordings import RecordingBuilder, run_scan
from test_released import RECORDING

POINTS = np.array([[5.0, 1.0, 0.0]])


@pytest.fixture
def open_recording(dashboard, tmp_path):
    """Returns the server, and a function that seeks to a tick and returns a lidar's position."""

    def open_paused(builder):
        builder.write_mcap(tmp_path / "input.mcap")
        server = dashboard("open", tmp_path / "input.mcap", "--paused")

        def seek(tick, sensor_id="points"):
            server.request_json("PATCH", "/api/playback", {"position_seconds": tick / 10 + 0.05})
            return server.get_json(f"/api/sensors/{sensor_id}/latest")["pose"]["position"]

        return server, seek

    return open_paused


def build_recording(tick_count, topics=("/points",)):
    builder = RecordingBuilder(2)
    for tick in range(tick_count):
        for topic in topics:
            builder.add_point_cloud2(topic, tick, POINTS)
    return builder


def get_warnings(server):
    return server.get_json("/api/files")["playback"]["warnings"]


def test_namespaces_with_equal_frame_names_stay_apart(open_recording):
    builder = build_recording(5, ["/a/points", "/b/sensors/points"])
    builder.add_transform("/tf_static", 0, "map", "odom", (0, 0, 3))
    for tick in range(5):
        builder.add_transform("/a/tf", tick, "odom", "lidar", (1, 0, 0))
        builder.add_transform("/b/tf", tick, "odom", "lidar", (20, 0, 0))
    server, seek = open_recording(builder)
    assert (seek(2, "a.points"), seek(2, "b.sensors.points"), get_warnings(server)) == (
        [1, 0, 3],
        [20, 0, 3],
        [],
    )


def test_static_transform_is_replaced_on_arrival(open_recording):
    builder = build_recording(300)
    builder.add_transform("/tf_static", 0, "map", "lidar", (0, 0, 0))
    builder.add_transform("/tf_static", 200, "map", "lidar", (8, 0, 0))
    _, seek = open_recording(builder)
    assert [seek(tick)[0] for tick in (100, 299, 199, 200)] == [0, 8, 0, 8]


@pytest.mark.parametrize(("interval_ticks", "delay_ticks"), [(20, 0), (1, 15), (100, 30)])
def test_sparse_and_late_transforms_are_interpolated_in_any_order_of_seeks(
    open_recording, interval_ticks, delay_ticks
):
    """x is the square of the time, so only the two neighbouring transforms give the right value."""
    builder, ticks = build_recording(1500), np.arange(0, 1501, interval_ticks)
    for tick in range(1500):
        builder.add_transform("/tf", tick, "odom", "lidar", (0, tick, 0))
    for tick in ticks:
        builder.add_transform("/tf", tick, "map", "odom", ((tick / 100) ** 2, 0, 0))
        nanos, *message = builder.entries.pop()
        builder.entries.append((nanos + delay_ticks * 10**8, *message))
    server, seek = open_recording(builder)
    for tick in (1333, 7, 655, 656, 350, 1499):
        assert seek(tick) == pytest.approx([np.interp(tick, ticks, (ticks / 100) ** 2), tick, 0])
    assert get_warnings(server) == []


def test_cloud_on_another_clock_is_placed_by_log_time_with_a_warning(open_recording):
    builder = build_recording(20)
    for _, _, cloud in builder.entries:
        cloud.header.stamp.sec -= 1_699_999_000
    for tick in range(20):
        builder.add_transform("/tf", tick, "map", "lidar", (tick, 0, 0))
    server, seek = open_recording(builder)
    assert seek(7) == pytest.approx([7, 0, 0])
    assert "another clock" in get_warnings(server)[0]


def test_frame_without_a_transform_is_reported(open_recording):
    builder = build_recording(3)
    builder.add_transform("/tf", 0, "map", "base_link", (1, 0, 0))
    server, _ = open_recording(builder)
    assert '"lidar" cannot be placed' in get_warnings(server)[0]


def test_z_down_root_is_converted_to_east_north_up(open_recording):
    builder = build_recording(3)
    builder.add_transform("/tf_static", 0, "world_ned", "lidar", (10, 20, -3))
    server, seek = open_recording(builder)
    assert seek(1) == pytest.approx([20, 10, 3])
    # The point is 5 m to the north of the sensor and 1 m to its right, which is the east.
    for frame, expected in [("world", [21, 15, 3]), ("sensor", [5, -1, 0])]:
        row = server.request("GET", f"/api/sensors/points/cloud.csv?frame={frame}").text.splitlines()[1]
        assert [float(cell) for cell in row.split(",")] == pytest.approx(expected, abs=1e-5)


def test_copy_of_a_native_recording_with_other_log_times_gives_the_same_scans(tmp_path):
    """`ros2 bag record` logs each message at its own arrival, and copies no metadata."""
    rng, channel_ids = np.random.default_rng(0), {}
    with open(RECORDING, "rb") as original, open(tmp_path / "copy.mcap", "wb") as copy:
        writer, last_nanos = Writer(copy), {}
        writer.start("ros2")
        for schema, channel, message in make_reader(original).iter_messages(log_time_order=False):
            if channel.topic not in channel_ids:
                schema_id = writer.register_schema(schema.name, schema.encoding, schema.data)
                channel_ids[channel.topic] = writer.register_channel(channel.topic, "cdr", schema_id)
            # Messages of one topic stay in order.
            nanos = message.log_time + 86_400 * 10**9 + int(rng.integers(20_000_000))
            nanos = last_nanos[channel.topic] = max(nanos, last_nanos.get(channel.topic, 0) + 1)
            writer.add_message(channel_ids[channel.topic], nanos, message.data, nanos)
        writer.finish()
    assert run_scan(tmp_path / "copy.mcap") == run_scan(RECORDING)
