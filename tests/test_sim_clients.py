"""The real `airsim` and `cosysairsim` Python clients against `lidarscope sim`, in the 12 by 8 m room."""

import json
import subprocess

import numpy as np
import pytest
from harness import ROOT, TOOLS
from pytest import approx

for_each_client = pytest.mark.parametrize(
    ("client", "dialect"), [("airsim", "airsim"), ("cosysairsim", "cosys")]
)

LEVEL_LIDAR = {
    "SensorType": 6,
    "Enabled": True,
    "NumberOfChannels": 1,
    "VerticalFOVUpper": 0,
    "VerticalFOVLower": 0,
    "PointsPerSecond": 7200,
    "Z": -1,
    "DataFrame": "SensorLocalFrame",
}


@pytest.fixture
def run_client_script(dashboard, tmp_path):
    def run_script(client, dialect, script, mode, vehicle_type):
        vehicle = {"VehicleType": vehicle_type, "Sensors": {"Level": LEVEL_LIDAR}}
        settings_path = tmp_path / "settings.json"
        settings_path.write_text(
            json.dumps({"SimMode": mode, "ClockSpeed": 2, "Vehicles": {"Craft": vehicle}})
        )
        flags = ["--world", "room", "--settings", settings_path, "--dialect", dialect, "--rpc", "127.0.0.1:0"]
        server = dashboard("sim", *flags)
        port = server.get_json("/api/sim")["rpc"].rsplit(":")[1]
        command = [
            TOOLS / client / "bin" / "python",
            ROOT / "tests" / "airsim_client_scripts.py",
            client,
            script,
            port,
        ]
        result = subprocess.run(command, capture_output=True, text=True, timeout=100, check=False)
        assert result.returncode == 0, result.stderr
        assert "Connected!" in result.stdout
        assert "mismatch" not in result.stdout + result.stderr
        server.wait_for_sensor("Craft.Level")
        return json.loads(result.stdout.splitlines()[-1])

    return run_script


def get_extent(cloud):
    """Returns the extent of `cloud` in metres: backward, left, forward and right."""
    points = np.reshape(cloud["points"], (-1, 3))[:, :2]
    return [*-points.min(axis=0), *points.max(axis=0)]


@for_each_client
def test_script_flies_a_path_teleports_pauses_and_reads_a_lidar(run_client_script, client, dialect):
    observations = run_client_script(client, dialect, "fly", "Multirotor", "SimpleFlight")
    assert (
        observations["landed"],
        observations["took_off"],
        observations["flew"],
        observations["flying"],
    ) == (0, True, True, 1)
    assert observations["position"] == approx([-1, -2, -1.5], abs=0.03)
    # The drone faces east, 2 m west and 1 m south of the room's centre.
    assert get_extent(observations["cloud"]) == approx([4, 5, 8, 3], abs=0.03)
    assert observations["cloud"]["position"] == approx(
        [0, 0, -1] if dialect == "cosys" else [-1, -2, -2.5], abs=0.03
    )
    assert observations["gravity"] == approx([0, 0, -9.8])
    assert observations["cancelled_move"] is False
    assert observations["teleported"] == approx([1, 2, -1], abs=0.001)
    assert observations["pillar"] == approx([2, 3.4, 0])
    assert (observations["paused"], observations["stepped_nanos"]) == (True, 300_000_000)
    assert "No lidar with name Nope exist on vehicle" in observations["error"]
    assert observations["after_reset"] == approx([0, 0, -0.3])


@for_each_client
def test_script_drives_a_car_into_a_wall(run_client_script, client, dialect):
    observations = run_client_script(client, dialect, "drive", "Car", "PhysXCar")
    assert observations["hit"] == "walls"
    assert 0 < observations["top_speed"] < 3.1
    assert observations["position"] == approx([2, 0, -0.3], abs=0.001)
    assert get_extent(observations["cloud"]) == approx([6, 6, 2, 6], abs=0.001)
