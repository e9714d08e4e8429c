"""Sample statuses, sensor control, and the interfaces that expose the counters."""

import subprocess
from itertools import islice, pairwise

import pytest
from harness import BINARY, run_cli, wait_until
from mock_airsim import IMU, LIDAR, ODOMETRY, make_error_override, make_settings
from prometheus_client.parser import text_string_to_metric_families


def post_action(server, sensor_id, action):
    return server.request_json("POST", f"/api/sensors/{sensor_id}/{action}")


def wait_for_repeats(server):
    """Returns the lidar's state after two more polls have returned a repeated timestamp."""
    repeat_count = server.wait_for_sensor(LIDAR, bool)["repeats"]
    return server.wait_for_sensor(LIDAR, lambda lidar: lidar["repeats"] > repeat_count + 1)


def test_sensor_without_samples_has_sequence_0_and_status_error(live, tmp_path):
    config = tmp_path / "off.toml"
    config.write_text(f'[sensors."{LIDAR}"]\nenabled = false\n')
    _, server = live("--config", config)
    for route in ["", "/scan", "/latest"]:
        header = server.get_json(f"/api/sensors/{LIDAR}{route}")["header"]
        assert (header["sequence"], header["status"], header["valid"]) == (0, "error", False)
    assert post_action(server, LIDAR, "sample")["sequence"] == 1


def test_each_sample_is_one_event_and_polling_detects_a_new_one_by_its_sequence(live):
    simulator, server = live()
    for before, after in pairwise(islice(server.subscribe(LIDAR), 8)):
        missed = after["missed"] - before["missed"]
        assert after["header"]["sequence"] == before["header"]["sequence"] + 1 + missed
    simulator.paused = True
    wait_until(lambda: server.get_json("/api/source")["link"] == "paused")
    paused_header = server.get_json(f"/api/sensors/{LIDAR}/latest")["header"]
    wait_for_repeats(server)
    assert server.get_json(f"/api/sensors/{LIDAR}/latest")["header"] == paused_header
    simulator.paused = False
    wait_until(
        lambda: (
            server.get_json(f"/api/sensors/{LIDAR}/latest")["header"]["sequence"] > paused_header["sequence"]
        )
    )
    assert {"paused", "resumed"} <= {row["kind"] for row in server.get_timeline()}


def test_stop_and_start_keep_the_sequence_and_drop_nothing(live):
    simulator, server = live()
    server.wait_for_sensor(LIDAR)
    stopped = post_action(server, LIDAR, "stop")
    assert not stopped["running"]
    for sample_count in [1, 2]:
        simulator.slice_index += 50
        header = post_action(server, LIDAR, "sample")
        assert (header["sequence"], header["status"]) == (
            stopped["header"]["sequence"] + sample_count,
            "valid",
        )
    simulator.slice_index += 50
    post_action(server, LIDAR, "start")
    assert (
        server.wait_for_sensor(LIDAR, lambda lidar: lidar["header"]["sequence"] > header["sequence"] + 1)[
            "dropped"
        ]
        == 0
    )


def test_manual_sample_with_a_duplicate_timestamp_takes_a_sequence_but_is_not_merged(live):
    simulator, server = live(config=make_settings(RotationsPerSecond=1))
    server.wait_for_sensor(IMU)
    simulator.frozen = True
    before = wait_for_repeats(server)
    header = post_action(server, LIDAR, "sample")
    assert header["sequence"] == before["header"]["sequence"] + 1
    assert header["timestamp_nanos"] == before["header"]["timestamp_nanos"]
    assert server.wait_for_sensor(LIDAR)["points"] == before["points"]
    post_action(server, IMU, "sample")
    assert "invalid_delta_time" in {
        post_action(server, IMU, "sample")["status"],
        server.get_timeline()[-2]["kind"],
    }


def test_manual_sample_of_a_disabled_sensor_is_delivered_with_status_disabled(live):
    _, server = live()
    server.wait_for_sensor(LIDAR)
    disabled_sensor = server.request_json("PATCH", f"/api/sensors/{LIDAR}", {"enabled": False})
    samples = server.subscribe(LIDAR)
    assert next(samples)["header"] == disabled_sensor["header"]
    header = post_action(server, LIDAR, "sample")
    assert (header["status"], header["valid"]) == ("disabled", False)
    assert (
        next(samples)["header"] == header and header["sequence"] == disabled_sensor["header"]["sequence"] + 1
    )
    server.request_json("PATCH", f"/api/sensors/{LIDAR}", {"enabled": True})
    assert next(samples)["header"]["valid"]


def test_teleport_sample_has_no_velocity_and_clears_the_revolution(live):
    simulator, server = live(config=make_settings(RotationsPerSecond=1))
    server.wait_for_sensor(LIDAR, lambda lidar: lidar["lidar"]["coverage"] == 1)
    odometry, clouds = server.subscribe(ODOMETRY), server.subscribe(LIDAR)
    assert next(s for s in odometry if s["header"]["valid"])["linear_velocity"] == [0, 0, 0]
    simulator.position = (6, 0, 0)
    teleport_sample = next(s for s in odometry if s["header"]["status"] == "teleport_detected")
    assert (teleport_sample["linear_velocity"], teleport_sample["pose"]["position"]) == (None, [0, 6, 0])
    assert next(odometry)["header"]["status"] == "warming_up"
    assert next(s for s in clouds if s["pose"]["position"][1] == 6)["scan"]["coverage"] == pytest.approx(0.1)


def test_raised_teleport_threshold_also_keeps_the_revolution(live):
    simulator, server = live(config=make_settings(RotationsPerSecond=1))
    server.request_json("PATCH", f"/api/sensors/{ODOMETRY}", {"thresholds": {"teleport_distance": 100}})
    server.wait_for_sensor(LIDAR, lambda lidar: lidar["lidar"]["coverage"] == 1)
    clouds = server.subscribe(LIDAR)
    simulator.position = (6, 0, 0)
    assert next(s for s in clouds if s["pose"]["position"][1] == 6)["scan"]["coverage"] == 1


def test_ids_and_thresholds_are_configurable_and_sequences_are_per_sensor(live):
    flags = ["--sensor-id", f"{LIDAR}=front", "--frame-id", f"{IMU}=imu_link", "--teleport-distance", 20]
    _, server = live(*flags)
    front = server.wait_for_sensor("front")["header"]
    assert (front["sensor_id"], front["frame_id"]) == ("front", "front")
    imu = server.wait_for_sensor(IMU)
    assert (imu["header"]["frame_id"], imu["thresholds"]["teleport_distance"]) == ("imu_link", 20)
    stopped_sequence = post_action(server, IMU, "stop")["header"]["sequence"]
    server.request_json("PATCH", "/api/sensors/front", {"frame_id": "laser"})
    server.wait_for_sensor("front", lambda lidar: lidar["header"]["sequence"] > stopped_sequence + 3)
    assert server.get_json("/api/sensors/front/scan")["header"]["frame_id"] == "laser"
    assert server.get_json(f"/api/sensors/{IMU}")["header"]["sequence"] == stopped_sequence


def test_invalid_requests_return_json_errors_and_change_nothing(live):
    _, server = live()
    path = f"/api/sensors/{LIDAR}"
    for method, route, body, expected_status, expected_message in [
        ("GET", "/api/sensors/nope/scan", None, 404, LIDAR),
        ("GET", f"/api/sensors/{IMU}/scan", None, 404, "not a lidar"),
        ("GET", "/nothing", None, 404, "/nothing"),
        ("DELETE", path, None, 405, "Method Not Allowed"),
        ("PATCH", path, {"enabled": False, "scan": {"range_min": 9, "range_max": 1}}, 400, "invalid range"),
        ("PATCH", path, {"scan": {"angle": 1}}, 400, "angle_min"),
        ("PATCH", path, {"frame_id": "x" * 300}, 400, "256 bytes"),
        ("PATCH", path, {"enable": False}, 422, "enabled"),
        ("PATCH", path, {"lidar": {"Range": 5}}, 409, "built-in simulator"),
    ]:
        response = server.request(method, route, json=body)
        assert (response.status_code, expected_message in response.json()["error"]) == (
            expected_status,
            True,
        ), response.text
    assert server.wait_for_sensor(LIDAR)["enabled"]


def test_modified_settings_persist_across_a_restart_through_the_config_file(live, dashboard, tmp_path):
    simulator, server = live("--angle-step", 2)
    server.request_json("PATCH", f"/api/sensors/{LIDAR}", {"scan": {"reduce": "mean", "height_min": -0.75}})
    path = tmp_path / "tuned.toml"
    path.write_text(
        "range-max = 30\nmax_delta = 2\n" + server.request("GET", "/api/config.toml").text, "utf-8-sig"
    )
    restarted_scan = dashboard("connect", simulator.address, "--config", path).wait_for_sensor(LIDAR)[
        "lidar"
    ]["scan"]
    assert restarted_scan == {**server.wait_for_sensor(LIDAR)["lidar"]["scan"], "range_max": 30}
    overridden_server = dashboard("connect", simulator.address, "--config", path, "--angle-step", 5)
    assert overridden_server.wait_for_sensor(LIDAR)["lidar"]["scan"]["angle_step"] == 5


@pytest.mark.parametrize(
    ("text", "expected_message"),
    [("angel-step = 1", "angel-step"), ("angle-step = 'fine'", "fine"), ("[sensors.a]\nscna = 1", "scna")],
)
def test_invalid_config_file_error_names_the_file_and_the_key_or_value(tmp_path, text, expected_message):
    path = tmp_path / "bad.toml"
    path.write_text(text)
    result = run_cli("--config", path, "--listen", "127.0.0.1:0")
    assert result.returncode != 0 and str(path) in result.stderr and expected_message in result.stderr


def test_metrics_and_timeline_have_the_same_counts_and_escape_sensor_ids(live):
    name = '=1+"odd\\\nname'
    simulator, server = live("--sensor-id", f"{LIDAR}={name}", skipped_indices={3, 4})
    wait_until(lambda: simulator.slice_index > 6)
    simulator.paused = True
    wait_until(lambda: server.get_json("/api/source")["link"] == "paused")
    lidar = server.wait_for_sensor(name)
    families = text_string_to_metric_families(server.request("GET", "/metrics").text)
    values = {
        s.name: s.value for family in families for s in family.samples if s.labels.get("sensor") == name
    }
    assert values["lidarscope_dropped_total"] == lidar["dropped"] == 2
    assert values["lidarscope_samples_total"] == lidar["header"]["sequence"]
    rows = [row for row in server.get_timeline() if row["sensor_id"] == f"'{name}"]
    assert [row["count"] for row in rows if row["kind"] == "dropped"] == ["2"]
    assert sum(int(row["count"]) for row in rows if row["kind"] == "valid") == lidar["header"]["sequence"]


def test_watch_passes_without_drops_and_fails_on_a_drop_or_a_failed_lidar(live):
    simulator, server = live(skipped_indices={2})
    server.wait_for_sensor(LIDAR, lambda lidar: lidar["dropped"] == 1)
    watch_arguments = ["watch", server.url, "--sensor", LIDAR, "--max-dropped", "0"]
    clean_result = run_cli(*watch_arguments, "--for", "2s")
    assert clean_result.returncode == 0 and LIDAR in clean_result.stdout

    simulator.skipped_indices = range(0, 10_000, 5)
    lossy_result = run_cli(*watch_arguments, "--for", "60s")
    assert lossy_result.returncode == 1 and "dropped" in lossy_result.stderr

    simulator.response_overrides["getLidarData"] = make_error_override("no")
    server.wait_for_sensor(LIDAR, lambda lidar: lidar["cause"])
    assert "gave an error sample" in run_cli(*watch_arguments, "--for", "1s").stderr

    simulator.paused = True
    simulator.response_overrides.clear()
    wait_until(lambda: server.get_json("/api/source")["link"] == "paused")
    wait_for_repeats(server)
    assert "no valid sample" in run_cli(*watch_arguments, "--for", "1s").stderr

    with subprocess.Popen(
        [BINARY, *watch_arguments], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as watch_process:
        watch_process.stdout.readline()
        server.stop()
        assert "closed or timed out" in watch_process.communicate()[1] and watch_process.returncode == 1
