"""Dropped counts, their causes and the timeline's explanations, through the binary."""

import csv
import io
import json
import time

import numpy as np
import pytest
from harness import wait_until
from mock_airsim import LIDAR, ODOMETRY, PERIOD_NANOS, START_NANOS, make_settings, pack_value
from recordings import RecordingBuilder, run_scan

LIDAR_PATH = "/api/sim/vehicles/Drone1/lidars/Lidar1"


def list_entries(server, *sensor_ids):
    rows = csv.DictReader(io.StringIO(server.request("GET", "/api/timeline.csv").text))
    return [row for row in rows if row["sensor_id"] in sensor_ids]


def wait_for_samples(server, sensor_id, count):
    """Returns the sensor's state after `count` further samples, the last of which is valid."""
    sequence = server.wait_for_sensor(sensor_id, bool)["header"]["sequence"] + count
    return server.wait_for_sensor(
        sensor_id, lambda sensor: sensor["header"]["sequence"] >= sequence and sensor["header"]["valid"]
    )


def test_every_other_cosys_sweep_is_counted_however_long_that_lasts(live):
    simulator, server = live(dialect="cosys", skipped_indices=set(range(41, 107, 2)))
    wait_until(lambda: simulator.slice_index > 110)
    lidar = server.wait_for_sensor(LIDAR)
    assert lidar["dropped"] == sum(lidar["dropped_by_cause"].values()) == 33
    metrics = server.request("GET", "/metrics").text
    for cause, count in lidar["dropped_by_cause"].items():
        assert f'lidarscope_dropped_by_cause_total{{cause="{cause}",sensor="{LIDAR}"}} {count}\n' in metrics


def test_slow_link_to_cosys_loses_sweeps_in_transport(dashboard, tmp_path):
    settings_path = tmp_path / "settings.json"
    settings_path.write_text(json.dumps(make_settings(NumberOfChannels=2)))
    flags = ["--world", "room", "--settings", settings_path, "--dialect", "cosys", "--rpc", "127.0.0.1:0"]
    server = dashboard("sim", *flags, "--link-delay", 300)
    lidar = wait_for_samples(server, LIDAR, 6)
    assert lidar["dropped"] == lidar["dropped_by_cause"]["transport"] >= 25


@pytest.mark.parametrize("methods", [["getLidarData"], ["getLidarData", "getSettingsString"]])
def test_hang_beyond_the_timeout_loses_every_instant_in_transport(live, methods):
    simulator, server = live()
    wait_for_samples(server, LIDAR, 8)
    started_s = time.monotonic()
    for method in methods:
        simulator.response_overrides[method] = lambda *_: None
    wait_until(lambda: "sent nothing for 5 s" in server.read_log())
    lost_count = round((time.monotonic() - started_s) * 10)
    simulator.skipped_indices = range(simulator.slice_index + 1, simulator.slice_index + 1 + lost_count)
    simulator.response_overrides.clear()
    lidar = wait_for_samples(server, LIDAR, 3)
    assert lidar["dropped_by_cause"] == {"source": 0, "transport": lost_count, "unknown": 0}


@pytest.mark.parametrize(("offset", "kind"), [(-20, "reset"), (10_000_000, "fault")])
def test_outlier_stamp_is_a_clock_event_and_no_loss(live, offset, kind):
    simulator, server = live()
    pack_timestamp = simulator.pack_timestamp

    def pack_outlier_timestamp(is_lidar):
        stamp = pack_timestamp(is_lidar)
        is_outlier = is_lidar and simulator.slice_index == 25
        return pack_value(START_NANOS + (25 + offset) * PERIOD_NANOS) if is_outlier else stamp

    simulator.pack_timestamp = pack_outlier_timestamp
    wait_until(lambda: simulator.slice_index > 30)
    assert server.wait_for_sensor(LIDAR)["dropped"] == 0
    entries = list_entries(server, LIDAR)
    assert [row["kind"] for row in entries if row["cause"].startswith("the source's clock")] == [kind]


def test_frozen_simulator_is_not_drawn_as_valid(live):
    simulator, server = live()
    wait_for_samples(server, LIDAR, 5)
    simulator.frozen = True
    time.sleep(2)
    frozen_unix_s = time.time() - 0.1
    simulator.frozen = False
    wait_for_samples(server, LIDAR, 3)
    assert [
        row["kind"]
        for row in list_entries(server, LIDAR)
        if float(row["first_unix_seconds"]) < frozen_unix_s < float(row["last_unix_seconds"])
    ] == ["fault"]


def test_lidar_edit_does_not_hide_a_stall(dashboard):
    server = dashboard("--world", "room")
    dropped_before = wait_for_samples(server, LIDAR, 5)["dropped"]
    server.request_json("POST", "/api/sim/stall")
    server.request_json("PATCH", LIDAR_PATH, {"Range": 30})
    assert wait_for_samples(server, LIDAR, 3)["dropped"] >= dropped_before + 9
    entries = list_entries(server, LIDAR)
    assert any(row["kind"] == "dropped" and int(row["count"]) >= 9 for row in entries)
    assert "reset" not in [row["kind"] for row in entries]


def test_lidar_edit_neither_restarts_odometry_nor_ends_a_pause(dashboard):
    server = dashboard("--world", "room")
    sequence = wait_for_samples(server, ODOMETRY, 5)["header"]["sequence"]
    server.request_json("PATCH", LIDAR_PATH, {"Range": 30})
    assert not server.request("PATCH", LIDAR_PATH, json={"NumberOfChannels": 0}).ok
    wait_for_samples(server, ODOMETRY, 10)
    later_entries = [row for row in list_entries(server, ODOMETRY) if int(row["first_sequence"]) > sequence]
    assert "warming_up" not in [row["kind"] for row in later_entries]

    server.request_json("PATCH", "/api/sim", {"paused": True})
    wait_until(lambda: "paused" in [row["kind"] for row in list_entries(server, "")])
    server.request_json("PATCH", LIDAR_PATH, {"Range": 20})
    server.wait_for_sensor(LIDAR, lambda lidar: lidar["lidar"]["optics"]["range_m"] == 20)
    server.request_json("POST", f"/api/sensors/{ODOMETRY}/sample")
    assert [row["kind"] for row in list_entries(server, "")] == ["connected", "paused"]


def test_break_between_two_files_is_no_loss(tmp_path):
    for name, first_tick in [("monday", 0), ("tuesday", 864_000)]:
        builder = RecordingBuilder(1)
        for tick in range(first_tick, first_tick + 20):
            if tick != 864_010:
                builder.add_point_cloud2("/points", tick, np.ones((4, 3), "f4"))
        builder.write_bag(tmp_path / f"{name}.bag")
    assert [line["dropped"] for line in run_scan(tmp_path)[0]] == [0] * 30 + [1] * 9
