"""Pause-and-step loops: no stale sample, and repeatable runs."""

import os
import subprocess

import lidarscope
import numpy as np
import pytest
from harness import ROOT, TOOLS
from simulated_runs import SLICE_NANOS, START_NANOS, start_simulator, write_settings

CLIENT_STEP_COUNT = int(os.environ.get("LIDARSCOPE_STEP_COUNT", 40))


def list_contents(frame):
    return [
        array.tobytes() for array in (frame.points, frame.pose, frame.scan.ranges, *frame.fields.values())
    ]


def run_episode(server, step_count=8):
    frames = []
    for _ in range(step_count):
        server.steer_vehicle("Craft", forward=0.3, turn_left=0.5)
        frames.append(server.step_simulator())
    return frames


def run_client_loop(mode, port, url):
    script = [ROOT / "tests" / "stepping_scripts.py", "client", mode, port, url]
    command = [TOOLS / "airsim" / "bin" / "python", *map(str, script), str(CLIENT_STEP_COUNT)]
    result = subprocess.run(
        command, capture_output=True, text=True, env={**os.environ, "PYTHONPATH": ROOT / "python"}
    )
    assert result.returncode == 0, result.stderr
    return result.stdout.splitlines()


@pytest.mark.parametrize("mode", ["Multirotor", "Car"])
def test_users_client_steps_and_gets_that_steps_sample_repeatably(tmp_path, mode):
    """The script compares each frame with the client's own `getLidarData`."""
    settings_path, runs = write_settings(tmp_path, mode, ClockSpeed=10), []
    for _ in range(2):
        with start_simulator(settings_path, cast_time=1) as simulator:
            port = simulator.get_rpc_port()
            with lidarscope.start_server("connect", f"127.0.0.1:{port}") as server:
                runs.append(run_client_loop(mode, port, server.url))
    assert [line.split()[0] for line in runs[0]] == [str(index + 1) for index in range(CLIENT_STEP_COUNT)]
    assert runs[0] == runs[1]


def test_every_route_has_the_steps_sample_when_the_step_returns(tmp_path):
    with start_simulator(write_settings(tmp_path)) as server:
        for index in range(1, 31):
            assert server.request_json("POST", "/api/sim/step")["paused"]
            for route in ["Lidar/scan", "Odometry/latest", "Imu/latest"]:
                header = server.request_json("GET", f"/api/sensors/Craft.{route}")["header"]
                assert (int(header["timestamp_nanos"]), header["valid"]) == (
                    START_NANOS + index * SLICE_NANOS,
                    True,
                )


def test_long_step_skips_no_sample_and_ends_on_one(tmp_path):
    with start_simulator(
        write_settings(tmp_path, lidars={"Lidar": {"RotationsPerSecond": 2}}), imu_rate=100
    ) as server:
        frame = server.step_simulator(seconds=5)
        assert (frame.sequence, frame.timestamp_nanos, frame.coverage) == (
            50,
            START_NANOS + 50 * SLICE_NANOS,
            1,
        )
        sensors = {sensor["id"]: sensor for sensor in server.list_sensors()}
        assert [sensor["dropped"] for sensor in sensors.values()] == [0, 0, 0]
        assert sensors["Craft.Imu"]["header"]["sequence"] >= 510


@pytest.mark.parametrize(
    ("mode", "flags"),
    [
        ("Multirotor", {}),
        ("Car", {}),
        ("Multirotor", {"dialect": "cosys"}),
        ("Multirotor", {"frame_rate": 7}),
    ],
)
def test_seeded_reset_repeats_an_episode(tmp_path, mode, flags):
    """The first episode starts at an arbitrary time, because the simulator is not started paused."""
    with start_simulator(write_settings(tmp_path, mode), start_paused=False, **flags) as server:
        server.get_frame()
        server.request_json("PATCH", "/api/sim", {"paused": True})
        episodes = []
        for _ in range(2):
            server.request_json("POST", "/api/sim/reset")
            episodes.append([list_contents(frame) for frame in run_episode(server)])
    assert episodes[0] == episodes[1]
    assert episodes[0][0] != episodes[0][1]


def test_equal_lidars_of_two_seeds_or_names_have_different_noise(tmp_path):
    settings_path, clouds = write_settings(tmp_path, lidars={"A": {}, "B": {}}), []
    for seed in [1, 2]:
        with start_simulator(settings_path, seed=seed) as server:
            clouds += [server.step_simulator("Craft.A").points, server.get_frame("Craft.B").points]
    for cloud in clouds[1:]:
        assert np.std(np.linalg.norm(cloud, axis=1) - np.linalg.norm(clouds[0], axis=1)) == pytest.approx(
            0.002 * 2**0.5, rel=0.1
        )


def test_step_without_a_sample_is_an_error_and_adds_no_sample(tmp_path):
    with start_simulator(write_settings(tmp_path)) as server:
        frame = server.step_simulator()
        server.request_json("POST", "/api/sim/step?seconds=0.03")
        with pytest.raises(lidarscope.LidarscopeError, match="Craft.Lidar gave no sample in this step"):
            server.wait_for_step()
        assert server.wait_for_step(allow_repeat=True).sequence == frame.sequence == 1
        assert server.step_simulator().timestamp_nanos == START_NANOS + 2 * SLICE_NANOS


def test_invalid_steps_are_refused(tmp_path):
    with start_simulator(write_settings(tmp_path)) as server:
        for seconds in [-1, float("nan"), 1e9]:
            with pytest.raises(lidarscope.LidarscopeError, match="must be from 0 to 3600"):
                server.step_simulator(seconds=seconds)
        server.request_json("POST", "/api/sensors/Craft.Lidar/stop")
        for step in [server.step_simulator, server.wait_for_step]:
            with pytest.raises(lidarscope.LidarscopeError, match="Craft.Lidar is stopped") as error:
                step()
            assert error.value.status == 409
        assert server.request_json("GET", "/api/sim")["seconds"] == 0
