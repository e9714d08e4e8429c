"""Livox clouds, odometry and IMUs in third-party recordings, and the inference of a lidar's scan frame."""

import io

import numpy as np
import pytest
from harness import run_cli
from pypcd4 import PointCloud
from recordings import RecordingBuilder, run_scan
from rosbags.highlevel import AnyReader

HALF_SQRT_2 = 0.5**0.5


def write_recording(builder, directory):
    if builder.ros_version == 2:
        return builder.write_ros2_bag(directory / "run")
    builder.write_bag(directory / "run.bag")
    return directory / "run.bag"


def get_latest(server, sensor_id):
    return server.get_json(f"/api/sensors/{sensor_id}/latest")


@pytest.mark.parametrize(
    ("ros_version", "package"),
    [(1, "livox_ros_driver"), (1, "livox_ros_driver2"), (2, "livox_ros_driver2"), (2, "livox_interfaces")],
)
def test_livox_cloud_keeps_every_field(ros_version, package, tmp_path, dashboard):
    points = [(0, 1.5, 2, 3, 255, 16, 0), (5, 0, 0, 0, 0, 0, 1), (4_000_000_001, -4, 5, 0.25, 7, 1, 3)]
    builder = RecordingBuilder(ros_version)
    builder.add_livox_cloud("/livox/lidar", 0, points, package)
    server = dashboard("open", write_recording(builder, tmp_path))
    cloud = PointCloud.from_fileobj(
        io.BytesIO(server.request("GET", "/api/sensors/livox.lidar/cloud.pcd").content)
    ).pc_data
    names = ["offset_time", "x", "y", "z", "reflectivity", "tag", "line"]
    assert cloud[names].tolist() == [points[0], points[2]]
    assert [cloud.dtype[name].str[1:] for name in names] == ["u4", "f4", "f4", "f4", "u1", "u1", "u1"]
    assert cloud["intensity"].tolist() == [255, 7]


@pytest.mark.parametrize("ros_version", [1, 2])
def test_odometry_and_imu_count_drops_and_survive_seeks(ros_version, tmp_path, dashboard):
    builder = RecordingBuilder(ros_version)
    builder.add_transform("/tf_static", 0, "map", "odom", (100, 0, 0), np.pi / 2)
    for tick in range(30):
        builder.add_laser_scan("/scan", tick, [1, 2, 3])
    for index in set(range(150)) - {50, 51}:
        builder.add_odometry("/robot/odom", index / 5, (index, 0, 0), velocity=(index, 1, 0), seq=index)
    for index in set(range(300)) - {30, 200, 201, 202}:
        builder.add_imu("/imu", index / 10, (index, 0, 9.5), yaw=np.pi / 2, seq=index)
    server = dashboard("open", write_recording(builder, tmp_path), "--paused")
    kinds = {sensor["id"]: sensor["kind"] for sensor in server.get_json("/api/sensors")}
    assert kinds == {"scan": "lidar", "robot.odom": "odometry", "imu": "imu"}

    for tick, odometry_dropped, imu_dropped in [(25, 2, 4), (2, 0, 0), (15, 2, 1)]:
        status = server.request_json("PATCH", "/api/playback", {"position_seconds": tick / 10 + 0.001})
        assert status["frames"] == 30
        for sensor_id, count in [("robot.odom", odometry_dropped), ("imu", imu_dropped)]:
            server.wait_for_sensor(sensor_id, lambda sensor, count=count: sensor["dropped"] == count)
        odometry = get_latest(server, "robot.odom")
        assert odometry["pose"]["position"] == pytest.approx([100, 5 * tick, 0])
        assert (odometry["linear_velocity"], odometry["angular_velocity"]) == ([5 * tick, 1, 0], [0, 0, 0.5])
        expected_imu = {
            "orientation": pytest.approx([0, 0, HALF_SQRT_2, HALF_SQRT_2]),
            "angular_velocity": [0, 0, 0.5],
            "linear_acceleration": [10 * tick, 0, 9.5],
            "variances": {"angular_velocity": 0.25, "linear_acceleration": 4},
        }
        imu = get_latest(server, "imu")
        assert {key: imu[key] for key in expected_imu} == expected_imu


def test_unmeasured_orientation_stays_unknown_through_a_recording(tmp_path, dashboard):
    builder = RecordingBuilder(2)
    for tick in range(3):
        builder.add_imu("/imu", tick, (1, 2, 3))
    path, copy_path = write_recording(builder, tmp_path), tmp_path / "copy.mcap"
    result = run_cli("scan", path)
    assert result.returncode == 1 and "the topics are: /imu (sensor_msgs/msg/Imu)" in result.stderr
    for arguments in [(path, "--record", copy_path), (copy_path,)]:
        server = dashboard("open", *arguments)
        server.wait_for_sensor("imu", lambda sensor: sensor["header"]["sequence"] == 3)
        imu = get_latest(server, "imu")
        assert (imu["orientation"], imu["linear_acceleration"]) == (None, [1, 2, 3])
        server.stop()
    with AnyReader([copy_path]) as reader:
        messages = [
            reader.deserialize(data, topic.msgtype)
            for topic, _, data in reader.messages()
            if "Imu" in topic.msgtype
        ]
    assert [message.orientation_covariance[0] for message in messages] == [-1] * 3


def test_motion_in_airsim_axes_is_converted(tmp_path, dashboard):
    """The vehicle is 1 m north, 2 m east and 3 m up, and faces east."""
    builder = RecordingBuilder(1)
    for child in ["odom", "imu"]:
        builder.add_transform("/tf_static", 0, "world_ned", child, (0, 0, 0))
    builder.add_odometry("/odom", 0, (1, 2, -3), yaw=np.pi / 2, velocity=(4, 5, 6))
    builder.add_imu("/imu", 0, (1, 2, -9.5), yaw=np.pi / 2)
    server = dashboard("open", write_recording(builder, tmp_path))
    odometry, imu = get_latest(server, "odom"), get_latest(server, "imu")
    assert odometry["pose"]["position"] == pytest.approx([2, 1, 3])
    assert (odometry["linear_velocity"], imu["linear_acceleration"]) == ([4, -5, -6], [1, -2, 9.5])
    assert np.abs([odometry["pose"]["orientation"][3], imu["orientation"][3]]) == pytest.approx([1, 1])


def add_ring_cloud(builder, tick, elevations_deg, has_ring=False, is_organised=False):
    """Adds 36 points for each channel. An elevation of NaN is a channel without returns."""
    elevations, azimuths = np.meshgrid(
        np.radians(elevations_deg), np.radians(range(0, 360, 10)), indexing="ij"
    )
    directions = [
        np.cos(elevations) * np.cos(azimuths),
        np.cos(elevations) * np.sin(azimuths),
        np.sin(elevations),
    ]
    builder.add_point_cloud2("/points", tick, 5 * np.stack(directions, -1).reshape(-1, 3))
    message = builder.entries[-1][2]
    if has_ring:
        message.data.view("<u4")[3::4] = np.repeat(range(len(elevations_deg)), 36)
        message.fields.append(builder.make_message("sensor_msgs/PointField", "ring", 12, 4, 1))
    if is_organised:
        message.height, message.width, message.row_step = len(elevations_deg), 36, 36 * 16


GROUND_ONLY_DEG = [-15, -13, -11, *[np.nan] * 13]
DOWNWARD_DEG = list(range(-45, -13, 2))


@pytest.mark.parametrize(
    ("elevations_deg", "options", "expected"),
    [
        ([GROUND_ONLY_DEG] * 10 + [range(-15, 16, 2)] * 10, {}, "level"),
        ([GROUND_ONLY_DEG], {"has_ring": True}, "level"),
        ([GROUND_ONLY_DEG], {"is_organised": True}, "level"),
        ([GROUND_ONLY_DEG], {"has_ring": True, "is_organised": True}, "level"),
        ([GROUND_ONLY_DEG], {}, "sensor"),
        ([[*DOWNWARD_DEG[:3], *[np.nan] * 13], DOWNWARD_DEG], {"has_ring": True}, "sensor"),
        ([DOWNWARD_DEG], {"is_organised": True}, "sensor"),
        ([[0]], {"has_ring": True}, "sensor"),
    ],
)
def test_scan_frame_follows_the_evidence_of_the_whole_topic(elevations_deg, options, expected, tmp_path):
    builder = RecordingBuilder(2)
    builder.add_transform("/tf_static", 0, "map", "lidar", (0, 0, 1))
    for tick, cloud_elevations_deg in enumerate(elevations_deg):
        add_ring_cloud(builder, tick, cloud_elevations_deg, **options)
    builder.write_mcap(tmp_path / "run.mcap")
    assert [line["scan_frame"] for line in run_scan(tmp_path / "run.mcap")[0]] == [expected] * len(
        elevations_deg
    )


@pytest.mark.parametrize(("transform_tick", "expected"), [(0, "level"), (400, "level"), (None, "sensor")])
def test_livox_scan_is_level_if_tf_ever_gives_its_orientation(transform_tick, expected, tmp_path):
    builder = RecordingBuilder(1)
    if transform_tick is not None:
        builder.add_transform("/tf", transform_tick, "map", "lidar", (0, 0, 1))
    for tick in [0, 400]:
        builder.add_livox_cloud("/livox/lidar", tick, [(0, 3, 0, -1, 0, 0, 0)])
    assert [line["scan_frame"] for line in run_scan(write_recording(builder, tmp_path))[0]] == [expected] * 2


def test_health_names_the_problems_of_the_current_sample_with_tf(tmp_path, dashboard):
    builder = RecordingBuilder(2)
    for tick in range(0, 40, 10):
        builder.add_transform("/tf", tick, "map", "lidar", (1, 0, 0))
        builder.add_point_cloud2("/points", tick, [[2, 0, 0]])
        builder.add_odometry("/odom", tick, (0, 0, 0))
    clouds = [message for _, topic, message in builder.entries if topic == "/points"]
    clouds[1].header.frame_id = "unknown"
    clouds[2].header.stamp.sec = 5
    server = dashboard("open", write_recording(builder, tmp_path), "--paused")
    for seconds, expected in [(1, {"no_transform"}), (2, {"clock_offset"}), (0, set())]:
        # A paused sensor is always healthy. At this speed, the next sample is due after 100 s.
        server.request_json(
            "PATCH", "/api/playback", {"position_seconds": seconds, "playing": True, "speed": 0.01}
        )
        for sensor_id, expected_reasons in [("points", expected), ("odom", set())]:
            reasons = server.get_json(f"/api/sensors/{sensor_id}")["health"]["reasons"]
            assert set(reasons) & {"no_transform", "clock_offset"} == expected_reasons
