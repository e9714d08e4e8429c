"""Files, recordings and settings that are changed from the page, or behind its back."""

import json
import re

import numpy as np
from harness import wait_until
from mock_airsim import LIDAR, make_settings
from recordings import RecordingBuilder
from screen_helpers import click_button, fill_field, get_drawn_point_count, wait_for_points, wait_for_samples
from test_files_page import download_link


def format_xyz(points):
    return "".join(f"{x} {y} {z}\n" for x, y, z in points).encode()


def choose_file(window, name, data):
    window.page.get_by_label("Choose a file").set_input_files({"name": name, "mimeType": "", "buffer": data})


def get_camera_distance_m(window):
    match = re.search(r"distance=([\d.]+)", window.get_url())
    return float(match.group(1)) if match else float("nan")


def wait_for_point_count(window, count):
    wait_until(lambda: get_drawn_point_count(window) == count, f"{count} points")


def test_file_of_one_page_shows_its_bar_on_another_and_the_live_lidar_returns_when_it_is_closed(
    live, view, tmp_path
):
    _, server = live("--record-dir", tmp_path)
    window, other = view(f"{server.url}#tab=files"), view(server.url)
    wait_for_points(other)
    square = np.array([[1, 1, 0], [-1, 1, 0], [1, -1, 0], [-1, -1, 0]])
    for points, is_fitted in [(square, lambda m: m < 10), (np.tile(square, (2, 1)) * 200, lambda m: m > 300)]:
        choose_file(window, "yard.xyz", format_xyz(points))
        wait_for_point_count(window, len(points))
        wait_until(lambda is_fitted=is_fitted: is_fitted(get_camera_distance_m(window)))
    wait_for_samples(other, 25)
    assert (window.page.get_by_test_id("notice").count(), get_drawn_point_count(other)) == (0, 7200)

    click_button(window, "Start recording")
    other.page.get_by_role("region", name="Recording").wait_for()
    click_button(other, "Close file")
    wait_for_point_count(window, 7200)
    wait_until(lambda: get_camera_distance_m(window) < 100)
    window.page.reload()
    wait_for_point_count(window, 7200)


def test_file_that_is_cut_short_has_a_visible_warning_and_one_without_a_frame_is_refused(
    live, view, tmp_path
):
    _, server = live()
    window = view(f"{server.url}#tab=files")
    builder = RecordingBuilder(2)
    for tick in range(400):
        builder.add_point_cloud2("/points", tick, np.random.default_rng(tick).normal(size=(500, 3)))
    builder.write_mcap(tmp_path / "whole.mcap")
    data = (tmp_path / "whole.mcap").read_bytes()
    choose_file(window, "cut.mcap", data[: len(data) * 3 // 4])
    window.page.get_by_role("tab", name="Scan").click()
    assert "cut.mcap" in window.get_text("file-warning")

    (tmp_path / "config.toml").write_text(f'[sensors."{LIDAR}"]\nenabled = false')
    _, recorder = live("--record", tmp_path / "poses.mcap", "--config", tmp_path / "config.toml")
    recorder.wait_for_sensor("Drone1.Odometry", lambda sensor: sensor["header"]["sequence"] > 0)
    recorder.stop()
    window.page.get_by_role("tab", name="Files").click()
    choose_file(window, "poses.mcap", (tmp_path / "poses.mcap").read_bytes())
    wait_until(lambda: "no lidar frame" in window.page.get_by_role("alert").inner_text())
    assert server.get_json("/api/files")["playback"]["name"] == "cut.mcap"
    window.errors.clear()


def test_double_click_stops_once_and_every_recording_of_the_run_is_listed(live, view, tmp_path):
    _, server = live("--record-dir", tmp_path)
    window = view(f"{server.url}#tab=files")
    links = window.page.get_by_role("link", name="Download recording")
    for count in [1, 2]:
        click_button(window, "Start recording")
        wait_for_samples(window, 3)
        window.page.get_by_role("button", name="Stop recording").dblclick(delay=150)
        wait_until(lambda count=count: links.count() == count)
    status = server.get_json("/api/files")
    names = [recording["file"] for recording in status["recordings"]]
    assert not status["recording"]["active"] and sorted(names) == sorted(
        path.name for path in tmp_path.glob("*.mcap")
    )
    path = download_link(window, f"Download recording {names[0]}")
    assert (path.name, path.read_bytes()) == (names[0], (tmp_path / names[0]).read_bytes())

    (tmp_path / names[1]).unlink()
    links.first.click()
    wait_until(lambda: "does not exist" in window.page.get_by_role("alert").inner_text())
    window.errors.clear()


def test_export_of_a_utm_cloud_has_the_coordinates_of_its_file(dashboard, view, tmp_path):
    points = np.array([[500_000.125, 5_400_000.25, 101.5], [500_012.5, 5_400_030.75, 99.0]])
    (tmp_path / "site.xyz").write_bytes(format_xyz(points))
    window = view(dashboard("open", tmp_path / "site.xyz").url + "#tab=files")
    path = download_link(window, "Revolution as CSV")
    assert np.loadtxt(path, delimiter=",", skiprows=1).tolist() == points.tolist()


def test_side_by_side_keeps_one_copy_that_is_not_in_the_settings(dashboard, view, tmp_path):
    settings = make_settings(DrawDebugPoints=True)
    (tmp_path / "settings.json").write_text(json.dumps(settings))
    server = dashboard(
        "sim", "--rpc", "127.0.0.1:0", "--world", "room", "--settings", tmp_path / "settings.json"
    )
    window = view(f"{server.url}#tab=simulator")
    wait_for_points(window)
    for channel_count in [8, 4]:
        server.request_json("PATCH", f"/api/sensors/{LIDAR}", {"lidar": {"NumberOfChannels": channel_count}})
        with window.page.expect_response("**/copy"):
            click_button(window, "Side by side")
        wait_until(lambda: window.page.get_by_test_id("pane").all_inner_texts() == [LIDAR, f"{LIDAR}Copy"])
        lidars = server.get_json("/api/sim")["lidars"]
        assert [lidar["keys"]["NumberOfChannels"] for lidar in lidars] == [channel_count] * 2
    assert list(server.get_json("/api/sim/settings.json")["Vehicles"]["Drone1"]["Sensors"]) == ["Lidar1"]
    click_button(window, "Remove the copy")
    wait_until(lambda: window.page.get_by_test_id("pane").count() == 0)


def test_rejected_change_reverts_its_control_with_a_message(live, view):
    _, server = live()
    window = view(f"{server.url}#tab=sensors")
    card, alert = window.page.get_by_role("region", name=LIDAR), window.page.get_by_role("alert")
    card.get_by_role("button", name="Settings").click()
    fill_field(card, "Frame id", "x" * 300)
    wait_until(
        lambda: "256 bytes" in alert.inner_text() and card.get_by_label("Frame id").input_value() == LIDAR
    )
    toast, tabs = (
        window.page.locator(".toast").bounding_box(),
        window.page.get_by_role("tablist").bounding_box(),
    )
    assert toast["y"] > tabs["y"] + tabs["height"]

    window.page.route("**/api/sensors/**", lambda route: route.abort())
    card.get_by_label("Enabled").click()
    wait_until(
        lambda: "cannot be reached" in alert.inner_text() and card.get_by_label("Enabled").is_checked()
    )
    window.page.get_by_role("tab", name="Files").click()
    window.page.get_by_role("link", name="Revolution as PCD").click()
    wait_until(lambda: "The download failed" in alert.inner_text())
    window.errors.clear()


def test_error_of_a_wrong_type_names_the_key_without_rust_types(live):
    _, server = live()
    server.wait_for_sensor(LIDAR)
    response = server.request("PATCH", f"/api/sensors/{LIDAR}", json={"scan": {"range_max": "far"}})
    assert response.json()["error"] == 'range_max must be a number, not "far"'
