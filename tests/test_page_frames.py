"""A frame on the page keeps its own scan, settings and pose, whatever has happened since."""

import json

import numpy as np
import pytest
from harness import wait_until
from mock_airsim import LIDAR, make_room_points, make_settings
from recordings import RecordingBuilder
from screen_helpers import (
    click_button,
    fill_field,
    get_drawn_point_count,
    select_option,
    wait_for_points,
    wait_for_samples,
)
from test_files_page import download_link

ROUTE = f"/api/sensors/{LIDAR}"


def pause_view(window):
    click_button(window, "Pause view")
    wait_until(lambda: "exact points" in window.get_text("look-back"))
    return int(window.get_number("sequence"))


def look_back(window, offset_s):
    window.page.get_by_label("Look back, seconds").fill(str(offset_s))


def test_exports_of_a_paused_page_are_the_frame_on_screen(live, view):
    simulator, server = live("--map")
    window = view(f"{server.url}#tab=files")
    wait_for_points(window)
    sequence = pause_view(window)
    simulator.set_points(np.array([[1.0, 0, 0]]))
    server.request_json("PATCH", ROUTE, {"scan": {"angle_step": 10}})
    server.wait_for_samples(LIDAR, 5)

    path = download_link(window, "Revolution as NPY")
    assert (path.name, len(np.load(path))) == (f"{LIDAR}-{sequence}.npy", 7200)
    path = download_link(window, "Scan as JSON")
    scan = json.loads(path.read_text())
    assert (path.name, scan["header"]["sequence"], len(scan["ranges"])) == (
        f"{LIDAR}-{sequence}-scan.json",
        sequence,
        360,
    )
    assert len(np.load(download_link(window, "Map as NPY"))) == 7200 * sequence

    window.page.get_by_role("tab", name="Scan").click()
    assert window.get_text("beam").startswith("360 beams")
    click_button(window, "Scan settings")
    fill_field(window.page, "Angle step, °", 5)
    wait_until(lambda: window.get_text("beam").startswith("72 beams"))
    window.page.get_by_role("tab", name="Files").click()
    assert download_link(window, "Scan as CSV").read_bytes().count(b"\n") == 73


def test_looking_back_after_a_lidar_edit_shows_the_scan_as_it_was(dashboard, view):
    server = dashboard("sim", "--rpc", "127.0.0.1:0", "--world", "room")
    window = view(server.url)
    wait_for_points(window)
    wait_for_samples(window, 10)
    before = wait_until(lambda: (text := window.get_text("beam")).startswith("360 beams") and text)
    server.request_json("PATCH", ROUTE, {"lidar": {"HorizontalFOVStart": -45, "HorizontalFOVEnd": 45}})
    wait_until(lambda: window.get_text("beam").startswith("91 beams"))
    pause_view(window)
    window.page.get_by_label("Look back, seconds").press("Home")
    wait_until(lambda: window.get_text("beam") == before)


def compute_gap_figures(points):
    """Returns the median, 95th percentile and maximum of the distances from a beam's end to its points."""
    x, y = points[:, :2].astype(float).T
    beams, ranges = np.floor(np.degrees(np.arctan2(y, x)) + 180.5).astype(int) % 360, np.hypot(x, y)
    nearest = np.full(360, np.inf)
    np.minimum.at(nearest, beams, ranges)
    angles = np.radians(beams - 180)
    gaps = np.full(360, np.inf)
    np.minimum.at(
        gaps, beams, np.hypot(x - nearest[beams] * np.cos(angles), y - nearest[beams] * np.sin(angles))
    )
    return np.quantile(gaps[np.isfinite(gaps)], [0.5, 0.95, 1], method="inverted_cdf")


def make_edge_points(seed):
    """Returns 10,000 points at 35 m, and one at 1 m that rounding to 1 mm can move into the next bin."""
    rng = np.random.default_rng(seed)
    edge_deg = rng.integers(-179, 179) + 0.5 + rng.choice([-0.004, 0.004])
    bearings = np.radians(
        np.append(rng.integers(0, 360, 10_000) + rng.uniform(-0.49, 0.49, 10_000), edge_deg)
    )
    ranges = np.append(rng.uniform(34.9, 35, 10_000), 1)
    return np.column_stack([ranges * np.cos(bearings), ranges * np.sin(bearings), 0 * ranges]).astype(
        np.float32
    )


def test_live_comparison_equals_numpy_on_the_exact_cloud_over_200_frames(dashboard, view, tmp_path):
    frames = [make_edge_points(seed) for seed in range(200)]
    for index, points in enumerate(frames):
        np.save(tmp_path / f"{index}.npy", points)
    server = dashboard("open", tmp_path, "--paused")
    window = view(f"{server.url}#compare=true&cloud=false", width=900, height=500)
    read_figures = """sequence => {
        const find = id => document.querySelector(`[data-testid=${id}]`);
        const texts = ['gap-median', 'gap-95', 'gap-worst', 'phantoms'].map(id => find(id)?.textContent);
        return find('comparison')?.dataset.sequence == sequence && texts[0] != '–' && texts;
    }"""
    for sequence, points in enumerate(frames, 1):
        *gaps, phantoms = window.page.wait_for_function(read_figures, arg=sequence, polling=5).json_value()
        assert phantoms == "none", sequence
        assert [float(gap.split()[0]) for gap in gaps] == pytest.approx(compute_gap_figures(points), abs=6e-4)
        server.request_json("PATCH", "/api/playback", {"step": 1})
    assert window.page.get_by_test_id("look-back").count() == 0


def write_laser_scans(path):
    """726 beams over 255 degrees. Beams 100 to 199 are unmeasured; the others are 2 m + index mm."""
    ranges = 2 + np.arange(726, dtype=np.float32) / 1000
    ranges[100:200] = np.nan
    builder = RecordingBuilder(2)
    for tick in range(5):
        scan = builder.make_message(
            "sensor_msgs/LaserScan", builder.make_header(tick, "laser"), -2.0, -2.0 + 725 * 0.006136,
            0.006136, 0.0, 0.1, 0.1, 30.0, ranges, np.zeros(0, np.float32),
        )  # fmt: skip
        builder.add_message("/scan", tick, scan)
    builder.write_mcap(path)


def test_recorded_laser_scan_keeps_its_beams_when_paused_pointed_at_and_recorded_again(
    dashboard, view, tmp_path
):
    write_laser_scans(tmp_path / "0.mcap")
    for index in range(2):
        server = dashboard("open", tmp_path / f"{index}.mcap", "--record", tmp_path / f"{index + 1}.mcap")
        window = view(server.url)
        server.wait_for_sensor("scan", lambda sensor: sensor["header"]["sequence"] == 5)
        wait_until(lambda window=window: window.get_number("sequence") == 5)
        pause_view(window)
        assert window.get_text("beam").startswith("726 beams: 626 with a range, 0 free, 100 unmeasured")
        assert window.page.get_by_test_id("coarse-rays").count() == 0
        click_button(window, "Go live")
        window.page.locator(".plot.polar").press("ArrowLeft")
        wait_until(lambda window=window: "nearest" in window.get_text("beam"))
        assert "Beam 363 " in window.get_text("beam") and "1 point: nearest 2.363 m" in window.get_text(
            "beam"
        )
        window.page.close()
        assert server.stop() == 0


def test_seek_to_the_start_shows_the_first_frame_and_no_later_sample(dashboard, view, tmp_path):
    builder = RecordingBuilder(2)
    builder.add_transform("/tf", 0, "map", "lidar", (0, 0, 0))
    for tick in range(3, 100):
        for topic in ["/early"] + ["/late"] * (tick >= 50):
            builder.add_point_cloud2(topic, tick, np.array([[tick, 1.0, 0]]))
    builder.write_mcap(tmp_path / "run.mcap")
    server = dashboard("open", tmp_path / "run.mcap", "--paused")
    window = view(server.url)
    for position_s, point_count in [(9, 2), (0, 1)]:
        window.page.get_by_label("Position").fill(str(position_s))
        wait_until(lambda point_count=point_count: get_drawn_point_count(window) == point_count)
    assert window.get_number("sequence") == 1
    assert server.request("GET", "/api/sensors/early/cloud.csv").text.splitlines()[1].startswith("3,")
    assert server.request("GET", "/api/sensors/late/cloud.csv").status_code == 404
    assert server.get_json("/api/sensors/late")["header"]["sequence"] == 0


def test_seek_to_the_start_of_a_native_recording_shows_its_first_frame(live, dashboard, tmp_path):
    _, recorder = live("--record", tmp_path / "run.mcap")
    recorder.wait_for_samples(LIDAR, 8)
    recorder.stop()
    server = dashboard("open", tmp_path / "run.mcap", "--paused")
    for position_s in [60, 0]:
        server.request_json("PATCH", "/api/playback", {"position_seconds": position_s})
    assert server.get_json(f"{ROUTE}/scan")["header"]["sequence"] == 1
    assert max(sensor["header"]["sequence"] for sensor in server.get_json("/api/sensors")) <= 3


def test_bottom_handle_leaves_the_rising_top_of_the_level_slice(live, view):
    """The wall's points are 0.5 m above the sensor at 40 m: inside the slice, but above its near top."""
    wall = make_room_points(heights=(0.5,))
    wall[:, :2] *= 40 / np.hypot(*wall[:, :2].T)[:, None]
    _, server = live(points=np.concatenate([wall, [[3, 0, 2]]]))
    window = view(f"{server.url}#band=true&distance=14")
    wait_for_points(window)
    before = server.get_json(f"{ROUTE}/scan")["ranges"]
    window.page.get_by_role("slider", name="Bottom of the height band").hover()
    box = window.page.get_by_role("slider", name="Bottom of the height band").bounding_box()
    window.page.mouse.down()
    window.page.mouse.move(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2 + 1)
    window.page.mouse.up()
    settings = wait_until(
        lambda: {k: v for k, v in server.get_json(ROUTE)["lidar"]["scan"].items() if v is not None}
    )
    assert settings == {"slice_bottom": pytest.approx(-0.27, abs=0.02)}
    assert None not in before and server.get_json(f"{ROUTE}/scan")["ranges"] == before


def test_moment_that_is_no_longer_held_is_not_replaced_by_another_frame(live, view):
    """The history starts with the page, as it does again after a link cut, and never holds more than 30 s."""
    _, server = live(skipped_indices={3})
    server.wait_for_samples(LIDAR, 10)
    window = view(server.url)
    wait_for_points(window)
    window.page.locator(".mark.dropped").first.click()
    assert "no frame of this lidar" in window.get_text("history")
    assert (window.get_text("look-back"), window.get_text("sequence")) == ("no longer held", "–")
    wait_until(lambda: get_drawn_point_count(window) == 0)
    look_back(window, 0)
    wait_for_points(window)


def test_looking_back_with_decay_keeps_the_map(live, view):
    _, server = live(points=make_room_points(100, (0.0,)))
    window = view(f"{server.url}#tab=view")
    wait_for_points(window)
    window.page.get_by_label("Decay").press("ArrowRight")
    wait_until(lambda: "decay=1" in window.get_url())
    wait_for_samples(window, 35)
    sequence = pause_view(window)
    point_count = wait_until(lambda: (count := get_drawn_point_count(window)) in (1000, 1100) and count)
    look_back(window, -1.5)
    wait_until(lambda: window.get_number("sequence") < sequence - 3)
    server.wait_for_samples(LIDAR, 15)
    assert get_drawn_point_count(window) == point_count


def test_pick_ends_with_its_cloud_and_a_hidden_cloud_cannot_be_picked(live, view):
    simulator, server = live(points=np.array([[0.0, 0, 2]]), config=make_settings())
    window = view(f"{server.url}#camera=top&distance=10")
    wait_for_points(window)
    scene, readout = window.page.get_by_test_id("scene"), window.page.get_by_test_id("picked-range")
    scene.click()
    assert readout.inner_text() == "2.000 m"
    simulator.position = (100, 0, 0)
    readout.wait_for(state="detached")
    click_button(window, "Cloud")
    scene.click()
    wait_for_samples(window, 2)
    assert readout.count() == 0


def test_panels_keep_their_state_and_shortcuts_work_in_a_list(live, view):
    _, server = live()
    window = view(server.url)
    wait_for_points(window)
    click_button(window, "Try other settings (A/B)")
    scan_b = window.page.get_by_label("Overlay scan B")
    scan_b.check()
    fill_field(window.page, "Range max, m", 4)
    scan_b.uncheck()
    for tab in ["View", "Scan"]:
        window.page.get_by_role("tab", name=tab).click()
    scan_b.check()
    assert window.page.get_by_label("Range max, m").input_value() == "4"

    select_option(window, "Camera", "Orbit")
    camera = window.page.get_by_label("Camera", exact=True)
    camera.press("t")
    wait_until(lambda: "theme=light" in window.get_url())
    assert camera.input_value() == "Orbit"
