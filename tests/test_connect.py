"""`connect`: the API output for valid and invalid simulator responses."""

import json
import socket
from itertools import islice

import numpy as np
import pytest
from harness import run_cli, wait_until
from mock_airsim import (
    IMU,
    LIDAR,
    make_error_override,
    make_room_points,
    make_settings,
    pack_value,
    send_http_response,
    send_truncated_response,
)


def compute_reference_scan(points, mask):
    points = points[mask]
    beams = np.floor(np.degrees(np.arctan2(points[:, 1], points[:, 0])) + 180.5).astype(int) % 360
    ranges = np.full(360, np.inf)
    np.minimum.at(ranges, beams, np.hypot(points[:, 0], points[:, 1]))
    return ranges


def get_ranges(scan):
    return np.array([np.inf if value is None else value for value in scan["ranges"]])


@pytest.mark.parametrize("dialect", ["airsim", "colosseum", "cosys"])
def test_each_dialect_yields_the_cloud_scan_and_dropped_count(live, dialect):
    rng = np.random.default_rng(1)
    bearings = np.radians(rng.integers(0, 360, 5000) + rng.uniform(-0.49, 0.49, 5000))
    planar, z = rng.uniform(1, 60, 5000), rng.uniform(-2, 3, 5000)
    points = np.stack([planar * np.cos(bearings), planar * np.sin(bearings), z], axis=1)
    simulator, server = live(points=points, dialect=dialect, skipped_indices={8, 9, 14})
    simulator.position = (2, 1, -3)
    wait_until(lambda: simulator.slice_index > 17)

    lidar = server.wait_for_sensor(LIDAR)
    assert (lidar["dropped"], lidar["points"]) == (3, 5000)
    sample = next(server.subscribe(LIDAR, "&points=1"))
    np.testing.assert_allclose(np.reshape(sample["points"], (-1, 3)), points, atol=1e-5)
    np.testing.assert_allclose(sample["pose"]["position"], [1, 2, 3], atol=1e-6)

    # Of 16 channels from 15 to -15 degrees, the lowest with a positive elevation is at 1 degree.
    level_mask = (z >= -0.25) & (z <= np.maximum(0.25, planar * np.tan(np.radians(1.5))))
    scan = server.get_json(f"/api/sensors/{LIDAR}/scan")
    np.testing.assert_allclose(get_ranges(scan), compute_reference_scan(points, level_mask), atol=1e-3)
    assert scan["rejected"] == {"invalid": 0, "height": int((~level_mask).sum()), "range": 0, "angle": 0}
    server.request_json("PATCH", f"/api/sensors/{LIDAR}", {"scan": {"height_min": -1, "height_max": 2}})
    band_ranges = get_ranges(server.get_json(f"/api/sensors/{LIDAR}/scan"))
    np.testing.assert_allclose(band_ranges, compute_reference_scan(points, (z >= -1) & (z <= 2)), atol=1e-3)

    assert all(
        method.startswith(("get", "list", "simGetVehiclePose", "simGetGroundTruth", "simIsPaused"))
        for method in simulator.called_methods
    )


def test_connect_waits_for_the_simulator_and_reconnects_after_a_restart_with_other_lidars(
    mock_airsim, dashboard, view
):
    with socket.create_server(("127.0.0.1", 0)) as reserved:
        port = reserved.getsockname()[1]
    server = dashboard("connect", f"127.0.0.1:{port}")
    window = view(server.url)
    wait_until(lambda: "Waiting for the simulator" in window.get_text("notice"))

    first_simulator = mock_airsim(port=port)
    wait_until(lambda: window.get_number("sequence") > 5)
    first_simulator.close()
    wait_until(lambda: "Reconnecting" in window.get_text("notice"))
    last_sequence = server.wait_for_sensor(LIDAR, bool)["header"]["sequence"]
    assert server.request_json("POST", f"/api/sensors/{LIDAR}/sample")["status"] == "error"

    second_simulator = mock_airsim(config=make_settings(["Lidar1", "Rear"]), port=port)
    server.wait_for_sensor("Drone1.Rear")
    wait_until(
        lambda: window.get_text("link") == "Connected" and window.get_number("sequence") > last_sequence + 3
    )
    assert server.wait_for_sensor(LIDAR)["dropped"] == 0
    second_simulator.config = make_settings(["Rear"])
    wait_until(lambda: LIDAR not in [sensor["id"] for sensor in server.get_json("/api/sensors")])
    kinds = [row.split(",")[1] for row in server.request("GET", "/api/timeline.csv").text.splitlines()]
    assert kinds.count("connected") >= 2 and "disconnected" in kinds and "reset" in kinds


def send_malformed_cloud(call_id, connection):
    connection.sendall(pack_value([1, call_id, None, {"time_stamp": 7 + call_id, "point_cloud": [1.0] * 4}]))


@pytest.mark.parametrize(
    ("override", "expected_message"),
    [
        (send_http_response, "not valid AirSim RPC"),
        (send_truncated_response, "truncated"),
        (make_error_override("No lidar with name <b>Lidar1</b> exist"), "No lidar with name <b>Lidar1</b>"),
        (send_malformed_cloud, "malformed cloud"),
        (lambda *_: None, "sent nothing for 5 s"),
        (lambda _, connection: connection.shutdown(socket.SHUT_RDWR), "closed the connection"),
    ],
    ids=["not-rpc", "truncated", "error", "malformed", "hang", "closed"],
)
def test_invalid_response_is_reported_on_the_page_and_in_the_log_and_other_sensors_continue(
    live, view, override, expected_message
):
    simulator, server = live(config=make_settings(["Lidar1", "Rear"]))
    window = view(server.url)
    wait_until(lambda: window.get_text("status") == "valid")
    simulator.response_overrides["getLidarData", "Lidar1"] = override
    wait_until(lambda: expected_message in window.get_text("notice"))
    assert window.get_text("status") == "error" and expected_message in server.read_log()
    assert expected_message in server.get_json(f"/api/sensors/{LIDAR}/scan")["cause"]
    assert all(sample["header"]["valid"] for sample in islice(server.subscribe("Drone1.Rear"), 3))
    simulator.response_overrides.clear()
    wait_until(lambda: window.get_text("status") == "valid")


@pytest.mark.parametrize(
    ("override", "expected_message"),
    [(send_http_response, "not valid AirSim RPC"), (send_truncated_response, "")],
)
def test_non_airsim_server_is_reported(mock_airsim, dashboard, view, override, expected_message):
    simulator = mock_airsim()
    simulator.response_overrides["getSettingsString"] = override
    server = dashboard("connect", simulator.address)
    window = view(server.url)
    wait_until(
        lambda: "the reply" in window.get_text("notice") and expected_message in window.get_text("notice")
    )
    assert "the reply" in server.read_log() and server.request("GET", "/healthz").ok


def test_settings_file_is_used_when_get_settings_string_is_not_implemented(mock_airsim, dashboard, tmp_path):
    simulator = mock_airsim()
    simulator.response_overrides["getSettingsString"] = make_error_override(
        "rpclib: server could not find function"
    )
    server_without_settings = dashboard("connect", simulator.address)
    wait_until(lambda: "--settings" in (server_without_settings.get_json("/api/source")["problem"] or ""))
    path = tmp_path / "settings.json"
    path.write_text(json.dumps({**make_settings(), "ApiServerPort": simulator.port}))
    assert dashboard("connect", "--settings", path).wait_for_sensor(LIDAR)["points"] == len(
        make_room_points()
    )


def test_empty_cloud_is_a_valid_sample_and_an_invalid_range_is_an_error(live):
    simulator, server = live(points=np.zeros((0, 3)))
    assert server.wait_for_sensor(LIDAR)["points"] == 0
    simulator.config = make_settings(Range=0)
    assert "invalid range" in server.wait_for_sensor(LIDAR, lambda lidar: lidar["cause"])["cause"]
    server.wait_for_sensor(IMU)


def test_lidar_with_invalid_settings_does_not_affect_other_lidars(live):
    config = make_settings()
    config["Vehicles"]["Drone1"]["Sensors"]["Odd"] = {
        "SensorType": 6,
        "Enabled": True,
        "NumberOfChannels": -1,
    }
    _, server = live(config=config)
    server.wait_for_sensor(LIDAR)
    assert "Odd.NumberOfChannels" in server.get_json("/api/source")["warnings"][0]


def test_points_outside_the_configured_field_of_view_raise_a_warning(live):
    _, server = live(config=make_settings(HorizontalFOVStart=-45, HorizontalFOVEnd=225))
    assert any(
        "outside the configured field of view" in warning
        for warning in server.wait_for_sensor(LIDAR)["warnings"]
    )


def test_info_lists_the_lidars_of_a_settings_file_and_reports_invalid_json(tmp_path):
    path = tmp_path / "settings.json"
    path.write_text(json.dumps(make_settings(Range=40)).replace("40", "40 # metres\n"), encoding="utf-16")
    report = json.loads(run_cli("info", "--json", path).stdout)
    [lidar] = report["lidars"]
    assert (report["kind"], lidar["range"], lidar["vfov"], lidar["hfov"]) == (
        "settings",
        40,
        [-15, 15],
        [0, 359],
    )
    assert "comments" in report["warnings"][0]
    path.write_text('{"SimMode": ')
    result = run_cli("info", path)
    assert result.returncode == 1 and str(path) in result.stderr and "not JSON" in result.stderr
