"""Per-point fields, from a recording or a simulator to recordings, exports and the page."""

import io
import json

import numpy as np
import pytest
from harness import TIMEOUT_S, wait_until
from mock_airsim import LIDAR, make_room_points, make_settings
from pypcd4 import PointCloud
from recordings import RecordingBuilder
from rosbags.highlevel import AnyReader
from screen_helpers import TopView, match_colour, select_option

# Indexed by PointField's datatype.
DATATYPES = [None, "i1", "u1", "i2", "u2", "i4", "u4", "f4", "f8", "i8", "u8"]

# Ouster's padded layout, followed by a colour, an absolute time and a 64-bit integer.
OUSTER_FIELDS = [("x", "f4", 0), ("y", "f4", 4), ("z", "f4", 8), ("intensity", "f4", 16), ("t", "u4", 20)]
OUSTER_FIELDS += [("reflectivity", "u2", 24), ("ring", "u1", 26), ("noise", "u2", 28), ("range", "u4", 32)]
OUSTER_FIELDS += [("rgb", "u4", 36), ("timestamp", "f8", 40), ("id", "i8", 48)]


def make_ouster_points(byte_order="<"):
    """Returns the room's points as records, of which every tenth is a miss."""
    names, types, offsets = zip(*OUSTER_FIELDS, strict=True)
    xyz, rng = make_room_points(360), np.random.default_rng(0)
    points = np.zeros(
        len(xyz), {"names": names, "formats": [byte_order + t for t in types], "offsets": offsets}
    )
    for name in ["intensity", "t", "reflectivity", "ring", "range"]:
        points[name] = rng.integers(0, 200, len(xyz))
    is_front = xyz[:, 0] > 0
    points["noise"], points["rgb"] = (
        np.where(is_front, 40_000, 100),
        np.where(is_front, 0xFFFF8000, 0xFF0040C0),
    )
    points["timestamp"], points["id"] = 1.7e9 + is_front / 10, -(2**62) - np.arange(len(xyz))
    xyz[::10] = 0
    points["x"], points["y"], points["z"] = xyz.T
    return points


def write_recording(path, points):
    builder, dtype = RecordingBuilder(1), points.dtype
    fields = [
        builder.make_message("sensor_msgs/PointField", name, offset, DATATYPES.index(field_type.str[1:]), 1)
        for name, (field_type, offset) in dtype.fields.items()
    ]
    data = np.frombuffer(points.data, "u1")
    layout = (
        5,
        len(points) // 5,
        fields,
        dtype["x"].str[0] == ">",
        dtype.itemsize,
        len(data) // 5,
        data,
        False,
    )
    for tick in range(3):
        header = builder.make_header(tick, "lidar", tick)
        builder.add_message(
            "/lidar/points", tick, builder.make_message("sensor_msgs/PointCloud2", header, *layout)
        )
    builder.write_bag(path)
    return path


def read_recorded_clouds(path, topic):
    """Returns each PointCloud2 of `topic` as records."""
    clouds = []
    with AnyReader([path]) as reader:
        for connection, _, data in reader.messages([c for c in reader.connections if c.topic == topic]):
            cloud = reader.deserialize(data, connection.msgtype)
            names, formats, offsets = zip(
                *[(f.name, DATATYPES[f.datatype], f.offset) for f in cloud.fields], strict=True
            )
            # With `aligned`, numpy rejects offsets and a step that a C struct would not have.
            layout = {
                "names": names,
                "formats": formats,
                "offsets": offsets,
                "itemsize": cloud.point_step,
                "aligned": True,
            }
            clouds.append(np.frombuffer(cloud.data, np.dtype(layout)))
    return clouds


def export_cloud(server, sensor_id):
    server.wait_for_sensor(sensor_id)
    data = server.request("GET", f"/api/sensors/{sensor_id}/cloud.pcd").content
    return PointCloud.from_fileobj(io.BytesIO(data)).pc_data


def list_layout(points):
    return [(name, points.dtype[name].str[1:]) for name in points.dtype.names]


def assert_same_points(actual, expected):
    assert list_layout(actual) == list_layout(expected)
    assert actual.tolist() == expected.tolist()


@pytest.mark.parametrize("byte_order", "<>")
def test_every_field_of_a_recording_reaches_the_export_a_new_recording_and_its_replay(
    byte_order, dashboard, tmp_path
):
    points = make_ouster_points(byte_order)
    hits, path = points[points["x"] != 0], tmp_path / "copy.mcap"
    server = dashboard("open", write_recording(tmp_path / "ouster.bag", points), "--record", path)
    assert_same_points(export_cloud(server, "lidar.points"), hits)
    assert server.stop() == 0
    assert_same_points(read_recorded_clouds(path, "/lidar/points/points")[0], hits)
    assert_same_points(export_cloud(dashboard("open", path), "lidar.points"), hits)


@pytest.mark.parametrize("dialect", ["airsim", "colosseum", "cosys"])
def test_simulated_clouds_have_the_fields_that_slam_reads(dialect, dashboard, tmp_path):
    settings_path, path = tmp_path / "settings.json", tmp_path / "run.mcap"
    frame = "SensorLocalFrame" if dialect == "cosys" else "VehicleInertialFrame"
    settings_path.write_text(json.dumps(make_settings(DataFrame=frame, Z=-1, Pitch=20, Roll=10)))
    arguments = ["--world", "room", "--settings", settings_path, "--dialect", dialect, "--record", path]
    server = dashboard("sim", "--rpc", "127.0.0.1:0", *arguments)
    server.wait_for_samples(LIDAR, 3)
    assert server.stop() == 0

    clouds = read_recorded_clouds(path, "/Drone1/Lidar1/points")
    points = clouds[-1]
    assert list_layout(points)[3:] == [
        ("segmentation", "i4"),
        ("intensity", "f4"),
        ("ring", "u2"),
        ("time", "f4"),
    ]
    # The 16 channels are 2 degrees apart, from -15 degrees.
    elevations_deg = np.degrees(np.arctan2(points["z"], np.hypot(points["x"], points["y"])))
    assert np.abs(elevations_deg - (-15 + 2.0 * points["ring"])).max() < 0.01
    assert set(points["ring"]) == set(range(16)) and not points["intensity"].any()
    assert points["time"][0] == 0 and set(points["time"][1:]) == {np.float32(1e-9)}

    replay = dashboard("open", path)
    wait_until(lambda: not replay.get_json("/api/files")["playback"]["playing"], "the end of the replay")
    assert_same_points(export_cloud(replay, LIDAR), points)
    # The placeholder is no measurement, so the scan has no intensities, as it had none live.
    assert not replay.get_json(f"/api/sensors/{LIDAR}/scan")["intensities"]


def wait_for_wall_colours(top_view, front, back):
    wait_until(
        lambda: (
            match_colour(top_view.get_colour_at(5, 1), front)
            and match_colour(top_view.get_colour_at(-3, 1), back)
        ),
        f"the colours {front} and {back}",
    )


def test_page_colours_a_stopped_recording_by_any_field_and_by_rgb(dashboard, view, tmp_path):
    points = make_ouster_points()
    # The name of a field is the user's text.
    points.dtype.names = [name.replace("noise", "<b>noise") for name in points.dtype.names]
    server = dashboard("open", write_recording(tmp_path / "ouster.bag", points))
    wait_until(lambda: not server.get_json("/api/files")["playback"]["playing"], "the end of the replay")
    top_view = TopView(view, server, "scan=false&palette=rainbow&size=4&colour=rgb")
    window = top_view.window
    wait_for_wall_colours(top_view, (255, 128, 0), (0, 64, 192))
    top_view.click(5, -1)
    assert window.get_text("picked-field") == "rgb = 255, 128, 0"

    select_option(window, "Colour", "Field: <b>noise")
    wait_for_wall_colours(top_view, (255, 0, 255), (255, 0, 0))
    assert "<b>noise" in window.get_text("legend") and window.get_text("high") == "40000"

    # A float32 cannot tell these two times apart.
    top_view.page.get_by_role("button", name="Pause").first.click()
    select_option(window, "Colour", "Field: timestamp")
    wait_until(lambda: window.get_text("high") == "1700000000.1")
    wait_for_wall_colours(top_view, (255, 0, 255), (255, 0, 0))
    top_view.click(5, -1)
    assert window.get_text("picked-field") == "timestamp = 1700000000.1"
    wait_until(lambda: "field=timestamp" in window.get_url())


def test_page_colours_a_live_lidar_by_ring_and_reports_a_missing_field(live, view):
    points = make_room_points(heights=[0.0])
    points[:, 2] = np.hypot(points[:, 0], points[:, 1]) * np.tan(
        np.radians(np.where(points[:, 0] > 0, 15, -15))
    )
    top_view = TopView(view, live(points=points)[1], "scan=false&palette=rainbow&colour=field&field=noise")
    wait_until(lambda: "no field noise" in top_view.window.get_text("legend"))
    select_option(top_view.window, "Colour", "Field: ring")
    wait_until(
        lambda: "ring" in top_view.window.get_text("legend") and top_view.window.get_number("high") == 15
    )
    wait_for_wall_colours(top_view, (255, 0, 255), (255, 0, 0))


def test_binary_stream_has_only_the_selected_field(dashboard, tmp_path):
    points = make_ouster_points()
    server = dashboard("open", write_recording(tmp_path / "ouster.bag", points))
    wait_until(lambda: not server.get_json("/api/files")["playback"]["playing"], "the end of the replay")
    with server.open_websocket("/ws") as socket:

        def receive_sample_size():
            # The first byte is the index of the message's variant.
            return len(
                wait_until(lambda: (message := socket.recv(TIMEOUT_S))[0] == 0 and message, "a sample")
            )

        sizes = [receive_sample_size()]
        for name in ["t", "ring", "unknown"]:
            socket.send(json.dumps({"select_field": {"named": name}}))
            sizes.append(receive_sample_size())
    # The differences between random values below 200 take 9 bits.
    added_bits = (np.array(sizes[1:]) - sizes[0]) * 8 / np.count_nonzero(points["x"])
    assert added_bits == pytest.approx([9.3, 9.3, 0], abs=0.3)
