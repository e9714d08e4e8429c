"""A mock simulator with each vehicle type's timing, and with known ground truth.

Vehicles drive a circle at constant speed inside a cylindrical wall, above flat ground. The clock follows
wall time, but waits for a client that is late, so CPU load alone cannot cause a dropped sample.
All vectors are north, east, down.
"""

import json
import threading
import time

import numpy as np
from mock_airsim import START_NANOS, MockAirSim, pack_value

WALL_RADIUS_M, PATH_RADIUS_M, HEIGHT_M, SPEED_M_S = 35.0, 12.0, 2.0, 7.0
YAW_RATE_RAD_S = SPEED_M_S / PATH_RADIUS_M
GRAVITY_M_S2 = np.array([0, 0, 9.80665])
PERIOD_S, FRAME_S, MAVLINK_INTERVAL_S = 0.1, 0.02, 0.03
RAYS_PER_ROTATION = 600
MODES = {"PhysXCar": "Car", "ComputerVision": "ComputerVision"}
STATE_METHODS = {
    "Multirotor": "getMultirotorState",
    "Car": "getCarState",
    "ComputerVision": "getComputerVisionState",
}
IDENTITY_POSE = {"position": {}, "orientation": {"w_val": 1.0}}


def to_fields(values, axes="xyz"):
    return {f"{axis}_val": float(value) for axis, value in zip(axes, values, strict=True)}


def to_nanos(time_s):
    return START_NANOS + round(time_s * 1e9)


def get_position(time_s):
    """The circle's centre is the origin of the world, and the vehicle turns clockwise as seen from above."""
    return PATH_RADIUS_M * np.array([np.cos(YAW_RATE_RAD_S * time_s), np.sin(YAW_RATE_RAD_S * time_s), 0])


class MockVehicle(MockAirSim):
    """Each vehicle of `names` has the lidar Lidar1. Its poses are relative to `spawn`."""

    def __init__(
        self, vehicle_type="SimpleFlight", dialect="airsim", casting_s=0.0, pitch_deg=0.0, channel_count=1
    ):
        self.vehicle_type, self.mode, self.pitch_rad = (
            vehicle_type,
            MODES.get(vehicle_type, "Multirotor"),
            np.radians(pitch_deg),
        )
        # A stepped clock stands still while rays are cast.
        self.casting_s = 0.0 if vehicle_type in ("SimpleFlight", "ArduCopter") else casting_s
        self.elevations_rad = np.radians(np.linspace(30, -30, channel_count) if channel_count > 1 else [0])
        self.names, self.spawn, self.mount = ["V1"], np.zeros(3), IDENTITY_POSE
        self.lock, self.time_s, self.advanced_at = threading.Lock(), 0.0, time.monotonic()
        self.read_sweep_index, self.read_pose_s, self.link_delay_s = 0, 0.0, 0.0
        lidar = {
            "SensorType": 6,
            "Enabled": True,
            "DataFrame": "SensorLocalFrame",
            "NumberOfChannels": channel_count,
        }
        lidar |= {
            "VerticalFOVUpper": np.degrees(self.elevations_rad[0]),
            "VerticalFOVLower": np.degrees(self.elevations_rad[-1]),
        }
        if dialect == "cosys":
            lidar |= {"MeasurementsPerCycle": RAYS_PER_ROTATION, "LimitPoints": False}
        else:
            lidar["PointsPerSecond"] = round(RAYS_PER_ROTATION / PERIOD_S) * channel_count
        config = {"SettingsVersion": 2.0 if dialect == "cosys" else 1.2, "SimMode": self.mode}
        config["Vehicles"] = {"V1": {"VehicleType": vehicle_type, "Sensors": {"Lidar1": lidar}}}
        super().__init__(config=config, dialect=dialect)

    def advance_clock(self):
        now = time.monotonic()
        limit_s = min(
            (self.read_sweep_index + 2) * PERIOD_S + self.casting_s - 1e-4,
            self.read_pose_s + 0.06 + 3 * self.link_delay_s,
        )
        self.time_s, self.advanced_at = (
            min(self.time_s + now - self.advanced_at, max(limit_s, self.time_s)),
            now,
        )

    def get_update_times(self):
        """Returns the times at which the latest update started, and at which the ground truth holds."""
        casting_start_s = self.time_s // PERIOD_S * PERIOD_S
        is_casting = self.time_s < casting_start_s + self.casting_s
        if self.mode == "Multirotor":
            return (casting_start_s,) * 2 if is_casting else (self.time_s,) * 2
        return (
            (casting_start_s, casting_start_s - FRAME_S)
            if is_casting
            else (self.time_s // FRAME_S * FRAME_S,) * 2
        )

    def get_rotation(self, time_s):
        yaw = YAW_RATE_RAD_S * time_s + np.pi / 2
        about_z = np.array([[np.cos(yaw), -np.sin(yaw), 0], [np.sin(yaw), np.cos(yaw), 0], [0, 0, 1]])
        cos, sin = np.cos(self.pitch_rad), np.sin(self.pitch_rad)
        return about_z @ np.array([[cos, 0, sin], [0, 1, 0], [-sin, 0, cos]])

    def get_kinematics(self, time_s):
        half_yaw, half_pitch, position = (
            (YAW_RATE_RAD_S * time_s + np.pi / 2) / 2,
            self.pitch_rad / 2,
            get_position(time_s),
        )
        about_z, about_y = (
            np.array([np.cos(half_yaw), np.sin(half_yaw)]),
            np.array([np.cos(half_pitch), np.sin(half_pitch)]),
        )
        (w, y), (z, negative_x) = np.outer(about_z, about_y)
        return {
            "position": to_fields(position - self.spawn),
            "orientation": to_fields((w, -negative_x, y, z), "wxyz"),
            "linear_velocity": to_fields(np.cross([0, 0, YAW_RATE_RAD_S], position)),
            "angular_velocity": to_fields(self.get_rotation(time_s).T @ [0, 0, YAW_RATE_RAD_S]),
            "linear_acceleration": to_fields(-(YAW_RATE_RAD_S**2) * position),
        }

    def get_specific_force(self, time_s):
        return self.get_rotation(time_s).T @ (-(YAW_RATE_RAD_S**2) * get_position(time_s) - GRAVITY_M_S2)

    def cast_rays(self, time_s, azimuths_rad):
        azimuth, elevation = np.meshgrid(azimuths_rad, self.elevations_rad)
        directions = np.dstack(
            [np.cos(azimuth) * np.cos(elevation), np.sin(azimuth) * np.cos(elevation), -np.sin(elevation)]
        )
        world = directions @ self.get_rotation(time_s).T
        planar = np.linalg.norm(world[..., :2], axis=2)
        along_m = world[..., :2] @ get_position(time_s)[:2] / planar
        wall_m = (np.sqrt(along_m**2 + WALL_RADIUS_M**2 - PATH_RADIUS_M**2) - along_m) / planar
        return directions * np.minimum(wall_m, HEIGHT_M / world[..., 2].clip(1e-9))[..., None]

    def get_lidar_data(self):
        index = self.read_sweep_index = max(0, int((self.time_s - self.casting_s) // PERIOD_S))
        if index == 0:
            return {"time_stamp": 0, "point_cloud": [], "pose": IDENTITY_POSE}
        pose_s = index * PERIOD_S - (0 if self.mode == "Multirotor" else FRAME_S)
        stamp_nanos = to_nanos(index * PERIOD_S + self.casting_s)
        if self.dialect == "cosys":
            points = self.cast_rays(pose_s, np.linspace(0, 2 * np.pi, RAYS_PER_ROTATION)).swapaxes(0, 1)
            labels = ["Wall"] * (points.size // 3)
            return {
                "time_stamp": stamp_nanos,
                "point_cloud": points.ravel().tolist(),
                "groundtruth": labels,
                "pose": self.mount,
            }
        # The head does not turn while rays are cast.
        ray_count = round(RAYS_PER_ROTATION * (1 - self.casting_s / PERIOD_S))
        points = self.cast_rays(
            pose_s, (index * ray_count + np.arange(ray_count)) * 2 * np.pi / RAYS_PER_ROTATION
        )
        return {
            "time_stamp": stamp_nanos,
            "point_cloud": points.ravel().tolist(),
            "pose": self.get_kinematics(pose_s),
        }

    def get_state(self):
        self.read_pose_s = self.time_s
        update_s, _ = self.get_update_times()
        if self.mode != "Multirotor":
            return {
                "kinematics_estimated": self.get_kinematics(update_s - FRAME_S),
                "timestamp": to_nanos(update_s),
            }
        estimate_s = (
            self.time_s // MAVLINK_INTERVAL_S * MAVLINK_INTERVAL_S
            if self.vehicle_type == "PX4Multirotor"
            else self.time_s
        )
        estimate = IDENTITY_POSE if self.vehicle_type == "ArduCopter" else self.get_kinematics(estimate_s)
        return {"kinematics_estimated": estimate, "timestamp": to_nanos(self.time_s)}

    def get_ground_truth(self):
        self.read_pose_s = self.time_s
        return self.get_kinematics(self.get_update_times()[1])

    def get_imu_data(self):
        time_s = self.get_update_times()[1]
        force = {"linear_acceleration": to_fields(self.get_specific_force(time_s))}
        return self.get_kinematics(time_s) | force | {"time_stamp": to_nanos(time_s)}

    def pack_result(self, method):
        handlers = {
            "getServerVersion": lambda: 4 if self.dialect == "cosys" else 1,
            "getSettingsString": lambda: json.dumps(self.config),
            "simIsPaused": lambda: False,
            "listVehicles": lambda: self.names,
            "getLidarData": self.get_lidar_data,
            "getImuData": self.get_imu_data,
            "simGetGroundTruthKinematics": self.get_ground_truth,
            "simGetObjectPose": lambda: (
                IDENTITY_POSE | {"position": to_fields(get_position(self.get_update_times()[1]))}
            ),
            STATE_METHODS[self.mode]: self.get_state,
        }
        with self.lock:
            self.advance_clock()
            result = pack_value(handlers[method]()) if method in handlers else None
        time.sleep(self.link_delay_s)
        return result
