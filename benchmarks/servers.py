"""The server processes of the benchmarks.

`airsim` is the data source for both sides. The other roles publish at 10 Hz through a peer with its
default settings.
"""

import argparse
import itertools
import json
import socket
import socketserver
import time
from collections.abc import Callable, Iterator

import msgpack
import numpy as np
from frames import POINT_ORDERS, POSE, Points, generate_cloud, pack_reply_head, pack_reply_tail, pack_value
from kernels import compute_numpy_scan

HOST = "127.0.0.1"
PERIOD_S = 0.1

# The first points of a peer's frame hold its creation time, as ASCII that the encoding preserves.
TIMESTAMP_MARKER = b"MADE"

Publish = Callable[[Points], object]


def serve_airsim(port: int, frames: list[Points]) -> None:
    """Serves `frames` over AirSim RPC, with wall-clock timestamps."""
    lidar = {"SensorType": 6, "Enabled": True, "DataFrame": "SensorLocalFrame", "NumberOfChannels": 64}
    lidar |= {"VerticalFOVUpper": 15, "VerticalFOVLower": -25, "PointsPerSecond": 1_000_000}
    drone = {"VehicleType": "SimpleFlight", "Sensors": {"Lidar1": lidar}}
    settings = json.dumps({"SimMode": "Multirotor", "Vehicles": {"Drone1": drone}})
    zero = POSE["position"]
    rates = {"angular_velocity": zero, "linear_acceleration": zero}
    kinematics = POSE | rates | {"linear_velocity": zero}
    static_results = {"getServerVersion": 1, "getSettingsString": settings, "simIsPaused": False}
    static_results |= {"listVehicles": ["Drone1"], "simGetObjectPose": POSE}
    static_results |= {"simGetGroundTruthKinematics": kinematics}
    tails = [pack_reply_tail(frame) for frame in frames]

    class Connection(socketserver.BaseRequestHandler):
        def handle(self) -> None:
            self.request.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            unpacker = msgpack.Unpacker()
            while data := self.request.recv(4096):
                unpacker.feed(data)
                for _, call_id, method, _ in unpacker:
                    head, index = b"\x94\x01" + pack_value(call_id) + b"\xc0", int(time.time() / PERIOD_S)
                    if method == "getLidarData":
                        self.request.sendall(head + pack_reply_head(index * 10**8), socket.MSG_MORE)
                        self.request.sendall(tails[index % len(tails)])
                    elif method == "getImuData":
                        self.request.sendall(head + pack_value(rates | {"time_stamp": time.time_ns()}))
                    else:
                        state = {"kinematics_estimated": POSE, "timestamp": time.time_ns()}
                        self.request.sendall(head + pack_value(static_results.get(method, state)))

    class Server(socketserver.ThreadingTCPServer):
        def handle_error(self, request: object, client_address: object) -> None:
            """Ignores errors, because clients are killed during responses."""

    with Server((HOST, port), Connection) as server:
        print("ready", flush=True)
        server.serve_forever()


def start_foxglove(port: int) -> Publish:
    import foxglove as sdk
    from foxglove import channels, messages

    server = sdk.start_server(host=HOST, port=port)
    field_type = messages.PackedElementFieldNumericType.Float32
    fields = [
        messages.PackedElementField(name=axis, offset=4 * index, type=field_type)
        for index, axis in enumerate("xyz")
    ]
    clouds, scans = channels.PointCloudChannel("/points"), channels.LaserScanChannel("/scan")

    def publish(points: Points) -> object:
        clouds.log(messages.PointCloud(point_stride=12, fields=fields, data=points.tobytes()))
        scans.log(messages.LaserScan(ranges=compute_numpy_scan(points).tolist()))
        return server

    return publish


def start_viser(port: int) -> Publish:
    from viser import ViserServer

    server = ViserServer(host=HOST, port=port, verbose=False)
    server.initial_camera.position = (60.0, 60.0, 60.0)
    cloud = server.scene.add_point_cloud("/points", np.ones((1, 3), np.float32), (60, 120, 220))
    return lambda points: setattr(cloud, "points", points)


def start_rerun(port: int) -> Publish:
    import rerun as sdk

    sdk.init("benchmark")
    sdk.serve_relay(bind_ip=HOST, grpc_port=port)
    sdk.serve_web_viewer(bind_ip=HOST, web_port=port + 1, open_browser=False)
    return lambda points: sdk.log("points", sdk.Points3D(points))


PUBLISHERS = {"foxglove": start_foxglove, "viser": start_viser, "rerun": start_rerun}


def iter_ticks() -> Iterator[None]:
    while True:
        time.sleep(PERIOD_S + 0.002 - time.time() % PERIOD_S)
        yield


def poll_frames(port: int) -> Iterator[Points]:
    """Makes one optimally timed call per sample, which is the best case for a Python bridge."""
    source, replies = socket.create_connection((HOST, port)), msgpack.Unpacker(max_buffer_size=1 << 30)
    for _ in iter_ticks():
        source.sendall(pack_value([0, 0, "getLidarData", ["", ""]]))
        while (reply := next(replies, None)) is None:
            replies.feed(source.recv(1 << 20))
        yield np.array(reply[3]["point_cloud"], dtype=np.float32).reshape(-1, 3) * np.array(
            [1, -1, -1], np.float32
        )


def iter_stamped_frames(frames: list[Points], wire_type: str) -> Iterator[Points]:
    for frame, _ in zip(itertools.cycle(frames), iter_ticks(), strict=False):
        marker = np.frombuffer(TIMESTAMP_MARKER + b"%012d" % (time.time() * 100), wire_type)
        frame.ravel()[: len(marker)] = marker
        yield frame


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("role", choices=["airsim", *PUBLISHERS])
    parser.add_argument("port", type=int)
    parser.add_argument("points", type=int)
    parser.add_argument("--seed", type=int, default=7)
    parser.add_argument("--order", choices=POINT_ORDERS, default="rings")
    parser.add_argument("--source", type=int, help="the port of a simulator to read the frames from")
    options = parser.parse_args()
    scene = generate_cloud(options.points, options.seed, in_firing_order=options.order == "firing")
    frames = [scene + np.float32(shift / 100) for shift in range(2)]
    if options.role == "airsim":
        return serve_airsim(options.port, frames)
    publish = PUBLISHERS[options.role](options.port)
    print("ready", flush=True)
    wire_type = "f2" if options.role == "viser" else "f4"
    for points in poll_frames(options.source) if options.source else iter_stamped_frames(frames, wire_type):
        publish(points)


if __name__ == "__main__":
    main()
