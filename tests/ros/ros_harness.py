"""Starts a ROS master, a dashboard and subscribers inside a private network namespace."""

import json
import os
import subprocess
import time
import urllib.request
from pathlib import Path

import rosgraph
import rospy

TIMEOUT_S = 40
MASTER = rosgraph.Master("/test")

# The lidar faces north, 1.5 m above the floor. The walls are at x = -6, x = 6, y = -4 and y = 4.
LIDAR = {"SensorType": 6, "Enabled": True, "NumberOfChannels": 1, "PointsPerSecond": 72000, "Z": -1.5}
LIDAR |= {"VerticalFOVUpper": 0, "VerticalFOVLower": 0, "DataFrame": "SensorLocalFrame"}
ROOM = """<sdf version="1.11"><world name="room"><include><uri>model://ground_plane</uri></include>
<model name="walls"><static>true</static><link name="link">{}</link></model></world></sdf>"""
WALL = """<collision name="{0}"><pose>{0} 5 0 0 0</pose>
<geometry><box><size>{1} 10</size></box></geometry></collision>"""
WALLS = [("6.5 0", "1 9"), ("-6.5 0", "1 9"), ("0 4.5", "13 1"), ("0 -4.5", "13 1")]


def wait_until(condition, description):
    deadline = time.monotonic() + TIMEOUT_S
    while not (result := condition()):
        assert time.monotonic() < deadline, f"timed out after {TIMEOUT_S} s waiting for {description}"
        time.sleep(0.05)
    return result


def start_master():
    process = subprocess.Popen(["roscore", "-p", "11411"], stdout=subprocess.DEVNULL)
    wait_until(lambda: MASTER.is_online() and MASTER.hasParam("/run_id"), "the master")
    return process


def init_node():
    rospy.init_node("test", disable_signals=True, disable_rosout=True)


def get_published_topics():
    return {topic for topic, nodes in MASTER.getSystemState()[0] if any("lidarscope" in n for n in nodes)}


def subscribe(topic, message_type):
    messages = []
    rospy.Subscriber(topic, message_type, messages.append, buff_size=1 << 24)
    return messages


def collect_messages(topic, message_type, count=1):
    messages = subscribe(topic, message_type)
    wait_until(lambda: len(messages) >= count, f"{count} messages on {topic}")
    return messages


class Dashboard:
    def __init__(self, *arguments, stderr=None, **environment):
        command = [os.environ["LIDARSCOPE"], *arguments, "--listen", "127.0.0.1:0", "--no-open", "--ros1"]
        self.process = subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=stderr, text=True, env=os.environ | environment
        )
        self.url = self.process.stdout.readline().split()[-1]

    def request_json(self, method, path, body=None):
        data, headers = json.dumps(body).encode(), {"Content-Type": "application/json"}
        request = urllib.request.Request(self.url + path, data if body else None, headers, method=method)
        return json.load(urllib.request.urlopen(request))

    def get_resident_mb(self):
        return int(Path(f"/proc/{self.process.pid}/statm").read_text().split()[1]) * 4096 / 1e6


def start_simulator(*flags, lidar=None, **environment):
    """Simulates a drone 2 m east of the room's centre, so the nearer side wall is on its right."""
    drone = {
        "VehicleType": "SimpleFlight",
        "X": 0,
        "Y": 2,
        "Z": 0,
        "Sensors": {"Front": LIDAR | (lidar or {}), "Top": LIDAR},
    }
    settings = {"SettingsVersion": 1.2, "SimMode": "Multirotor", "Vehicles": {"Drone1": drone}}
    Path("settings.json").write_text(json.dumps(settings))
    Path("room.sdf").write_text(ROOM.format("".join(WALL.format(*wall) for wall in WALLS)))
    arguments = ["sim", "--rpc", "127.0.0.1:0", "--settings", "settings.json", "--world", "room.sdf"]
    return Dashboard(*arguments, *flags, **environment)
