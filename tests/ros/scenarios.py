"""The scenarios of tests/test_ros.py. Runs the function named by the first argument."""

import json
import os
import signal
import subprocess
import sys
import time
import xmlrpc.client
from pathlib import Path

import numpy as np
import rospy
import tf2_ros
from diagnostic_msgs.msg import DiagnosticArray
from laser_geometry import LaserProjection
from nav_msgs.msg import Odometry
from ros_harness import (
    MASTER,
    Dashboard,
    collect_messages,
    get_published_topics,
    init_node,
    start_master,
    start_simulator,
    subscribe,
    wait_until,
)
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import Imu, LaserScan, PointCloud, PointCloud2
from sensor_msgs.point_cloud2 import read_points
from tf2_msgs.msg import TFMessage


def read_xyz(cloud):
    return np.array(list(read_points(cloud, "xyz")))


def wait_for_seq(messages, seq):
    return wait_until(lambda: next((m for m in messages if m.header.seq == seq), None), f"message {seq}")


def get_listening_hosts():
    """Returns the bound addresses of the dashboard, the simulator and the node's two servers."""
    listeners = subprocess.check_output(["ss", "-Hltnp"], text=True).splitlines()
    return [line.split()[3].rsplit(":", 1)[0] for line in listeners if "lidarscope" in line]


def get_frame_pairs(messages):
    return {
        (transform.header.frame_id, transform.child_frame_id) for m in messages for transform in m.transforms
    }


def check_all_topics_are_published():
    start_master()
    server = start_simulator(ROS_IP="192.0.2.1")
    init_node()
    message_types = {
        "scan": LaserScan,
        "points": PointCloud2,
        "pointcloud": PointCloud,
        "scan_points": PointCloud2,
    }
    topics = {
        f"/Drone1/{lidar}/{suffix}": message_type
        for lidar in ["Front", "Top"]
        for suffix, message_type in message_types.items()
    }
    topics |= {"/scan": LaserScan, "/pointcloud": PointCloud, "/Drone1/odom": Odometry, "/Drone1/imu": Imu}
    topics |= {"/tf": TFMessage, "/tf_static": TFMessage, "/diagnostics": DiagnosticArray}
    received = {topic: subscribe(topic, message_type) for topic, message_type in topics.items()}
    wait_until(lambda: all(received.values()), "every topic")
    assert get_published_topics() == set(topics)

    seq = server.request_json("GET", "api/sensors/Drone1.Front")["header"]["sequence"] + 5
    scan, legacy_cloud = wait_for_seq(received["/scan"], seq), wait_for_seq(received["/pointcloud"], seq)
    assert (
        scan == wait_for_seq(received["/Drone1/Front/scan"], seq) and scan.header.frame_id == "Drone1.Front"
    )
    assert abs(scan.header.stamp.to_sec() - time.time()) < 40
    points = read_xyz(wait_for_seq(received["/Drone1/Front/points"], seq))
    assert len(points) > 7000 and points.tolist() == [[p.x, p.y, p.z] for p in legacy_cloud.points]
    slam_fields = list(
        read_points(wait_for_seq(received["/Drone1/Front/points"], seq), ["intensity", "ring", "time"])
    )
    assert slam_fields[0] == (0, 0, 0) and set(slam_fields[1:]) == {(0, 0, float(np.float32(1e-9)))}
    assert [channel.name for channel in legacy_cloud.channels] == [
        "segmentation",
        "intensity",
        "ring",
        "time",
    ]

    degrees = np.round(np.degrees(scan.angle_min + scan.angle_increment * np.arange(len(scan.ranges))))
    right, left = (scan.ranges[list(degrees).index(angle)] for angle in (-90, 90))
    assert abs(right - 4) < 0.002 and abs(left - 8) < 0.002

    assert abs(received["/Drone1/odom"][-1].pose.pose.position.x - 2) < 1e-3
    assert abs(received["/Drone1/imu"][-1].linear_acceleration.z - 9.81) < 0.05
    wait_until(lambda: len(get_frame_pairs(received["/tf_static"][-1:])) == 3, "all static transforms")
    assert get_frame_pairs(received["/tf"]) == {("Drone1/odom", "Drone1/base_link")}
    assert {("map", "Drone1/odom"), ("Drone1/base_link", "Drone1.Top")} < get_frame_pairs(
        received["/tf_static"]
    )

    # A manual sample of a paused simulator takes a sequence number, but is not published.
    server.request_json("PATCH", "api/sim", {"paused": True})
    wait_until(lambda: server.request_json("GET", "api/source")["link"] == "paused", "the paused state")
    duplicate_seq = [server.request_json("POST", "api/sensors/Drone1.Front/sample") for _ in range(2)][-1][
        "sequence"
    ]
    server.request_json("PATCH", "api/sim", {"paused": False})
    server.request_json("POST", "api/sim/stall")
    wait_for_seq(received["/scan"], duplicate_seq + 3)
    assert duplicate_seq not in [message.header.seq for message in received["/scan"]]

    def get_front_diagnostics():
        status = next(s for s in received["/diagnostics"][-1].status if s.hardware_id == "Drone1.Front")
        return {entry.key: entry.value for entry in status.values}

    wait_until(lambda: int(get_front_diagnostics()["dropped"]) >= 5, "the stall in the diagnostics")
    assert get_front_diagnostics()["status"] == "valid" and float(get_front_diagnostics()["rate_hz"]) > 0

    assert get_listening_hosts() == ["127.0.0.1"] * 4
    server.process.terminate()
    assert server.process.wait() == 0 and get_published_topics() == set()


def check_scan_matches_walls_in_flight():
    start_master()
    server = start_simulator("--angle-step", "0.1")
    init_node()
    transforms = tf2_ros.Buffer(rospy.Duration(120))
    tf2_ros.TransformListener(transforms)
    scan_clouds = collect_messages("/Drone1/Front/scan_points", PointCloud2)
    wait_until(lambda: transforms.can_transform("map", "Drone1.Front", rospy.Time()), "the transforms")
    scans = collect_messages("/scan", LaserScan)
    control_input = {"forward": 0.1, "left": 0, "up": 0.2, "turn_left": 0.5}
    wait_until(
        lambda: (
            server.request_json("POST", "api/sim/vehicles/Drone1/steer", control_input) and len(scans) > 30
        ),
        "30 scans in flight",
    )

    headings = []
    for scan in scans[3:30]:
        points = read_xyz(LaserProjection().projectLaser(scan))
        assert len(points) > 3000
        assert np.abs(points - read_xyz(wait_for_seq(scan_clouds, scan.header.seq))).max() < 0.001
        pose = transforms.lookup_transform(
            "map", "Drone1.Front", scan.header.stamp, rospy.Duration(20)
        ).transform
        axis, w = np.array([pose.rotation.x, pose.rotation.y, pose.rotation.z]), pose.rotation.w
        world = points + 2 * np.cross(axis, np.cross(axis, points) + w * points)
        world += [pose.translation.x, pose.translation.y, pose.translation.z]
        # A beam's range is that of the nearest ray within 0.05 degrees, which is under 8 mm at the far wall.
        assert np.abs((np.abs(world[:, :2]) - [6, 4]).max(axis=1)).max() < 0.01
        headings.append(2 * np.arctan2(axis[2], w))
    assert np.ptp(headings) > 0.5


def check_use_sim_time_publishes_clock():
    start_master()
    MASTER.setParam("/use_sim_time", True)
    server = start_simulator()
    init_node()
    clock, scans = collect_messages("/clock", Clock, 20), collect_messages("/scan", LaserScan)
    header = server.request_json("GET", "api/sensors/Drone1.Front")["header"]
    assert wait_for_seq(scans, header["sequence"]).header.stamp.to_nsec() == int(header["timestamp_nanos"])
    wait_until(lambda: rospy.Time.now().to_nsec() >= int(header["timestamp_nanos"]), "ROS's clock")
    times = [message.clock for message in clock]
    assert times == sorted(times)


def check_registration_with_late_or_restarted_master():
    server = start_simulator()
    wait_until(lambda: server.request_json("GET", "api/source")["link"] == "connected", "the simulator")
    for _ in range(2):
        master = start_master()
        code = "import rospy, sensor_msgs.msg as m; rospy.init_node('once', disable_rosout=True)\n"
        code += "print(len(rospy.wait_for_message('/scan', m.LaserScan, 40).ranges))"
        assert subprocess.check_output([sys.executable, "-c", code], text=True) == "360\n"
        master.send_signal(signal.SIGINT)
        master.wait()


def check_remapping_and_tf_modes():
    start_master()
    remappings = ["/scan:=base_scan", "Drone1.Front:=laser", "Drone1/base_link:=base_link"]
    server = start_simulator(
        "--ros1-tf=odom", *[f"--ros1-remap={pair}" for pair in remappings], ROS_HOSTNAME="localhost"
    )
    init_node()
    assert collect_messages("/base_scan", LaserScan)[0].header.frame_id == "laser"
    assert get_frame_pairs(collect_messages("/tf", TFMessage)) == {("Drone1/odom", "base_link")}
    assert get_frame_pairs(collect_messages("/tf_static", TFMessage)[-1:]) == {
        ("base_link", "laser"),
        ("base_link", "Drone1.Top"),
    }
    assert "/scan" not in get_published_topics()
    node = xmlrpc.client.ServerProxy(MASTER.lookupNode(dict(MASTER.getSystemState()[0])["/base_scan"][0]))
    assert node.requestTopic("/test", "/base_scan", [["TCPROS"]])[2][1] == "localhost"
    assert node.requestTopic("/test", "/nothing", [["TCPROS"]])[0] != 1
    server.process.terminate()
    server.process.wait()

    start_simulator("--ros1-tf=off")
    collect_messages("/scan", LaserScan, 10)
    assert not get_published_topics() & {"/tf", "/tf_static"}


def check_stalled_or_killed_subscriber_is_isolated():
    start_master()
    server = start_simulator(lidar={"NumberOfChannels": 32, "PointsPerSecond": 600_000})
    init_node()
    code = "import rospy; rospy.init_node('other', anonymous=True, disable_rosout=True)\n"
    code += (
        "rospy.Subscriber('/Drone1/Front/points', rospy.AnyMsg, lambda _: print(flush=True)); rospy.spin()"
    )
    stalled, killed = (
        subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE) for _ in range(2)
    )
    cloud_seqs = []
    rospy.Subscriber(
        "/Drone1/Front/points", PointCloud2, lambda m: cloud_seqs.append(m.header.seq), buff_size=1 << 24
    )
    assert stalled.stdout.readline() and killed.stdout.readline()
    stalled.send_signal(signal.SIGSTOP)
    killed.kill()
    start_index = len(cloud_seqs)
    wait_until(lambda: len(cloud_seqs) > start_index + 30, "clouds")
    before_mb = server.get_resident_mb()
    wait_until(lambda: len(cloud_seqs) > start_index + 130, "clouds")
    # Queued for the stalled subscriber, these 100 clouds would take 168 MB.
    assert server.get_resident_mb() - before_mb < 35
    assert cloud_seqs[start_index + 130] - cloud_seqs[start_index + 30] <= 105


def check_remote_master_makes_node_bind_ros_ip():
    for address in ["192.0.2.1/32", "192.0.2.2/32"]:
        subprocess.run(["ip", "address", "add", address, "dev", "lo"], check=True)
    os.environ["ROS_IP"] = "192.0.2.1"
    start_master()
    start_simulator(ROS_MASTER_URI="http://192.0.2.1:11411", ROS_IP="192.0.2.2")
    init_node()
    collect_messages("/scan", LaserScan)
    assert sorted(get_listening_hosts()) == ["127.0.0.1"] * 2 + ["192.0.2.2"] * 2


def check_static_cloud_reaches_late_subscriber():
    start_master()
    Path("yard.xyz").write_text("1 2 0\n3 4 0.125\n")
    Dashboard("open", "yard.xyz")
    wait_until(lambda: "/yard/points" in get_published_topics(), "the topic")
    init_node()
    assert read_xyz(collect_messages("/yard/points", PointCloud2)[0]).tolist() == [[1, 2, 0], [3, 4, 0.125]]
    assert get_frame_pairs(collect_messages("/tf", TFMessage)) == {("map", "yard")}


def check_wall_time_transforms_follow_the_path():
    """Clouds arrive later than poses with the same stamp, which must not reorder their transforms."""
    start_master()
    server = start_simulator("--link-delay", "15")
    init_node()
    messages = collect_messages("/tf", TFMessage)
    wait_until(
        lambda: (
            server.request_json("POST", "api/sim/vehicles/Drone1/steer", {"up": 0.3}) and len(messages) > 80
        ),
        "80 transforms in a climb",
    )
    path = sorted(
        (item.header.stamp, item.transform.translation.z)
        for message in messages[:80]
        for item in message.transforms
    )
    heights_m = np.array([height_m for _, height_m in path])
    assert np.ptp(heights_m) > 0.3
    assert (np.maximum.accumulate(heights_m) - heights_m).max() < 0.001


def check_wall_time_stamps_of_a_fast_replay_cause_a_warning():
    start_master()
    Path("run").mkdir()
    for index in range(300):
        Path(f"run/{index}.xyz").write_text("1 2 0\n")
    with open("stderr.log", "w") as log:
        Dashboard("open", "run", "--speed", "2", stderr=log)
    wait_until(lambda: "times real time" in Path("stderr.log").read_text(), "the warning")


def check_looping_replay_repeats_its_transforms():
    start_master()
    MASTER.setParam("/use_sim_time", True)
    Path("run").mkdir()
    for index in range(3):
        Path(f"run/{index}.xyz").write_text("1 2 0\n")
    Dashboard("open", "run", "--loop")
    wait_until(lambda: "/tf" in get_published_topics(), "the topic")
    init_node()
    stamps = [
        message.transforms[0].header.stamp.to_sec() for message in collect_messages("/tf", TFMessage, 9)
    ]
    assert set(stamps) == {0.1, 0.2, 0.3}


def check_late_subscriber_gets_every_latched_transform():
    start_master()
    for name in ["front", "rear"]:
        Path(f"{name}.xyz").write_text("1 2 0\n")
    Dashboard("open", "front.xyz", "rear.xyz")
    wait_until(lambda: {"/front/points", "/rear/points"} <= get_published_topics(), "the topics")
    init_node()
    assert get_frame_pairs(collect_messages("/tf", TFMessage, 2)) == {("map", "front"), ("map", "rear")}


def check_unclosed_bag_is_read():
    start_master()
    start_simulator()
    init_node()
    scans = collect_messages("/scan", LaserScan)
    code = "import os, rosbag, rospy, sensor_msgs.msg as m; rospy.init_node('record', disable_rosout=True)\n"
    code += "bag = rosbag.Bag('run.bag', 'w', chunk_threshold=20000)\n"
    code += "for _ in range(20): bag.write('/scan', rospy.wait_for_message('/scan', m.LaserScan, 40))\n"
    code += "bag._file.flush(); os._exit(0)"
    subprocess.run([sys.executable, "-c", code], check=True)
    result = subprocess.run([os.environ["LIDARSCOPE"], "scan", "run.bag"], capture_output=True, text=True)
    lines = [json.loads(line) for line in result.stdout.splitlines()]
    assert len(lines) == 20 and "not closed" in result.stderr
    live_scan = next(
        scan for scan in scans if scan.header.stamp.to_nsec() == int(lines[-1]["header"]["timestamp_nanos"])
    )
    assert np.array_equal(np.float32(lines[-1]["ranges"]), live_scan.ranges)


subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
globals()[sys.argv[1]]()
# A normal exit would block on rospy's threads. The PID namespace terminates the child processes.
os._exit(0)
