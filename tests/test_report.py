"""Health, the loss report, and the gates of `watch` and `info`."""

import json

import numpy as np
import pytest
from harness import run_cli, wait_until
from mock_airsim import LIDAR, make_error_override
from recordings import RecordingBuilder

POINTS = np.array([[5.0, 1.0, 0.0]])


def find_sensor(report, sensor_id=LIDAR):
    return next(sensor for sensor in report["sensors"] if sensor["id"] == sensor_id)


def write_lossy_recording(path):
    """`/points` skips 4 instants from 6 s, and is empty for 5 from 12 s. `/other` has no fault."""
    builder = RecordingBuilder(2)
    for tick in range(200):
        builder.add_point_cloud2("/other", tick, POINTS)
        if tick not in range(60, 64):
            builder.add_point_cloud2("/points", tick, POINTS[:0] if tick in range(120, 125) else POINTS)
    builder.write_mcap(path)


def test_stall_low_frame_rate_and_slow_link_get_three_causes_live_and_in_the_recording(dashboard, tmp_path):
    path = tmp_path / "run.mcap"
    server = dashboard("sim", "--rpc", "127.0.0.1:0", "--world", "room", "--record", path)
    dropped_counts = [server.wait_for_samples(LIDAR, 5)["dropped"]]

    def end_fault(**faults):
        server.request_json("PATCH", "/api/sim", {"faults": faults})
        dropped_counts.append(server.wait_for_samples(LIDAR, 26)["dropped"])

    server.request_json("POST", "/api/sim/stall")
    end_fault()
    for key, value in [("frame_rate_hz", 5), ("link_delay_ms", 250)]:
        server.request_json("PATCH", "/api/sim", {"faults": {key: value, "lidar": LIDAR}})
        server.wait_for_samples(LIDAR, 8)
        end_fault(**{key: None})
    server.request_json("PATCH", "/api/sim", {"paused": True})
    wait_until(lambda: server.get_json("/api/source")["link"] == "paused")
    live_report = wait_until(
        lambda: (first := server.get_json("/api/report")) == server.get_json("/api/report") and first
    )
    markdown = server.request("GET", "/api/report.md").text
    assert run_cli("report", server.url).stdout == markdown
    assert server.stop() == 0

    incidents = find_sensor(live_report)["incidents"]
    assert [incident["kind"] for incident in incidents] == ["stall", "low_frame_rate", "slow_link"]
    assert [incident["dropped"] for incident in incidents] == np.diff(dropped_counts).tolist()
    assert incidents[0]["dropped"] in (9, 10) and len({incident["cause"] for incident in incidents}) == 3
    assert json.loads(run_cli("report", "--json", path).stdout) == live_report
    assert run_cli("report", path).stdout == markdown
    replay = dashboard("open", path, "--paused")
    assert json.loads(run_cli("report", "--json", replay.url).stdout) == live_report


def test_report_of_a_third_party_recording_has_its_gaps_and_empty_clouds(tmp_path):
    write_lossy_recording(path := tmp_path / "lossy.mcap")
    report = json.loads(run_cli("report", "--json", path).stdout)
    lossy = find_sensor(report, "points")
    assert (lossy["samples"], lossy["dropped"], lossy["interval_ms"]) == (
        196,
        4,
        {"p50": 100, "p99": 100, "max": 500},
    )
    keys = ["start_seconds", "duration_seconds", "dropped", "empty", "kind"]
    assert [[incident[key] for key in keys] for incident in lossy["incidents"]] == [
        [5.9, 0.5, 4, 0, "dropout"],
        [12.0, 0.4, 0, 5, "empty_clouds"],
    ]
    assert "points to this one" in lossy["incidents"][0]["cause"]
    assert find_sensor(report, "other")["incidents"] == []
    assert [run_cli("report", path, "--max-dropped", limit).returncode for limit in (3, 4)] == [1, 0]
    assert "dropped samples: 4 of points" in run_cli("info", path).stdout
    assert json.loads(run_cli("info", "--json", path).stdout)["dropped"] == {"other": 0, "points": 4}


def test_report_of_a_cloud_is_an_error(tmp_path):
    (tmp_path / "cloud.xyz").write_text("1 2 3\n")
    result = run_cli("report", tmp_path / "cloud.xyz")
    assert (result.returncode, "no stamps" in result.stderr) == (1, True)


def test_api_metrics_and_watch_agree_on_a_blind_lidar(live):
    simulator, server = live()
    assert server.wait_for_samples(LIDAR, 3)["health"] == {"level": "ok", "reasons": []}
    simulator.set_points(np.zeros((0, 3)))
    expected = {"level": "error", "reasons": ["empty_cloud"]}
    server.wait_for_sensor(LIDAR, lambda lidar: lidar["health"] == expected)
    assert server.get_metric("health_level", sensor=LIDAR) == 2
    assert [
        server.get_metric("unhealthy", sensor=LIDAR, reason=name) for name in ("empty_cloud", "silent")
    ] == [1, 0]
    result = run_cli("watch", server.url, "--json", "--fail-on", "low_rate,empty_cloud", "--for", "30s")
    assert (result.returncode, find_sensor(json.loads(result.stdout))["health"]) == (1, expected)
    assert f"{LIDAR} has no points" in result.stderr
    assert server.request_json("POST", f"/api/sensors/{LIDAR}/stop")["health"]["level"] == "ok"


@pytest.mark.parametrize(
    ("flags", "failure"),
    [
        (["--min-rate", 9, "--min-points", 7200, "--fail-on", "teleport_detected"], None),
        (["--min-rate", 11], "the minimum is 11"),
        (["--min-points", 7201], "has 7200 points"),
    ],
)
def test_watch_compares_the_rate_and_the_points_with_their_limits(live, flags, failure):
    _, server = live()
    server.wait_for_samples(LIDAR, 2)
    result = run_cli("watch", server.url, "--for", "1s", *flags)
    assert (result.returncode, (failure or "") in result.stderr) == (int(bool(failure)), True)


def test_watch_fails_on_a_named_status_and_rejects_an_unknown_name(live):
    simulator, server = live()
    server.wait_for_samples(LIDAR, 2)
    simulator.response_overrides["getLidarData"] = make_error_override("no")
    assert run_cli("watch", server.url, "--fail-on", "error").returncode == 1
    result = run_cli("watch", server.url, "--fail-on", "dropped")
    assert (result.returncode, "dropping" in result.stderr) == (2, True)


def test_strict_info_fails_only_on_a_warning(tmp_path):
    path = tmp_path / "settings.json"
    for text, expected in [('{"SettingsVersion": 1.2, "SimMode": "Multirotor",}', 1), (None, 0)]:
        if text is None:
            (path := tmp_path / "cloud.xyz").write_text("1 2 3\n")
        else:
            path.write_text(text)
        assert [run_cli("info", path, *flags).returncode for flags in ([], ["--strict"])] == [0, expected]


def test_after_waits_for_a_newer_sample_and_sequence_gives_a_held_one(live):
    simulator, server = live()
    server.wait_for_sensor(LIDAR)
    route = f"/api/sensors/{LIDAR}"
    with server.open_websocket("/ws?history=1&samples=0"):
        held = server.wait_for_samples(LIDAR, 2)["header"]["sequence"]
        simulator.set_points(POINTS)
        assert server.get_json(f"{route}/scan?after={held + 3}")["header"]["sequence"] > held + 3
        assert server.get_json(f"{route}/latest?sequence={held}")["header"]["sequence"] == held
        lines = [
            server.request("GET", f"{route}/cloud.csv{query}").text.count("\n")
            for query in ("", f"?sequence={held}")
        ]
        assert lines == [2, 7201]
    wait_until(lambda: server.request("GET", f"{route}/scan.csv?sequence={held}").status_code == 410)
    assert server.request("GET", f"{route}/scan?sequence=999999").status_code == 404
