"""A mock AirSim RPC server, implemented with Python's msgpack independently of the product.

A slice is replaced only after it has been read, so CPU load alone cannot cause a dropped slice.
"""

import contextlib
import json
import socket
import threading
import time

import msgpack
import numpy as np

PERIOD_NANOS = 100_000_000
START_NANOS = 1_800_000_000_000_000_000
LIDAR, ODOMETRY, IMU = "Drone1.Lidar1", "Drone1.Odometry", "Drone1.Imu"

# With this orientation, the sensor's axes coincide with the world's.
FACING_EAST = (0.5**0.5, 0, 0, 0.5**0.5)


def make_settings(lidar_names=("Lidar1",), **overrides):
    lidar = {
        "SensorType": 6,
        "Enabled": True,
        "DataFrame": "SensorLocalFrame",
        "VerticalFOVUpper": 15,
        "VerticalFOVLower": -15,
        **overrides,
    }
    drone = {"VehicleType": "SimpleFlight", "Sensors": dict.fromkeys(lidar_names, lidar)}
    return {"SettingsVersion": 1.2, "SimMode": "Multirotor", "Vehicles": {"Drone1": drone}}


def make_room_points(column_count=1440, heights=(-1.0, -0.5, 0.0, 0.5, 1.0)):
    """Returns points on walls at x = -3, x = 5, y = -2 and y = 4, with x forward, y left and z up."""
    bearings = (np.arange(column_count) + 0.5) * 2 * np.pi / column_count
    cos, sin = np.cos(bearings), np.sin(bearings)
    ranges = np.minimum(np.where(cos > 0, 5, -3) / cos, np.where(sin > 0, 4, -2) / sin)
    return np.concatenate([np.stack([ranges * cos, ranges * sin, 0 * cos + z], axis=1) for z in heights])


def pack_value(value):
    return msgpack.packb(value, use_single_float=True)


class MockAirSim:
    """A mock server whose attributes tests modify while it runs. `position` is north, east, down."""

    def __init__(self, points=None, config=None, dialect="airsim", skipped_indices=(), port=0):
        self.config, self.dialect, self.skipped_indices = config or make_settings(), dialect, skipped_indices
        self.position, self.orientation = (0, 0, 0), FACING_EAST
        self.slice_index, self.paused, self.frozen = 0, False, False
        # Maps `method` or `(method, first_argument)` to a function of `(call_id, connection)` that sends the
        # response instead of the default handler.
        self.response_overrides = {}
        self.called_methods, self.connections, self.first_read_time = set(), [], None
        self.set_points(make_room_points() if points is None else points)
        self.listener = socket.create_server(("127.0.0.1", port))
        self.port = self.listener.getsockname()[1]
        self.address = f"127.0.0.1:{self.port}"
        threading.Thread(target=self.accept_connections, daemon=True).start()

    def set_points(self, points):
        """Sets the lidar's cloud. Converts `points` from z up to AirSim's z down."""
        labels = np.where(points[:, 0] > 0, "Front", "Back") if self.dialect == "cosys" else points[:, 0] > 0
        labels = labels.tolist() if self.dialect == "cosys" else labels.astype(int).tolist()
        self.packed_cloud = pack_value((points * [1, -1, -1]).ravel().tolist()), pack_value(labels)

    def close(self):
        for open_socket in [self.listener, *self.connections]:
            with contextlib.suppress(OSError):
                open_socket.shutdown(socket.SHUT_RDWR)
            open_socket.close()

    def accept_connections(self):
        with contextlib.suppress(OSError):
            while True:
                self.connections.append(self.listener.accept()[0])
                threading.Thread(
                    target=self.serve_connection, args=self.connections[-1:], daemon=True
                ).start()

    def serve_connection(self, connection):
        unpacker = msgpack.Unpacker()
        with contextlib.suppress(OSError), connection:
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while data := connection.recv(4096):
                unpacker.feed(data)
                for _, call_id, method, arguments in unpacker:
                    self.called_methods.add(method)
                    if override := self.response_overrides.get(method) or self.response_overrides.get(
                        (method, *arguments[:1])
                    ):
                        override(call_id, connection)
                    elif (result := self.pack_result(method)) is None:
                        error = f"rpclib: server could not find function '{method}'"
                        make_error_override(error)(call_id, connection)
                    else:
                        connection.sendall(b"\x94\x01" + pack_value(call_id) + b"\xc0" + result)

    def pack_struct(self, **fields):
        """Packs a struct in the dialect's encoding. The values of `fields` are already packed."""
        if self.dialect == "colosseum":
            return bytes([0x90 + len(fields)]) + b"".join(fields.values())
        return bytes([0x80 + len(fields)]) + b"".join(
            pack_value(name) + value for name, value in fields.items()
        )

    def pack_pose(self, position, orientation):
        def pack_vector(axes, values):
            return self.pack_struct(
                **{f"{a}_val": pack_value(float(v)) for a, v in zip(axes, values, strict=True)}
            )

        return self.pack_struct(
            position=pack_vector("xyz", position), orientation=pack_vector("wxyz", orientation)
        )

    def pack_timestamp(self, is_lidar):
        is_due = self.first_read_time and time.monotonic() - self.first_read_time > 0.085
        if is_lidar and is_due and not (self.paused or self.frozen):
            self.slice_index, self.first_read_time = self.slice_index + 1, None
            while self.slice_index in self.skipped_indices:
                self.slice_index += 1
        if is_lidar and not self.first_read_time:
            self.first_read_time = time.monotonic()
        return pack_value(START_NANOS + self.slice_index * PERIOD_NANOS)

    def pack_result(self, method):
        """Returns `None` for a method that the mock does not implement."""
        pose = self.pack_pose(self.position, self.orientation)
        if method == "getLidarData":
            (points, labels), stamp = self.packed_cloud, self.pack_timestamp(is_lidar=True)
            if self.dialect == "cosys":
                mount = self.pack_pose((0, 0, 0), (1, 0, 0, 0))
                return self.pack_struct(time_stamp=stamp, point_cloud=points, groundtruth=labels, pose=mount)
            return self.pack_struct(time_stamp=stamp, point_cloud=points, pose=pose, segmentation=labels)
        if method == "getMultirotorState":
            empty, stamp = self.pack_struct(), self.pack_timestamp(is_lidar=False)
            return self.pack_struct(
                collision=empty, kinematics_estimated=pose, gps_location=empty, timestamp=stamp
            )
        return {
            "getServerVersion": pack_value(1),
            "getSettingsString": pack_value(json.dumps(self.config)),
            "simIsPaused": pack_value(self.paused),
            "simGetVehiclePose": pose,
        }.get(method)


def make_error_override(message):
    """Returns a response override that sends the RPC error `message`."""
    return lambda call_id, connection: connection.sendall(pack_value([1, call_id, message, None]))


def send_http_response(_, connection):
    connection.sendall(b"HTTP/1.1 400 Bad Request\r\n\r\n")


def send_truncated_response(call_id, connection):
    connection.sendall(pack_value([1, call_id, None, {"time_stamp": 1, "point_cloud": [1.0] * 300}])[:700])
    connection.shutdown(socket.SHUT_RDWR)
