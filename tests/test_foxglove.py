"""The /foxglove endpoint, read with Foxglove's client library."""

import base64
import json
import os
import struct
import subprocess
from collections import defaultdict

import numpy as np
import psutil
import pytest
from harness import ROOT, TIMEOUT_S, TOOLS, run_cli
from websockets.exceptions import InvalidStatus

LIDAR = "Drone1.Lidar1"
POINTS_TOPIC = "/Drone1/Lidar1/points"
SDK_SUBPROTOCOLS = ["foxglove.sdk.v1"]


def read_topics_until(server, subprotocol, is_complete):
    command = ["node", ROOT / "tests" / "foxglove_client.cjs", f"ws://{server.address}/foxglove", subprotocol]
    environment = os.environ | {"NODE_PATH": str(TOOLS / "node_modules")}
    topics = defaultdict(list)
    with subprocess.Popen(
        ["timeout", str(TIMEOUT_S), *command], stdout=subprocess.PIPE, env=environment
    ) as client:
        while not is_complete(topics):
            line = json.loads(client.stdout.readline())
            topics[line["topic"]].append(line["message"])
        client.terminate()
    return topics


def get_stamp_nanos(message):
    return message["header"]["stamp"]["sec"] * 10**9 + message["header"]["stamp"]["nanosec"]


def decode_points(cloud):
    return np.frombuffer(base64.b64decode(cloud["data"]), "<f4").reshape(cloud["width"], -1)[:, :3]


@pytest.mark.parametrize("subprotocol", ["foxglove.websocket.v1", *SDK_SUBPROTOCOLS])
def test_foxglove_library_decodes_the_same_topics_as_the_recording(subprotocol, dashboard, tmp_path):
    server = dashboard("--world", "room", "--record", tmp_path / "run.mcap")
    topics = read_topics_until(
        server, subprotocol, lambda topics: len(topics) == 8 and len(topics[POINTS_TOPIC]) > 4
    )
    server.stop()
    recorded = json.loads(run_cli("info", "--json", tmp_path / "run.mcap").stdout)["topics"]
    assert set(topics) | {"/clock"} == {topic["topic"] for topic in recorded}

    cloud = topics[POINTS_TOPIC][-2]
    assert [field["name"] for field in cloud["fields"]][3:] == ["segmentation", "intensity", "ring", "time"]
    world_points = decode_points(cloud).astype("f8")
    dynamic_transforms = [
        transform
        for message in topics["/tf"]
        for transform in message["transforms"]
        if get_stamp_nanos(transform) == get_stamp_nanos(cloud)
    ]
    transforms_by_child = {
        transform["child_frame_id"]: transform
        for transform in topics["/tf_static"][-1]["transforms"] + dynamic_transforms
    }
    frame = cloud["header"]["frame_id"]
    while frame != "map":
        *axis, w = transforms_by_child[frame]["transform"]["rotation"].values()
        world_points += 2 * np.cross(axis, np.cross(axis, world_points) + w * world_points)
        world_points += list(transforms_by_child[frame]["transform"]["translation"].values())
        frame = transforms_by_child[frame]["header"]["frame_id"]
    assert np.abs(world_points).max(axis=0)[:2] == pytest.approx([6, 4], abs=0.002)

    scan = next(
        scan for scan in topics["/Drone1/Lidar1/scan"] if get_stamp_nanos(scan) == get_stamp_nanos(cloud)
    )
    lines = map(json.loads, run_cli("scan", tmp_path / "run.mcap").stdout.splitlines())
    expected = next(line for line in lines if int(line["header"]["timestamp_nanos"]) == get_stamp_nanos(scan))
    assert np.array(scan["ranges"], "f4").tobytes() == np.array(expected["ranges"], "f4").tobytes()


def test_static_cloud_reaches_a_late_client_exactly(dashboard, tmp_path):
    points = np.random.default_rng(1).normal(size=(500, 3)).astype("f4")
    np.save(tmp_path / "yard.npy", points)
    topics = read_topics_until(
        dashboard("open", tmp_path / "yard.npy"), *SDK_SUBPROTOCOLS, lambda topics: "/yard/points" in topics
    )
    assert decode_points(topics["/yard/points"][0]).tobytes() == points.tobytes()


@pytest.mark.parametrize(
    ("path", "options", "expected_status"),
    [
        ("/foxglove", {"subprotocols": SDK_SUBPROTOCOLS}, 401),
        (
            "/foxglove?token=secret",
            {"subprotocols": SDK_SUBPROTOCOLS, "origin": "http://elsewhere.test"},
            403,
        ),
        ("/foxglove?token=secret", {"subprotocols": ["chat"]}, 400),
    ],
)
def test_endpoint_checks_token_origin_and_subprotocol(path, options, expected_status, dashboard):
    server = dashboard("--world", "room", "--token", "secret")
    with pytest.raises(InvalidStatus) as error:
        server.open_websocket(path, **options)
    assert error.value.response.status_code == expected_status
    with server.open_websocket(
        "/foxglove?token=secret", subprotocols=["foxglove.websocket.v1", *SDK_SUBPROTOCOLS]
    ) as socket:
        assert socket.subprotocol == SDK_SUBPROTOCOLS[0] and json.loads(socket.recv())["op"] == "serverInfo"


def iter_cloud_stamps(socket):
    """Subscribes to `POINTS_TOPIC`, and yields each cloud's timestamp in seconds."""
    while True:
        message = socket.recv(TIMEOUT_S)
        if isinstance(message, str):
            channels = [
                channel
                for channel in json.loads(message).get("channels", [])
                if channel["topic"] == POINTS_TOPIC
            ]
            subscriptions = [{"id": 7, "channelId": channel["id"]} for channel in channels]
            socket.send(json.dumps({"op": "subscribe", "subscriptions": subscriptions}))
        elif message[0] == 1:
            seconds, nanoseconds = struct.unpack_from("<iI", message, 17)
            yield seconds + nanoseconds / 1e9


def test_stalled_client_uses_bounded_memory_and_resumes_at_the_latest_sample(dashboard):
    server = dashboard("--world", "room")
    process = psutil.Process(server.process.pid)
    with (
        server.open_websocket(
            "/foxglove", subprotocols=SDK_SUBPROTOCOLS, max_queue=1, ping_interval=None
        ) as slow_socket,
        server.open_websocket("/foxglove", subprotocols=SDK_SUBPROTOCOLS) as socket,
    ):
        slow_stamps, healthy_stamps = iter_cloud_stamps(slow_socket), iter_cloud_stamps(socket)
        next(slow_stamps)
        stamps = [next(healthy_stamps) for _ in range(30)]
        before = process.memory_info().rss, server.wait_for_sensor(LIDAR)["dropped"]
        stamps = [next(healthy_stamps) for _ in range(100)]
        assert process.memory_info().rss - before[0] < 35e6
        assert (stamps[-1] - stamps[0]) * 10 <= 110 + server.wait_for_sensor(LIDAR)["dropped"] - before[1]
        stale_count = next(count for count, stamp in enumerate(slow_stamps) if stamp >= stamps[-1])
        assert stale_count <= 6
