"""Input that exceeds a limit is rejected within bounded memory and CPU time."""

import contextlib
import http.client
import json
import os
import resource
import socket
import struct
import time

import pytest
from harness import TIMEOUT_S, run_cli, wait_until
from mock_airsim import LIDAR, make_settings, pack_value
from raw_clients import TEXT, RawWebSocket

MEMORY_LIMIT_BYTES = 512 << 20
CPU_LIMIT_S = 20


def set_resource_limits():
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_LIMIT_BYTES, MEMORY_LIMIT_BYTES))
    resource.setrlimit(resource.RLIMIT_CPU, (CPU_LIMIT_S, CPU_LIMIT_S))


def make_infinite_override(prefix, filler):
    """Returns a response override that sends `prefix`, then repeats `filler` until the client closes."""

    def send_response(call_id, connection):
        connection.sendall(b"\x94\x01" + pack_value(call_id) + b"\xc0\x81" + prefix)
        while True:
            connection.sendall(filler * 65536)

    return send_response


@pytest.mark.parametrize(
    ("prefix", "filler", "expected_message"),
    [
        (pack_value("point_cloud") + b"\xdd\xff\xff\xff\xff", b"\xca\0\0\0\0", "larger than the limit"),
        (
            pack_value("point_cloud") + b"\xdd" + struct.pack(">I", 200_000_000),
            b"\x01",
            "larger than the limit",
        ),
        (pack_value("other"), b"\x91", "nests deeper"),
    ],
    ids=["billions", "one-byte-numbers", "nesting"],
)
def test_simulator_response_over_a_limit_is_rejected(
    mock_airsim, dashboard, prefix, filler, expected_message
):
    simulator = mock_airsim()
    server = dashboard("connect", simulator.address, preexec_fn=set_resource_limits)
    server.wait_for_sensor(LIDAR)
    simulator.response_overrides["getLidarData"] = make_infinite_override(prefix, filler)
    wait_until(lambda: expected_message in server.read_log())
    simulator.response_overrides.clear()
    server.wait_for_sensor(LIDAR)


@pytest.mark.parametrize(
    ("text", "expected_message"),
    [
        ('{"a":' * 300_000, "limit of 128 levels"),
        (" " * 3_000_000, "limit"),
        (json.dumps(make_settings(NumberOfChannels=2**31)), "4096"),
        (json.dumps(make_settings([f"Lidar{index}" for index in range(1000)])), "256"),
    ],
    ids=["nesting", "size", "channels", "lidars"],
)
def test_settings_file_over_a_limit_is_rejected(tmp_path, text, expected_message):
    path = tmp_path / "settings.json"
    path.write_text(text)
    result = run_cli("info", path, preexec_fn=set_resource_limits)
    assert result.returncode == 1 and expected_message in result.stderr.lower()


def test_beam_count_over_the_limit_is_rejected():
    result = run_cli(
        "--angle-min", 0, "--angle-max", 360, "--angle-step", 1e-9, preexec_fn=set_resource_limits
    )
    assert result.returncode == 1 and "the limit is 100000" in result.stderr


def make_sparse_writer(size_bytes):
    def write_file(path):
        with path.open("wb") as file:
            file.truncate(size_bytes)

    return write_file


def make_world_writer(content):
    return lambda path: path.write_text(f"<sdf version='1.9'><world name='w'>{content}</world></sdf>")


def write_include_chain(path):
    for index in range(200):
        model = f"<model name='m'><include><uri>{index + 1}.sdf</uri></include></model>"
        (path.parent / f"{index}.sdf").write_text(f"<sdf version='1.9'>{model}</sdf>")
    make_world_writer("<include><uri>0.sdf</uri></include>")(path)


SCAN_AXES = "".join(f"<{axis}><samples>3000</samples></{axis}>" for axis in ["horizontal", "vertical"])
DENSE_LIDAR = f"<sensor name='s' type='lidar'><lidar><scan>{SCAN_AXES}</scan></lidar></sensor>"


def write_oversized_cloud(path):
    point_count = 25_000_000
    path.write_text(f"FIELDS x y z\nSIZE 4 4 4\nTYPE F F F\nWIDTH {point_count}\nHEIGHT 1\nDATA binary\n")
    os.truncate(path, 12 * point_count + 100)


@pytest.mark.parametrize(
    ("name", "write_file", "expected_message"),
    [
        ("large.sdf", make_sparse_writer(1 << 30), "limit"),
        ("deep.sdf", make_world_writer("<model>" * 100_000), "100 deep"),
        ("chain.sdf", write_include_chain, "100 deep"),
        (
            "rays.sdf",
            make_world_writer(f"<model name='m'><link name='l'>{DENSE_LIDAR}</link></model>"),
            "limit is 4000000",
        ),
        ("large.xyz", make_sparse_writer(3 << 30), "limit"),
        ("points.pcd", write_oversized_cloud, "limit is 20000000"),
    ],
)
def test_world_or_cloud_over_a_limit_is_rejected(tmp_path, name, write_file, expected_message):
    write_file(tmp_path / name)
    result = run_cli("info", tmp_path / name, preexec_fn=set_resource_limits)
    assert result.returncode == 1 and expected_message in result.stderr


def test_json_body_and_websocket_message_refusals_name_their_limits(live):
    _, server = live()
    response = server.request("PATCH", f"/api/sensors/{LIDAR}", json={"frame_id": "x" * (2 << 20)})
    assert (response.status_code, response.json()) == (413, {"error": "the limit for a JSON body is 2 MB"})
    with RawWebSocket(server, "/ws?format=json&samples=0") as client:
        client.send_frame(TEXT, b"x" * 65_537)
        assert client.read_message() == struct.pack(">H", 1009) + b"the limit for a message is 64 KB"


def send_trickling_response(call_id, connection):
    for byte in pack_value([1, call_id, None, {"time_stamp": 1, "point_cloud": [1.0] * 300}]):
        connection.sendall(bytes([byte]))
        time.sleep(0.5)


def test_trickling_reply_makes_the_lidar_invalid_and_answers_a_manual_sample(live):
    simulator, server = live()
    server.request_json("POST", f"/api/sensors/{LIDAR}/stop")
    server.request_json("POST", f"/api/sensors/{LIDAR}/sample")
    simulator.response_overrides["getLidarData"] = send_trickling_response
    assert server.request_json("POST", f"/api/sensors/{LIDAR}/sample")["status"] == "error"
    lidar = server.get_json(f"/api/sensors/{LIDAR}")
    assert not lidar["header"]["valid"] and "16 KB/s" in lidar["cause"]


def test_upload_size_and_rpc_client_count_are_limited(dashboard):
    server = dashboard("--world", "room")
    upload = http.client.HTTPConnection(server.address, timeout=TIMEOUT_S)
    upload.request("POST", "/api/files?name=a.mcap", headers={"Content-Length": str(5 << 30)})
    assert upload.getresponse().status == 413

    host, port = server.get_json("/api/sim")["rpc"].split(":")
    with contextlib.ExitStack() as stack:
        for _ in range(513):
            stack.enter_context(socket.create_connection((host, int(port))))
        wait_until(lambda: "512 clients" in server.read_log())
    last_sequence = server.wait_for_sensor(LIDAR)["header"]["sequence"]
    server.wait_for_sensor(LIDAR, lambda lidar: lidar["header"]["sequence"] > last_sequence)
