"""What the page says about health, losses and the server's own state."""

import json
import re
import signal
import time

import pytest
from harness import wait_until
from mock_airsim import LIDAR
from screen_helpers import click_button, wait_for_points, wait_for_samples
from test_report import write_lossy_recording

LOSSY, BLIND = "Drone5.Lidar", "Drone11.Lidar"


def start_swarm(dashboard, tmp_path, drone_count, *flags):
    """The lidar of Drone11 has a range of 10 cm, within which there is nothing."""
    vehicles = {}
    for index in range(drone_count):
        lidar = {"SensorType": 6, "Enabled": True, "DataFrame": "SensorLocalFrame", "PointsPerSecond": 4000}
        lidar |= {"NumberOfChannels": 1, "VerticalFOVUpper": -30, "Range": 0.1 if index == 11 else 30}
        spawn = {"X": index % 4 * 1.5, "Y": index // 4 * 1.5 - 3, "Z": -1}
        vehicles[f"Drone{index}"] = {"VehicleType": "SimpleFlight", "Sensors": {"Lidar": lidar}, **spawn}
    path = tmp_path / "settings.json"
    path.write_text(json.dumps({"SettingsVersion": 1.2, "SimMode": "Multirotor", "Vehicles": vehicles}))
    return dashboard("sim", "--rpc", "127.0.0.1:0", "--settings", path, *flags)


def test_first_screen_names_the_lossy_and_the_blind_lidar_of_sixteen(dashboard, view, tmp_path):
    server = start_swarm(dashboard, tmp_path, 16, "--frame-rate", 5, "--fault-lidar", LOSSY)
    window = view(server.url, permissions=["clipboard-read", "clipboard-write"])
    wait_until(lambda: window.get_text("health") == "2 of 16 lidars unhealthy")
    wait_until(lambda: re.findall(r"Drone\d+\.Lidar", window.get_text("unhealthy")) == [BLIND, LOSSY])
    wait_until(lambda: window.page.get_by_test_id("vehicle").count() == 16)
    wait_until(lambda: window.page.locator(".vehicle.unhealthy").all_inner_texts() == ["Drone11", "Drone5"])

    window.page.get_by_test_id("health").click()
    rows = window.page.get_by_test_id("health-table").locator("tbody tr")
    wait_until(
        lambda: rows.count() == 48 and rows.nth(0).inner_text().split()[:3] == [BLIND, "empty", "cloud"]
    )
    wait_until(lambda: rows.nth(1).inner_text().split()[:2] == [LOSSY, "dropping,"])
    click_button(window, "Copy report")
    wait_until(lambda: f"## {LOSSY}" in window.page.evaluate("navigator.clipboard.readText()"))
    window.page.get_by_label("Filter").fill("low rate")
    wait_until(lambda: rows.count() == 1)
    click_button(window, LOSSY)
    wait_until(lambda: window.get_number("dropped") > 0 and "samples dropped" in window.get_text("gaps"))


def test_loss_indicator_and_status_never_stay_green_by_mistake(live, view):
    simulator, server = live()
    window = view(server.url)
    wait_for_points(window)
    simulator.skipped_indices = range(simulator.slice_index + 3, simulator.slice_index + 7)
    wait_until(lambda: window.get_text("gaps").startswith("4 samples dropped"))
    assert "good" not in window.page.get_by_test_id("gaps").get_attribute("class")
    for action, expected in [("stop", "stopped"), ("start", "valid")]:
        server.request_json("POST", f"/api/sensors/{LIDAR}/{action}")
        wait_until(lambda expected=expected: window.get_text("status") == expected)
    simulator.close()
    wait_until(lambda: window.get_text("status") == "disconnected")


@pytest.mark.parametrize("is_disabled", [True, False])
def test_manual_samples_leave_no_gap_for_a_page_that_opens_later(live, view, is_disabled):
    simulator, server = live()
    server.wait_for_samples(LIDAR, 2)
    if is_disabled:
        server.request_json("PATCH", f"/api/sensors/{LIDAR}", {"enabled": False})
    else:
        simulator.paused = True
        wait_until(lambda: server.get_json("/api/source")["link"] == "paused")
    headers = [server.request_json("POST", f"/api/sensors/{LIDAR}/sample") for _ in range(3)]
    window = view(server.url)
    wait_until(lambda: window.get_number("sequence") == headers[-1]["sequence"])
    assert (window.get_text("gaps"), window.get_text("missed")) == ("No drops, no sequence gaps", "0")
    assert server.get_metric("missed_total", sensor=LIDAR) == 0


def test_suspended_and_restarted_server_are_both_reported(mock_airsim, dashboard, view):
    simulator = mock_airsim()
    server = dashboard("connect", simulator.address)
    window = view(server.url)
    wait_for_points(window)
    server.process.send_signal(signal.SIGSTOP)
    try:
        # The page counts timer ticks, so 3 s of its own timers do not depend on the machine's load.
        window.page.evaluate(
            "async () => { for (let i = 0; i < 30; i++) await new Promise(r => setTimeout(r, 100)) }"
        )
        assert "not responding" in window.page.get_by_role("status").inner_text()
        assert [window.get_text(name) for name in ("link", "status", "health")] == [
            "No response",
            "unknown",
            "Health unknown",
        ]
        assert "good" not in window.page.get_by_test_id("gaps").get_attribute("class")
    finally:
        server.process.send_signal(signal.SIGCONT)
    wait_until(lambda: window.get_text("link") == "Connected")
    assert window.page.get_by_test_id("restart").count() == 0

    server.stop()
    dashboard("connect", simulator.address, listen=server.address)
    assert "start again" in window.get_text("restart")
    wait_for_samples(window, 2)
    window.errors.clear()


def test_player_marks_incidents_steps_between_them_and_plots_intervals(dashboard, view, tmp_path):
    write_lossy_recording(path := tmp_path / "lossy.mcap")
    server = dashboard("open", path, "--paused")
    window = view(f"{server.url}#sensor=points")
    wait_until(lambda: window.get_text("incident") == "2 incidents")
    marks = window.page.get_by_test_id("incident-mark").evaluate_all(
        "marks => marks.map(mark => mark.style.left)"
    )
    assert [float(left[:-1]) for left in marks] == pytest.approx(
        [100 * 5.9 / 19.9, 100 * 12 / 19.9], abs=0.01
    )
    steps = [("Next", "0:05.9 points: 4 dropped"), ("Next", "0:12.0 points"), ("Previous", "0:05.9 points")]
    for direction, expected in steps:
        click_button(window, f"{direction} incident")
        wait_until(lambda expected=expected: window.get_text("incident").startswith(expected))
    assert window.get_number("sequence") == 60
    click_button(window, "Intervals")
    assert "100.0 to 500.0 ms" in window.get_text("intervals")

    window.page.get_by_label("Position").focus()
    for is_playing in [True, False]:
        window.page.keyboard.press("Space")
        window.page.get_by_role("button", name="Pause" if is_playing else "Play", exact=True).wait_for()
        assert server.get_json("/api/files")["playback"]["playing"] == is_playing
    assert window.page.get_by_test_id("look-back").count() == 0


def test_events_of_one_instant_share_a_flag_that_names_them_all(live, view):
    _, server = live()
    window = view(server.url)
    wait_for_points(window)
    time.sleep(0.5)
    for action in ["stop", "start"]:
        server.request_json("POST", f"/api/sensors/{LIDAR}/{action}")
    window.page.get_by_role("button", name=re.compile("stopped at .* started at")).first.focus()
    wait_until(lambda: re.search("stopped at .* started at", window.get_text("entry")))


def test_phone_keeps_most_of_the_scene_and_has_large_buttons(live, view):
    _, server = live(skipped_indices=range(3, 10_000, 5))
    window = view(server.url, width=390, height=844, has_touch=True)
    wait_for_points(window)
    window.page.get_by_test_id("unhealthy").wait_for()
    top, bottom = (window.page.locator(f".floating.{name}").bounding_box() for name in ("top", "bottom"))
    assert bottom["y"] - top["y"] - top["height"] > 300
    heights = window.page.locator("button:visible:not(.mark), select:visible").evaluate_all(
        "all => all.map(e => e.offsetHeight)"
    )
    assert len(heights) > 10 and min(heights) >= 44
