"""Typical AirSim user scripts. `test_sim_clients.py` runs each with a real client library.

Usage: python airsim_client_scripts.py MODULE SCRIPT PORT

The last line of the output holds the observations as JSON.
"""

import importlib
import json
import sys
import time
from typing import Any

airsim = importlib.import_module(sys.argv[1])
PORT = int(sys.argv[3])

Observations = dict[str, Any]


def to_xyz(vector: Any) -> list[float]:
    return [vector.x_val, vector.y_val, vector.z_val]


def read_new_cloud(client: Any, lidar: str = "", vehicle: str = "") -> Observations:
    """Returns a cloud that was captured entirely after this call began."""
    stamps = {client.getLidarData(lidar, vehicle).time_stamp}
    while len(stamps) < 3:
        data = client.getLidarData(lidar, vehicle)
        stamps.add(data.time_stamp)
        time.sleep(0.01)
    return {"points": data.point_cloud, "position": to_xyz(data.pose.position)}


def connect_and_arm(client: Any) -> Any:
    client.confirmConnection()
    client.enableApiControl(True)
    client.armDisarm(True)
    return client


def fly_multirotor() -> Observations:
    client = connect_and_arm(airsim.MultirotorClient(port=PORT))
    observations = {
        "landed": client.getMultirotorState().landed_state,
        "took_off": client.takeoffAsync().get(),
    }
    path = [airsim.Vector3r(2, 0, -1.5), airsim.Vector3r(2, -1, -1.5), airsim.Vector3r(-1, -2, -1.5)]
    observations["flew"] = client.moveOnPathAsync(path, 2).get()
    client.rotateToYawAsync(90).join()
    state = client.getMultirotorState()
    observations["flying"], observations["position"] = (
        state.landed_state,
        to_xyz(state.kinematics_estimated.position),
    )
    observations["cloud"] = read_new_cloud(client, "Level", "Craft")
    observations["gravity"] = to_xyz(client.getImuData().linear_acceleration)

    slow_move = client.moveToPositionAsync(3, 0, -1.5, 0.001)
    client.cancelLastTask()
    observations["cancelled_move"] = slow_move.get()

    client.simSetVehiclePose(airsim.Pose(airsim.Vector3r(1, 2, -1), airsim.Quaternionr()), True)
    observations["teleported"] = to_xyz(client.simGetVehiclePose().position)
    observations["pillar"] = to_xyz(client.simGetObjectPose("pillar").position)

    client.simPause(True)
    start_nanos = client.getMultirotorState().timestamp
    client.simContinueForTime(0.3)
    time.sleep(0.1)
    observations["paused"], observations["stepped_nanos"] = (
        client.simIsPause(),
        client.getMultirotorState().timestamp - start_nanos,
    )
    client.simPause(False)
    try:
        client.getLidarData("Nope")
    except Exception as error:
        observations["error"] = str(error)
    client.reset()
    observations["after_reset"] = to_xyz(client.simGetGroundTruthKinematics().position)
    return observations


def drive_car() -> Observations:
    client = connect_and_arm(airsim.CarClient(port=PORT))
    client.setCarControls(airsim.CarControls(throttle=0.5))
    max_speed = 0.0
    while not (collision := client.simGetCollisionInfo()).has_collided:
        max_speed = max(max_speed, client.getCarState().speed)
        time.sleep(0.005)
    client.setCarControls(airsim.CarControls(brake=1))
    observations = {"top_speed": max_speed, "hit": collision.object_name, "cloud": read_new_cloud(client)}
    observations["position"] = to_xyz(client.getCarState().kinematics_estimated.position)
    return observations


print(json.dumps({"fly": fly_multirotor, "drive": drive_car}[sys.argv[2]]()))
