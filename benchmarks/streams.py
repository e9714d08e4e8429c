"""Measures server CPU, memory and slow-client latency, against Foxglove's SDK, viser and Rerun."""

import importlib.metadata
import itertools
import json
import re
import socket
import statistics
import struct
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from http.client import HTTPConnection

import requests
from frames import FRAME_SIZES, POINT_ORDERS
from harness import (
    LIDAR,
    ServerProcess,
    connect_with_small_buffer,
    start_connected,
    start_reader,
    start_server,
    start_throttled_proxy,
)
from servers import HOST, TIMESTAMP_MARKER
from websockets.sync.client import connect
from websockets.typing import Subprotocol

POINT_COUNT = 131_072
MEASUREMENT_S = 6
STALL_S = 20
ROUND_COUNT = 3
PEERS = ["foxglove", "viser", "rerun"]

# Returns the next message.
Receive = Callable[[], str | bytes]


@contextmanager
def open_client(name: str, port: int, path: str = "") -> Iterator[Receive]:
    """Connects to lidarscope or to a peer, subscribes to its clouds, and yields a receive function."""
    with connect_with_small_buffer(port) as connection:
        if name == "rerun":
            yield open_grpc_web_stream(connection)
            return
        protocols = {"foxglove": "foxglove.sdk.v1", "viser": "viser-v" + importlib.metadata.version("viser")}
        subprotocols = [Subprotocol(protocols[name])] if name in protocols else None
        url = f"ws://{HOST}:{port}" + (path if subprotocols else "/ws")
        with connect(
            url, sock=connection, subprotocols=subprotocols, max_size=None, max_queue=1, ping_interval=None
        ) as websocket:
            while name == "foxglove" and (message := json.loads(websocket.recv()))["op"] != "advertise":
                pass
            if name == "foxglove":
                subscriptions = [
                    {"id": channel["id"], "channelId": channel["id"]} for channel in message["channels"]
                ]
                websocket.send(json.dumps({"op": "subscribe", "subscriptions": subscriptions}))
            yield websocket.recv
            connection.shutdown(socket.SHUT_RDWR)


def open_grpc_web_stream(connection: socket.socket) -> Receive:
    """Opens the stream that Rerun's web viewer reads. Each message has a flag and a length prefix."""
    prefix, http = struct.Struct(">BI"), HTTPConnection(HOST)
    http.sock = connection
    method = "/rerun.sdk_comms.v1alpha1.MessageRelayService/ReadMessages"
    http.request("POST", method, prefix.pack(0, 0), {"Content-Type": "application/grpc-web+proto"})
    response = http.getresponse()
    return lambda: response.read(prefix.unpack(response.read(prefix.size))[1])


def read_frames(receive: Receive, seconds: float) -> list[bytes]:
    """Receives for `seconds`, and returns the first 20,000 bytes of each message over 10,000 bytes."""
    deadline, prefixes = time.monotonic() + seconds, []
    while time.monotonic() < deadline:
        message = receive()
        if isinstance(message, bytes) and len(message) > 10_000:
            prefixes.append(message[:20_000])
    return prefixes


def measure_cpu_ms_per_sample(name: str, measured: ServerProcess) -> tuple[float, float]:
    """Returns the CPU milliseconds per sample of the whole process, and of lidarscope's pose thread."""
    with open_client(name, measured.port) as receive:
        read_frames(receive, 1)
        total_s, poses_s = measured.get_cpu_s(), measured.get_thread_cpu_s("poses")
        sample_count = len(read_frames(receive, MEASUREMENT_S))
        total_s, poses_s = measured.get_cpu_s() - total_s, measured.get_thread_cpu_s("poses") - poses_s
    return total_s / sample_count * 1e3, poses_s / sample_count * 1e3


def measure_cpu_round(source: ServerProcess) -> list[float]:
    """Returns the CPU milliseconds per sample of lidarscope, its pose thread, and the peer."""
    with start_reader(source) as dashboard:
        lidarscope_ms = measure_cpu_ms_per_sample("lidarscope", dashboard)
    with start_server("foxglove", 64, "--source", source.port) as peer:
        return [*lidarscope_ms, measure_cpu_ms_per_sample("foxglove", peer)[0]]


def measure_cpu(seed: int) -> None:
    print("| Frame | lidarscope, CPU ms per sample | Pose thread | Peer | Ratio | Ratio without poses |")
    print("| --- | --- | --- | --- | --- | --- |")
    for point_count, order in itertools.product(FRAME_SIZES, POINT_ORDERS):
        with start_server("airsim", point_count, "--seed", seed, "--order", order) as source:
            rounds = [measure_cpu_round(source) for _ in range(ROUND_COUNT)]
        lidarscope_ms, poses_ms, peer_ms = map(statistics.median, zip(*rounds, strict=True))
        times = f"{lidarscope_ms:.2f} | {poses_ms:.2f} | {peer_ms:.2f}"
        ratios = f"{peer_ms / lidarscope_ms:.1f}x | {peer_ms / (lidarscope_ms - poses_ms):.1f}x"
        print(f"| {point_count:,}, {order} | {times} | {ratios} |", flush=True)


def connect_discarding_viewer(port: int) -> socket.socket:
    """Connects a viewer that discards its input. Decoding in 50 viewers would take CPU from the server.

    It answers no ping, so the server's send timeout must be longer than the measurement.
    """
    connection = socket.create_connection((HOST, port))
    upgrade = "Connection: upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Version: 13\r\n"
    key = "Sec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n"
    connection.sendall(f"GET /ws HTTP/1.1\r\nHost: {HOST}\r\n{upgrade}{key}\r\n".encode())
    if b" 101 " not in connection.recv(len("HTTP/1.1 101 ")):
        raise ConnectionError("the WebSocket upgrade did not return status 101")

    def discard_data() -> None:
        buffer = bytearray(1 << 20)
        with suppress(OSError):
            while connection.recv_into(buffer):
                pass

    threading.Thread(target=discard_data, daemon=True).start()
    return connection


def measure_viewers() -> None:
    with start_connected(POINT_COUNT, "--send-timeout", "1h") as dashboard, ExitStack() as viewers:
        cpu_s = []
        for new_viewer_count in [1, 49]:
            for _ in range(new_viewer_count):
                viewers.enter_context(connect_discarding_viewer(dashboard.port))
            time.sleep(1)
            start_cpu_s = dashboard.get_cpu_s()
            time.sleep(MEASUREMENT_S)
            cpu_s.append(dashboard.get_cpu_s() - start_cpu_s)
        missed = re.findall(
            rf'missed_total{{sensor="{LIDAR}"}} (\d+)', requests.get(dashboard.make_url("/metrics")).text
        )
    print(f"50 viewers take {cpu_s[1] / cpu_s[0]:.1f}x the CPU of one, and missed {missed[0]} frames in all.")


def measure_stalls() -> None:
    for name in ["lidarscope", *PEERS]:
        server_context = (
            start_connected(POINT_COUNT) if name == "lidarscope" else start_server(name, POINT_COUNT)
        )
        with server_context as measured, open_client(name, measured.port) as receive:
            read_frames(receive, 5)
            before_mb = measured.get_memory_mb()
            time.sleep(STALL_S)
            print(
                f"A stall of {STALL_S} s adds {measured.get_memory_mb() - before_mb:.1f} MB to {name}.",
                flush=True,
            )


def measure_peer_latency() -> None:
    for name in PEERS:
        with (
            start_server(name, POINT_COUNT) as peer,
            open_client(name, start_throttled_proxy(peer.port)) as receive,
        ):
            creation_times = re.findall(TIMESTAMP_MARKER + rb"(\d{12})", read_frames(receive, STALL_S)[-1])
            age_s = time.time() - int(creation_times[-1]) / 100
        print(
            f"After {STALL_S} s at 20 Mbit/s, a frame of {name} is {age_s:.1f} s old on arrival.", flush=True
        )
