"""Clients that send nothing, read nothing or read slowly cost bounded memory and descriptors."""

import contextlib
import io
import json
import resource
import time

import numpy as np
import pytest
from harness import wait_until
from mock_airsim import LIDAR
from raw_clients import RawRequest, RawWebSocket, connect_socket

POINTS_TOPIC = "/Drone1/Lidar1/points"


@pytest.fixture
def clients():
    with contextlib.ExitStack() as stack:
        yield stack


def make_points(point_count):
    return np.random.default_rng(1).uniform(-40, 40, (point_count, 3)).astype("f4")


def upload_cloud(server, point_count):
    """Uploads a cloud, and returns the route of its export."""
    np.save(file := io.BytesIO(), make_points(point_count))
    server.upload_file("cloud.npy", file.getvalue())
    return "/api/sensors/cloud/cloud.pcd"


@pytest.mark.parametrize("hard_limit", [256, 1024])
def test_silent_connections_past_the_descriptor_limit_are_closed(mock_airsim, dashboard, clients, hard_limit):
    arguments = ["connect", mock_airsim().address]
    server = dashboard(
        *arguments, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (256, hard_limit))
    )
    server.wait_for_sensor(LIDAR)
    assert resource.prlimit(server.process.pid, resource.RLIMIT_NOFILE) == (hard_limit, hard_limit)
    connections = [clients.enter_context(connect_socket(server)) for _ in range(260)]
    assert server.request("GET", "/healthz").ok
    assert connections[0].recv(1) == b""
    assert server.wait_for_samples(LIDAR, 3)["header"]["valid"]


def test_idle_connection_is_closed_after_its_response(live):
    with RawRequest(live()[1], "/healthz") as request:
        assert (request.read_status(), request.file.read()) == (200, b"ok\n")


def test_unread_exports_take_bounded_memory_and_do_not_block_a_reader(live, clients):
    _, server = live()
    path = upload_cloud(server, 2_000_000)
    requests = [clients.enter_context(RawRequest(server, path)) for _ in range(100)]
    assert {request.read_status() for request in requests} <= {200, 503}
    assert len(server.request("GET", path).content) > 2_000_000 * 12
    server.assert_memory_bounded()


def test_stalled_json_clients_take_bounded_memory(live, clients):
    _, server = live(points=make_points(200_000))
    # Each group stalls in a different sample.
    for _ in range(32):
        server.wait_for_samples(LIDAR, 1)
        for _ in range(8):
            clients.enter_context(RawWebSocket(server, f"/ws?format=json&points=1&sensor={LIDAR}"))
    assert server.wait_for_samples(LIDAR, 15)["header"]["valid"]
    server.assert_memory_bounded()


def test_state_messages_carry_each_sensor_once_and_then_only_changes(dashboard, tmp_path):
    ids = [f"lidar{index:02}" for index in range(60)]
    for sensor_id in ids:
        (tmp_path / f"{sensor_id}.xyz").write_text("1 2 0\n")
    server = dashboard("open", *sorted(tmp_path.glob("*.xyz")))
    for action in ["stop", "start"] * 320:
        server.request_json("POST", f"/api/sensors/{ids[0]}/{action}")

    def list_mentioned_ids(message):
        return [sensor_id for sensor_id in ids[1:] if sensor_id.encode() in message]

    with RawWebSocket(server, "/ws?samples=0") as client:
        # The timeline has six pages, and the first holds the samples of all lidars.
        first, *others = [client.read_message() for _ in range(8)]
        assert list_mentioned_ids(first) == ids[1:] and list_mentioned_ids(b"".join(others)) == []
        assert len(others[0]) > 5000 and len(others[-1]) < 100
        server.request_json("POST", f"/api/sensors/{ids[7]}/stop")
        assert wait_until(lambda: list_mentioned_ids(client.read_message())) == [ids[7]]


@pytest.mark.parametrize(
    "path", ["/ws", "/ws?ack=1", "/ws?samples=0", "/ws?format=json&points=1", "/foxglove", "download"]
)
def test_client_that_reads_nothing_is_closed_after_the_send_timeout(live, clients, path):
    _, server = live("--send-timeout", "1s")
    if path == "download":
        client = clients.enter_context(RawRequest(server, upload_cloud(server, 1_000_000)))
        assert client.read_status() == 200
    else:
        client = clients.enter_context(RawWebSocket(server, path))
    wait_until(lambda: not client.is_open_on_server(), "the server to close the connection")
    wait_until(lambda: server.get_metric("clients") == 0)


def test_clients_that_lag_by_more_than_the_send_timeout_stay_while_they_read(live, clients):
    _, server = live("--send-timeout", "3s", "--angle-step", 0.25)
    download = clients.enter_context(RawRequest(server, upload_cloud(server, 1_000_000)))
    assert download.read_status() == 200
    stream = clients.enter_context(RawWebSocket(server, f"/ws?format=json&sensor={LIDAR}"))
    for _ in range(32):
        assert len(download.file.read(256 << 10)) == 256 << 10
        assert json.loads(stream.read_message())["header"]["sensor_id"] == LIDAR
        time.sleep(0.25)
    assert download.is_open_on_server() and stream.is_open_on_server()


@pytest.mark.parametrize(("path", "output"), [("/ws?ack=1", "ws"), ("/foxglove", "foxglove")])
def test_losses_of_a_stalled_client_are_counted_in_the_metrics(live, path, output):
    _, server = live()
    with RawWebSocket(server, path) as client:
        if output == "foxglove":
            client.subscribe_to_topic(POINTS_TOPIC)
        wait_until(lambda: server.get_metric("output_lost_total", output=output) >= 5)
    wait_until(lambda: server.get_metric("clients") == 0)
    assert server.get_metric("output_lost_total", output=output) >= 5
