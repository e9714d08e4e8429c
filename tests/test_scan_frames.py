"""The scan's frame, `--angle-step auto` and `--merge-scans`, from the command line to the outputs."""

import numpy as np
import pytest
from harness import run_cli, wait_until
from mcap.reader import make_reader
from mock_airsim import LIDAR, make_room_points, make_settings
from recordings import RecordingBuilder, run_scan
from test_record import decode_topics

PITCH_RAD = np.radians(12)


def get_scan(server, sensor_id=LIDAR):
    return server.get_json(f"/api/sensors/{sensor_id}/scan")


def pitch_nose_down(simulator):
    """Pitches the drone in a room whose floor is 0.6 m below it."""
    floor = make_room_points(heights=(-0.6,)) * [0.5, 0.5, 1]
    points = np.concatenate([make_room_points(heights=(0.0,)), floor])
    cos, sin = np.cos(PITCH_RAD), np.sin(PITCH_RAD)
    simulator.orientation = (np.cos(PITCH_RAD / 2), 0, -np.sin(PITCH_RAD / 2), 0)
    simulator.set_points(points @ np.array([[cos, 0, sin], [0, 1, 0], [-sin, 0, cos]]))


def test_a_pitched_lidar_is_binned_level_live_and_in_its_recording(mock_airsim, dashboard, tmp_path):
    simulator, path = mock_airsim(), tmp_path / "pitched.mcap"
    pitch_nose_down(simulator)
    server = dashboard("connect", simulator.address, "--record", path)
    server.wait_for_sensor(LIDAR, lambda sensor: sensor["header"]["sequence"] > 2)
    scan = get_scan(server)
    assert (scan["scan_frame"], scan["ranges"][180]) == ("level", pytest.approx(5, abs=0.01))
    assert scan["scan_pose"]["orientation"][1] == pytest.approx(-np.sin(PITCH_RAD / 2), abs=1e-5)
    assert (
        server.request("GET", f"/api/sensors/{LIDAR}/scan.csv").headers["x-lidarscope-scan-frame"] == "level"
    )
    server.stop()

    assert run_scan(path)[0][-1]["ranges"] == scan["ranges"]
    tilted = run_scan(path, "--scan-frame", "sensor")[0][-1]
    assert (tilted["scan_frame"], tilted["ranges"][180] < 3) == ("sensor", True)
    with open(path, "rb") as file:
        messages = make_reader(file).iter_messages()
        topics = {channel.topic for _, channel, message in messages if b"Lidar1_level\0" in message.data}
    assert topics == {"/tf", "/Drone1/Lidar1/scan"}


def test_the_auto_step_removes_the_warning_about_coarse_rays(live):
    _, server = live(config=make_settings(PointsPerSecond=10_000))
    assert "angle-step to auto" in server.wait_for_sensor(LIDAR)["warnings"][0]
    sensor = server.request_json("PATCH", f"/api/sensors/{LIDAR}", {"scan": {"angle_step": "auto"}})
    assert (sensor["warnings"], len(get_scan(server)["ranges"])) == ([], 62)
    assert 'angle_step = "auto"' in server.request("GET", "/api/config.toml").text


def test_merged_scans_are_one_further_sensor_in_the_vehicle_frame(live):
    config = make_settings(("Front", "Rear"))
    sensors = config["Vehicles"]["Drone1"]["Sensors"]
    sensors["Rear"] = {**sensors["Rear"], "X": 0, "Y": 0, "Z": 0, "Roll": 0, "Pitch": 0, "Yaw": 180}
    _, server = live("--merge-scans", "ring=Drone1.Front,Drone1.Rear", config=config)
    merged = server.wait_for_sensor("ring")
    assert (merged["vehicle"], len(server.get_json("/api/sources"))) == ("Drone1", 1)
    wait_until(
        lambda: server.get_json("/api/sensors/ring")["points"] == 2 * 1440, "the points of both lidars"
    )
    scan = get_scan(server, "ring")
    assert (scan["scan_frame"], scan["ranges"][180]) == ("base-link", pytest.approx(5, abs=0.01))


def test_merged_sensor_has_increasing_stamps_and_counts_the_instants_that_both_lidars_skip(live, tmp_path):
    path = tmp_path / "merged.mcap"
    # The first listed lidar is the later one in the settings, so its first sample usually arrives second.
    flags = ["--merge-scans", "ring=Drone1.Rear,Drone1.Front", "--record", path]
    _, server = live(*flags, config=make_settings(("Front", "Rear")), skipped_indices=range(10, 19))
    merged = server.wait_for_sensor("ring", lambda sensor: sensor["header"]["sequence"] > 15)
    assert merged["dropped"] == server.get_json("/api/sensors/Drone1.Rear")["dropped"] == 9
    assert {row["kind"] for row in server.get_timeline() if row["sensor_id"] == "ring"} == {
        "valid",
        "dropped",
    }
    server.stop()
    stamps = [
        (scan.header.stamp.sec, scan.header.stamp.nanosec) for scan in decode_topics(path)["/ring/scan"]
    ]
    assert stamps == sorted(set(stamps))


def test_merge_of_unknown_lidars_is_reported(live):
    _, server = live("--merge-scans", "ring=x,y")
    wait_until(lambda: "no sensor has the id x or y" in server.read_log())


@pytest.mark.parametrize(
    ("heights_m", "has_transform", "expected"),
    [
        ((-1, 0, 1), True, "level"),
        ((-1, 0, 1), False, "sensor"),
        ((0,), True, "sensor"),
        ((-3, -2), True, "sensor"),
    ],
)
def test_recorded_topic_keeps_the_frame_that_its_channels_allow(tmp_path, heights_m, has_transform, expected):
    builder = RecordingBuilder(2)
    for tick in range(4):
        builder.add_point_cloud2("/points", tick, make_room_points(heights=heights_m))
        if has_transform:
            builder.add_transform("/tf", tick, "map", "lidar", (0, 0, 0), yaw=0.1 * (tick % 2))
    builder.write_mcap(tmp_path / "input.mcap")
    assert [line["scan_frame"] for line in run_scan(tmp_path / "input.mcap")[0]] == [expected] * 4


@pytest.mark.parametrize("value", ["ring", "ring=a", "=a,b", "ring=a,a", "ring=a,ring"])
def test_a_malformed_merge_is_a_usage_error(value):
    result = run_cli("connect", "--merge-scans", value)
    assert (result.returncode, "invalid value" in result.stderr) == (2, True)
