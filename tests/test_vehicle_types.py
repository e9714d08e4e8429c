"""Scans, poses, odometry and IMU samples against ground truth, for each vehicle type and dialect."""

import itertools
import json

import numpy as np
import pytest
from harness import TIMEOUT_S, run_cli, wait_until
from mock_airsim import START_NANOS
from mock_vehicle import (
    IDENTITY_POSE,
    SPEED_M_S,
    WALL_RADIUS_M,
    YAW_RATE_RAD_S,
    MockVehicle,
    get_position,
    to_fields,
)
from test_record import decode_topics

# Converts a vector between x forward, y right, z down and x forward, y left, z up.
FLIP_AXES = np.array([1, -1, -1])


@pytest.fixture
def connect_vehicle(dashboard):
    mocks = []

    def connect(*flags, spawn=(0, 0, 0), **options):
        mocks.append(MockVehicle(**options))
        mocks[-1].spawn = np.array(spawn)
        return mocks[-1], dashboard("connect", mocks[-1].address, *flags)

    yield connect
    for mock in mocks:
        mock.close()


def collect_valid_samples(server, lidar_count):
    """Returns the valid samples of V1 by sensor name, until there are `lidar_count` of the lidar."""
    server.wait_for_sensor("V1.Imu")
    samples = {"Lidar1": [], "Odometry": [], "Imu": []}
    with server.open_websocket("/ws?format=json") as socket:
        while len(samples["Lidar1"]) < lidar_count:
            sample = json.loads(socket.recv(TIMEOUT_S))
            if sample["header"]["valid"]:
                samples[sample["header"]["sensor_id"].removeprefix("V1.")].append(sample)
    return samples


def get_time_s(sample):
    return (int(sample["header"]["timestamp_nanos"]) - START_NANOS) / 1e9


def get_position_error_m(sample):
    north_m, east_m, _ = get_position(get_time_s(sample))
    return np.linalg.norm(np.array(sample["pose"]["position"]) - [east_m, north_m, 0])


def get_wall_errors_m(sample):
    """Returns the distance of each measured beam's end from the wall, for a level scan."""
    scan, (x, y, z, w) = sample["scan"], sample["pose"]["orientation"]
    ranges_m = np.array(scan["ranges"], dtype=float)
    heading = np.arctan2(2 * (w * z + x * y), 1 - 2 * (y * y + z * z))
    angles = heading + scan["angle_min"] + scan["angle_increment"] * np.arange(len(ranges_m))
    ends_m = sample["pose"]["position"][:2] + ranges_m[:, None] * np.column_stack(
        [np.cos(angles), np.sin(angles)]
    )
    return abs(np.linalg.norm(ends_m, axis=1) - WALL_RADIUS_M)[np.isfinite(ranges_m)]


@pytest.mark.parametrize(
    ("vehicle_type", "dialect", "casting_s", "channel_count", "pitch_deg"),
    [
        ("SimpleFlight", "airsim", 0, 16, -25),
        ("SimpleFlight", "cosys", 0, 16, 12),
        ("ArduCopter", "airsim", 0, 1, 0),
        ("PX4Multirotor", "airsim", 0.03, 16, -12),
        ("PX4Multirotor", "airsim", 0.03, 16, -25),
        ("PX4Multirotor", "cosys", 0.015, 1, 0),
        ("PhysXCar", "airsim", 0.015, 1, 0),
        ("PhysXCar", "cosys", 0.03, 1, 0),
        ("ComputerVision", "cosys", 0, 1, 0),
    ],
)
def test_samples_match_ground_truth(
    connect_vehicle, vehicle_type, dialect, casting_s, channel_count, pitch_deg
):
    options = {"casting_s": casting_s, "channel_count": channel_count, "pitch_deg": pitch_deg}
    mock, server = connect_vehicle(vehicle_type=vehicle_type, dialect=dialect, **options)
    samples = collect_valid_samples(server, lidar_count=15)
    # Beyond 15 degrees of pitch only two sectors reach level, and the head may skip one while rays are cast.
    min_beam_count = 50 if casting_s and abs(pitch_deg) > 15 else 150
    for sample in samples["Lidar1"]:
        errors_m = get_wall_errors_m(sample)
        assert len(errors_m) > min_beam_count and errors_m.max() < 0.3
    # JSON has null for both a free and an unmeasured beam, and the CSV tells them apart.
    for _ in range(5):
        assert "inf" not in server.request("GET", "/api/sensors/V1.Lidar1/scan.csv").text

    for sample in samples["Odometry"]:
        assert abs(np.linalg.norm(sample["linear_velocity"]) - SPEED_M_S) < 0.01
        assert abs(np.linalg.norm(sample["angular_velocity"]) - YAW_RATE_RAD_S) < 0.001
    # The stamp and the pose come from two calls, between which the mock's clock runs on.
    assert np.median([get_position_error_m(sample) for sample in samples["Odometry"]]) < 0.05
    for sample in samples["Imu"]:
        np.testing.assert_allclose(
            sample["linear_acceleration"], mock.get_specific_force(0) * FLIP_AXES, atol=0.01
        )
    assert len(samples["Odometry"]) > 10 and len(samples["Imu"]) > 10
    assert [sensor["dropped"] for sensor in server.get_json("/api/sensors")] == [0, 0, 0]


@pytest.mark.parametrize("vehicle_type", ["SimpleFlight", "PX4Multirotor"])
def test_pose_matches_its_stamp_on_a_slow_link(connect_vehicle, vehicle_type):
    mock, server = connect_vehicle(vehicle_type=vehicle_type)
    # The vehicle moves 0.18 m between two calls.
    mock.link_delay_s = 0.025
    samples = collect_valid_samples(server, lidar_count=10)["Odometry"]
    assert np.median([get_position_error_m(sample) for sample in samples]) < 0.05


def test_pose_matches_its_stamp_when_a_physics_step_falls_between_two_calls(connect_vehicle):
    mock, server = connect_vehicle()

    def step_and_get_ground_truth():
        mock.time_s += 0.04
        return mock.get_kinematics(mock.time_s)

    with mock.lock:
        mock.advance_clock, mock.get_ground_truth = lambda: None, step_and_get_ground_truth
    collect_valid_samples(server, lidar_count=3)
    samples = collect_valid_samples(server, lidar_count=5)["Odometry"]
    assert max(get_position_error_m(sample) for sample in samples) < 0.001


def test_arducopter_state_call_is_not_used(connect_vehicle):
    """Each such call writes to Unreal's log."""
    mock, server = connect_vehicle(vehicle_type="ArduCopter")
    server.wait_for_sensor("V1.Odometry")
    assert "getMultirotorState" not in mock.called_methods


def test_imu_rate_raises_the_rate_of_the_imu_only_and_variances_follow_the_settings(connect_vehicle):
    _, server = connect_vehicle("--imu-rate", 200)
    server.wait_for_sensor("V1.Odometry", lambda sensor: sensor["header"]["sequence"] > 20)
    odometry, imu = server.get_json("/api/sensors")[1:]
    assert (odometry["configured_rate_hz"], imu["configured_rate_hz"]) == (25, 200)
    assert 7 < imu["header"]["sequence"] / odometry["header"]["sequence"] < 9
    # AirSim's defaults: 0.3 degrees per square root of an hour and 0.24 mg, at a physics step of 3 ms.
    expected = {"angular_velocity": 2.5385e-6, "linear_acceleration": 1.8465e-3}
    assert server.get_json("/api/sensors/V1.Imu/latest")["variances"] == pytest.approx(expected, rel=1e-3)
    assert "25..=200" in run_cli("connect", "--imu-rate", 500).stderr


def test_vehicle_added_at_run_time_is_read_and_one_that_is_removed_is_unlisted(connect_vehicle):
    mock, server = connect_vehicle()
    server.wait_for_sensor("V1.Lidar1")
    mock.names = ["V1", "Added"]
    server.wait_for_sensor("Added.Odometry")
    assert server.get_json("/api/sensors/V1.Lidar1")["dropped"] == 0
    mock.names = ["V1"]
    wait_until(lambda: server.request("GET", "/api/sensors/Added.Odometry").status_code == 404)


def test_spawn_point_that_differs_from_the_settings_is_measured(connect_vehicle):
    _, server = connect_vehicle(spawn=(100, -50, 0))
    server.wait_for_sensor("V1.Odometry")
    assert all(
        get_position_error_m(sample) < 1 for sample in itertools.islice(server.subscribe("V1.Odometry"), 5)
    )
    assert any("V1 spawned at" in warning for warning in server.get_json("/api/source")["warnings"])


def test_cosys_mount_that_a_script_moves_is_recorded(connect_vehicle, tmp_path):
    mock, server = connect_vehicle("--record", tmp_path / "run.mcap", dialect="cosys")
    server.wait_for_sensor("V1.Lidar1")
    mock.mount = IDENTITY_POSE | {"position": to_fields((0, 0, -1.5))}
    wait_until(lambda: server.get_json("/api/sensors/V1.Lidar1/latest")["pose"]["position"][2] > 1)
    assert server.stop() == 0
    topics = decode_topics(tmp_path / "run.mcap")
    (mount,) = [
        item.transform for item in topics["/tf_static"][-1].transforms if item.child_frame_id == "V1.Lidar1"
    ]
    assert mount.translation.z == 1.5
    clock_nanos = [message.clock.sec * 10**9 + message.clock.nanosec for message in topics["/clock"]]
    assert clock_nanos == sorted(set(clock_nanos)) and clock_nanos[0] >= START_NANOS
