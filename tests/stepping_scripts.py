"""Pause-and-step loops, as users write them. Each prints a digest of every frame.

Usage: python stepping_scripts.py server SETTINGS SEED STEP_COUNT
       python stepping_scripts.py client MODE RPC_PORT URL STEP_COUNT
"""

import hashlib
import sys

import lidarscope
import numpy as np


def print_digest(frame):
    arrays = [frame.points, frame.pose, frame.scan.ranges, *frame.fields.values()]
    digest = hashlib.sha256(b"".join(array.tobytes() for array in arrays)).hexdigest()
    print(frame.sequence, frame.timestamp_nanos, frame.dropped, len(frame.points), digest)


def step_with_server(settings_path, seed, step_count):
    flags = {"settings": settings_path, "world": "room", "seed": seed, "start_paused": True}
    with lidarscope.start_server("sim", rpc="127.0.0.1:0", **flags) as server:
        for forward, turn_left in np.random.default_rng(0).uniform(-1, 1, (int(step_count), 2)):
            server.steer_vehicle("Craft", forward=forward, turn_left=turn_left)
            print_digest(server.step_simulator())


def step_with_client(mode, port, url, step_count):
    import airsim

    client = (airsim.CarClient if mode == "Car" else airsim.MultirotorClient)(port=int(port))
    client.enableApiControl(True)
    with lidarscope.join_server(url) as server:
        for north, east in np.random.default_rng(0).uniform(-1, 1, (int(step_count), 2)).tolist():
            if mode == "Car":
                client.setCarControls(airsim.CarControls(throttle=0.3, steering=east))
            else:
                client.moveByVelocityAsync(north, east, 0, duration=1)
            client.simContinueForTime(0.102 if mode == "Multirotor" else 0.1)
            frame = server.wait_for_step()
            assert client.simIsPause()
            expected = client.getLidarData()
            assert frame.timestamp_nanos == expected.time_stamp
            assert np.array_equal(frame.points * [1, -1, -1], np.float32(expected.point_cloud).reshape(-1, 3))
            print_digest(frame)


if sys.argv[1] == "server":
    step_with_server(*sys.argv[2:])
else:
    step_with_client(*sys.argv[2:])
