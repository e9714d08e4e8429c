"""Builds third-party recordings with the rosbags and mcap libraries."""

import json

import numpy as np
from harness import run_cli
from mcap.writer import CompressionType
from mcap.writer import Writer as McapWriter
from rosbags.rosbag1 import Writer as BagWriter
from rosbags.rosbag2 import CompressionFormat, CompressionMode, StoragePlugin
from rosbags.rosbag2 import Writer as Ros2BagWriter
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

START_NANOS = 1_700_000_000 * 10**9
PERIOD_NANOS = 100_000_000
LIVOX_FIELDS = {
    "CustomPoint": "uint32 offset_time, float32 x, float32 y, float32 z, "
    "uint8 reflectivity, uint8 tag, uint8 line",
    "CustomMsg": "std_msgs/Header header, uint64 timebase, uint32 point_num, uint8 lidar_id, uint8[3] rsvd, "
    "CustomPoint[] points",
}


def run_scan(path, *flags):
    result = run_cli("scan", path, *flags)
    assert result.returncode == 0, result.stderr
    return [json.loads(line) for line in result.stdout.splitlines()], result.stderr


class RecordingBuilder:
    """Collects ROS 1 or ROS 2 messages, and writes them as a bag or an MCAP file."""

    def __init__(self, ros_version):
        self.ros_version, self.entries = ros_version, []
        self.typestore = get_typestore(Stores.ROS1_NOETIC if ros_version == 1 else Stores.ROS2_HUMBLE)
        if "tf2_msgs/msg/TFMessage" not in self.typestore.types:
            definition = "geometry_msgs/TransformStamped[] transforms"
            self.typestore.register(get_types_from_msg(definition, "tf2_msgs/msg/TFMessage"))

    def make_message(self, type_name, *fields):
        return self.typestore.types[type_name.replace("/", "/msg/")](*fields)

    def make_header(self, tick, frame_id, seq=0):
        stamp = self.make_message(
            "builtin_interfaces/Time", *divmod(START_NANOS + int(tick * PERIOD_NANOS), 10**9)
        )
        return self.make_message("std_msgs/Header", *[seq][: 2 - self.ros_version], stamp, frame_id)

    def add_message(self, topic, tick, message):
        self.entries.append((START_NANOS + int(tick * PERIOD_NANOS), topic, message))

    def add_point_cloud2(self, topic, tick, points, seq=0):
        """Adds a PointCloud2 with four bytes of padding per point, as PCL writes it."""
        data = np.column_stack([points, np.zeros(len(points))]).astype("<f4").view("u1").ravel()
        fields = [
            self.make_message("sensor_msgs/PointField", name, 4 * i, 7, 1) for i, name in enumerate("xyz")
        ]
        layout = (1, len(points), fields, False, 16, len(data), data, True)
        self.add_message(
            topic,
            tick,
            self.make_message("sensor_msgs/PointCloud2", self.make_header(tick, "lidar", seq), *layout),
        )

    def add_point_cloud(self, topic, tick, points):
        points = [self.make_message("geometry_msgs/Point32", *point) for point in points]
        self.add_message(
            topic,
            tick,
            self.make_message("sensor_msgs/PointCloud", self.make_header(tick, "lidar"), points, []),
        )

    def add_livox_cloud(self, topic, tick, points, package="livox_ros_driver2"):
        """Each point is (offset_time, x, y, z, reflectivity, tag, line)."""
        for name, fields in LIVOX_FIELDS.items():
            self.typestore.register(get_types_from_msg(fields.replace(", ", "\n"), f"{package}/msg/{name}"))
        points = [self.make_message(f"{package}/CustomPoint", *point) for point in points]
        fields = (START_NANOS, len(points), 192, np.zeros(3, "u1"), points)
        self.add_message(
            topic, tick, self.make_message(f"{package}/CustomMsg", self.make_header(tick, "lidar"), *fields)
        )

    def add_laser_scan(self, topic, tick, ranges):
        limits = (-0.5, 0.5, 1 / (len(ranges) - 1), 0, 0.1, 0.125, 30)
        arrays = (np.float32(ranges), np.float32([]))
        self.add_message(
            topic,
            tick,
            self.make_message("sensor_msgs/LaserScan", self.make_header(tick, "laser"), *limits, *arrays),
        )

    def make_quaternion(self, yaw):
        return self.make_message("geometry_msgs/Quaternion", 0, 0, np.sin(yaw / 2), np.cos(yaw / 2))

    def make_vector(self, vector):
        return self.make_message("geometry_msgs/Vector3", *vector)

    def add_odometry(self, topic, tick, position, yaw=0.0, velocity=(0, 0, 0), frame_id="odom", seq=0):
        point = self.make_message("geometry_msgs/Point", *position)
        pose = self.make_message("geometry_msgs/Pose", point, self.make_quaternion(yaw))
        twist = self.make_message(
            "geometry_msgs/Twist", self.make_vector(velocity), self.make_vector((0, 0, 0.5))
        )
        fields = (
            self.make_message("geometry_msgs/PoseWithCovariance", pose, np.zeros(36)),
            self.make_message("geometry_msgs/TwistWithCovariance", twist, np.zeros(36)),
        )
        header = self.make_header(tick, frame_id, seq)
        self.add_message(topic, tick, self.make_message("nav_msgs/Odometry", header, "base", *fields))

    def add_imu(self, topic, tick, acceleration, yaw=None, seq=0):
        """Without `yaw`, the message marks its orientation as not measured."""
        orientation = (self.make_quaternion(yaw or 0), np.float64([-(yaw is None), *[0] * 8]))
        angular_velocity = (self.make_vector((0, 0, 0.5)), 0.25 * np.eye(3).ravel())
        fields = (*orientation, *angular_velocity, self.make_vector(acceleration), 4 * np.eye(3).ravel())
        self.add_message(
            topic, tick, self.make_message("sensor_msgs/Imu", self.make_header(tick, "imu", seq), *fields)
        )

    def add_transform(self, topic, tick, parent, child, position, yaw=0.0):
        transform = self.make_message(
            "geometry_msgs/Transform", self.make_vector(position), self.make_quaternion(yaw)
        )
        stamped = self.make_message(
            "geometry_msgs/TransformStamped", self.make_header(tick, parent), child, transform
        )
        self.add_message(topic, tick, self.make_message("tf2_msgs/TFMessage", [stamped]))

    def serialise_messages(self):
        serialise = self.typestore.serialize_ros1 if self.ros_version == 1 else self.typestore.serialize_cdr
        for nanos, topic, message in sorted(self.entries, key=lambda entry: entry[0]):
            yield nanos, topic, message.__msgtype__, bytes(serialise(message, message.__msgtype__))

    def write_bag(self, path, compression=None):
        writer = BagWriter(path)
        writer.chunk_threshold = 2000
        if compression:
            writer.set_compression(BagWriter.CompressionFormat[compression])
        self.write_messages(writer)

    def write_ros2_bag(self, directory, storage="SQLITE3", compression_mode=None):
        """Writes a bag directory, and returns its one file of messages."""
        writer = Ros2BagWriter(directory, version=8, storage_plugin=StoragePlugin[storage])
        if compression_mode:
            writer.set_compression(CompressionMode[compression_mode], CompressionFormat.ZSTD)
        self.write_messages(writer)
        (path,) = [path for path in directory.iterdir() if path.name != "metadata.yaml"]
        return path

    def write_messages(self, writer):
        connections = {}
        with writer:
            for nanos, topic, message_type, data in self.serialise_messages():
                if topic not in connections:
                    connections[topic] = writer.add_connection(topic, message_type, typestore=self.typestore)
                writer.write(connections[topic], nanos, data)

    def write_mcap(self, path, compression="NONE", **options):
        with open(path, "wb") as file:
            writer = McapWriter(file, chunk_size=2000, compression=CompressionType[compression], **options)
            writer.start(f"ros{self.ros_version}")
            channels = {}
            for nanos, topic, message_type, data in self.serialise_messages():
                if topic not in channels:
                    definition = self.typestore.generate_msgdef(message_type, ros_version=self.ros_version)[0]
                    schema_name = (
                        message_type.replace("/msg/", "/") if self.ros_version == 1 else message_type
                    )
                    schema = writer.register_schema(
                        schema_name, f"ros{self.ros_version}msg", definition.encode()
                    )
                    channels[topic] = writer.register_channel(
                        topic, "ros1" if self.ros_version == 1 else "cdr", schema
                    )
                writer.add_message(channels[topic], nanos, data, nanos)
            writer.finish()
