"""Settings for the built-in simulator, and servers that run it in repeatable steps."""

import json

import lidarscope

START_NANOS = 1_700_000_000 * 10**9
SLICE_NANOS = 102_000_000

NOISY_LIDAR = {
    "SensorType": 6,
    "Enabled": True,
    "NumberOfChannels": 8,
    "PointsPerSecond": 28_800,
    "VerticalFOVUpper": 7,
    "VerticalFOVLower": -7,
    "HorizontalFOVStart": -180,
    "HorizontalFOVEnd": 180,
    "Z": -1,
    "DataFrame": "SensorLocalFrame",
    "Lidarscope": {"RangeNoise": 0.002},
}


def write_settings(directory, mode="Multirotor", lidars=None, **keys):
    """Writes settings with one vehicle, `Craft`. `lidars` maps each name to its changes to `NOISY_LIDAR`."""
    sensors = {name: {**NOISY_LIDAR, **changes} for name, changes in (lidars or {"Lidar": {}}).items()}
    vehicle = {"VehicleType": "PhysXCar" if mode == "Car" else "SimpleFlight", "Sensors": sensors}
    path = directory / "settings.json"
    path.write_text(json.dumps({"SimMode": mode, "Vehicles": {"Craft": vehicle}, **keys}))
    return path


def start_simulator(settings_path, **flags):
    """Starts a seeded, paused simulator in the 12 by 8 m room."""
    flags = {"world": "room", "seed": 1, "start_paused": True, **flags}
    return lidarscope.start_server("sim", settings=settings_path, rpc="127.0.0.1:0", **flags)
