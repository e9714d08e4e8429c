"""The page's simulator panel, in a real browser."""

import json

import numpy as np
import pytest
from harness import wait_until
from pytest import approx
from screen_helpers import TopView, click_button, mask_foreground, select_option

LIDAR = "Drone1.Lidar1"


@pytest.fixture
def panel(dashboard, view):
    """Starts the simulator, and opens its tab."""

    def open_panel(*arguments, **options):
        server = dashboard(*arguments)
        window = view(server.url, **options)
        window.page.get_by_role("tab", name="Simulator").click()
        wait_until(lambda: window.get_text("sim-rpc") and window.get_number("points") > 0, "the panel")
        return server, window

    return open_panel


def get_vector(window, test_id):
    return [float(number) for number in window.get_text(test_id).split(", ")]


def test_experiment_buttons_change_the_lidar_and_settings_can_be_copied(panel):
    server, window = panel("--world", "room", permissions=["clipboard-read", "clipboard-write"])
    for name in ["16", "10k", "0°", "180°"]:
        click_button(window, name)
        window.page.get_by_role("button", name=name, exact=True, pressed=True).wait_for()
    # Half of the 64 columns, in each of 16 channels.
    server.wait_for_sensor(LIDAR, lambda sensor: 16 * 31 <= sensor["points"] <= 16 * 33)

    click_button(window, "Every setting")
    window.page.get_by_label("Range", exact=True).fill("42")
    window.page.keyboard.press("Enter")
    server.wait_for_sensor(LIDAR, lambda sensor: sensor["lidar"]["optics"]["range_m"] == 42)
    click_button(window, "Copy settings.json")
    text = wait_until(lambda: window.page.evaluate("navigator.clipboard.readText()"))
    lidar_settings = json.loads(text)["Vehicles"]["Drone1"]["Sensors"]["Lidar1"]
    assert [lidar_settings[key] for key in ["NumberOfChannels", "VerticalFOVUpper", "HorizontalFOVEnd"]] == [
        16,
        0,
        90,
    ]

    click_button(window, "Side by side")
    server.wait_for_sensor("Drone1.Lidar1Copy", lambda sensor: sensor["lidar"]["optics"]["range_m"] == 42)
    wait_until(lambda: "beside=Drone1.Lidar1Copy" in window.page.evaluate("location.hash"))


def test_pause_step_reset_and_fault_buttons(panel):
    server, window = panel("--world", "room")
    dropped_before = window.get_number("dropped")
    click_button(window, "Stall")
    wait_until(lambda: window.get_number("dropped") >= dropped_before + 9)
    for name, key, value in [("Low frame rate", "frame_rate_hz", 5), ("Slow link", "link_delay_ms", 300)]:
        for is_on in [True, False]:
            click_button(window, name)
            window.page.get_by_role("button", name=name, pressed=is_on).wait_for()
            assert (server.get_json("/api/sim")["faults"][key] == value) == is_on

    click_button(window, "Pause")
    wait_until(lambda: window.get_text("link") == "Source paused")
    seconds = server.get_json("/api/sim")["seconds"]
    click_button(window, "Step")
    wait_until(lambda: server.get_json("/api/sim")["seconds"] == approx(seconds + 0.102))
    click_button(window, "Reset")
    wait_until(lambda: window.get_text("sim-time") == "0.0 s")


def test_keyboard_controls_the_drone(panel):
    server, window = panel("sim", "--world", "room", "--rpc", "127.0.0.1:0")

    def get_drone_centre():
        """Returns the centroid of the moving outlines. The drone is the room's only moving body."""
        lines = server.request("GET", "/api/sim/outline/moving").content
        return np.frombuffer(lines, "<f4").reshape(-1, 3).mean(axis=0)

    # The drone faces north, so left is west. It stops at the ceiling, then at the walls.
    for key, expected in [("r", [0, 0, 2.7]), ("w", [0, 3.7, 2.7]), ("a", [-5.7, 3.7, 2.7])]:
        window.page.keyboard.down(key)
        wait_until(lambda expected=expected: get_drone_centre() == approx(expected, abs=0.01), key)
        window.page.keyboard.up(key)


def test_lab_body_is_shown_and_its_surface_can_be_edited(panel):
    server, window = panel("--world", "room")
    select_option(window, "World", "Bitmask lab")
    select_option(window, "Body", "E_0x08")
    wait_until(lambda: get_vector(window, "body-position") == approx([3.1, 2, 0.45], abs=0.002))
    window.page.get_by_label("Collide bitmask").fill("4")
    window.page.keyboard.press("Enter")
    wait_until(lambda: window.get_text("body-position") == "3.100, 2.000, 2.000")


def test_geometry_is_drawn_on_request_and_a_click_selects_a_collision(dashboard, view):
    server = dashboard("sim", "--world", "room", "--rpc", "127.0.0.1:0")
    top_view = TopView(view, server, "tab=simulator&scan=false&opacity=0.05")
    top_view.page.get_by_label("Show geometry").check()

    def count_pillar_outline_pixels():
        x_m, y_m = top_view.unproject_mask(mask_foreground(top_view.window.capture_pixels()))
        # Counts only the side that is occluded from the lidar.
        return ((np.abs(np.hypot(x_m - 3.4, y_m - 2) - 0.25) < 0.03) & (x_m > 3.45) & (y_m > 2.05)).sum()

    wait_until(lambda: count_pillar_outline_pixels() > 10)
    top_view.click(-1, 1)
    assert top_view.window.get_text("body-name") == "walls › link › ceiling"
    top_view.page.get_by_label("Show geometry").uncheck()
    wait_until(lambda: count_pillar_outline_pixels() == 0)
