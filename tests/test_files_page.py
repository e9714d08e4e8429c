"""The page's playback, recording, export and drag-and-drop features, in a real browser."""

import json
import re

import numpy as np
from harness import TOOLS, run_cli, wait_until
from playwright.sync_api import expect
from recordings import RecordingBuilder
from screen_helpers import (
    TopView,
    click_button,
    get_drawn_point_count,
    mask_foreground,
    mask_red,
    select_option,
    wait_for_points,
)
from test_record import limit_file_size

DROP_FILE_SCRIPT = """([name, text]) => {
    const dataTransfer = new DataTransfer();
    dataTransfer.items.add(new File([text], name));
    for (const kind of ["dragover", "drop"]) {
        document.body.dispatchEvent(new DragEvent(kind, { dataTransfer, bubbles: true, cancelable: true }));
    }
}"""


def download_link(window, link_name):
    with window.page.expect_download() as download:
        window.page.get_by_role("link", name=link_name, exact=True).click()
    path = download.value.path()
    return path.rename(path.with_name(download.value.suggested_filename))


def get_serious_violations(window):
    window.page.evaluate((TOOLS / "node_modules/axe-core/axe.min.js").read_text())
    violations = window.page.evaluate("axe.run().then(result => result.violations)")
    return [violation["id"] for violation in violations if violation["impact"] in ("serious", "critical")]


def test_playback_bar_steps_seeks_plays_and_loops(dashboard, view, tmp_path):
    (tmp_path / "frames").mkdir()
    for frame_number in range(1, 22):
        np.savetxt(tmp_path / "frames" / f"{frame_number}.xyz", [[x, 1, 0] for x in range(frame_number)])
    server = dashboard("open", tmp_path / "frames", "--paused")
    window = view(server.url, width=390, height=800)

    def wait_for_frame(frame_number):
        wait_until(lambda: window.get_number("sequence") == frame_number == get_drawn_point_count(window))

    wait_for_frame(1)
    click_button(window, "Next frame")
    wait_for_frame(2)
    window.page.get_by_role("slider", name="Position").fill("1.5")
    wait_for_frame(16)
    click_button(window, "Previous frame")
    wait_for_frame(15)
    wait_until(lambda: window.get_text("position") == "0:01.4 / 0:02.0")
    assert window.get_number("missed") == 0 and get_serious_violations(window) == []
    assert window.page.evaluate("document.documentElement.scrollWidth") <= 390

    click_button(window, "Play")
    wait_for_frame(21)
    select_option(window, "Speed", "0.5×")
    click_button(window, "Loop")
    click_button(window, "Play")
    click_button(window, "Pause")
    status = wait_until(
        lambda: not (playback := server.get_json("/api/files")["playback"])["playing"] and playback
    )
    assert (status["speed"], status["loop"]) == (0.5, True)
    wait_for_frame(status["frame"])


def test_recorded_scan_is_drawn_in_red_over_a_cloud(dashboard, view, tmp_path):
    builder = RecordingBuilder(1)
    builder.add_laser_scan("/laser", 0, [3] * 41)
    builder.write_bag(tmp_path / "scan.bag")
    np.savetxt(tmp_path / "wall.xyz", [[-2, y, -1] for y in np.linspace(-1, 1, 200)])
    top_view = TopView(view, dashboard("open", tmp_path / "scan.bag", tmp_path / "wall.xyz"))
    wait_until(lambda: get_drawn_point_count(top_view.window) == 241)
    pixels = top_view.window.capture_pixels()
    x, y = top_view.unproject_mask(mask_red(pixels))
    assert np.abs(np.hypot(x, y) - 3).max() < 0.1 and 0.47 < np.abs(np.arctan2(y, x)).max() < 0.53
    assert top_view.unproject_mask(mask_foreground(pixels))[0].min() < -1.7


def test_dropped_file_is_displayed_until_it_is_closed(dashboard, view):
    window = view(dashboard("--world", "room").url)
    wait_for_points(window)
    window.page.evaluate(DROP_FILE_SCRIPT, ["<b>yard.csv", "x;y;z\n1,5;2;0\n3;4;0\n5;6;0\n"])
    wait_until(lambda: window.get_number("points") == 3 == get_drawn_point_count(window))
    expect(window.page.get_by_role("region", name="Playback")).to_contain_text("<b>yard.csv")

    window.page.evaluate(DROP_FILE_SCRIPT, ["notes.txt", "no points"])
    window.page.get_by_role("alert").get_by_text("notes.txt: none of the first").wait_for()
    # The browser logs the HTTP 400 response as a console error.
    assert "400" in window.errors.pop()
    click_button(window, "Close file")
    wait_until(lambda: get_drawn_point_count(window) > 1000)


def test_selected_file_replaces_the_open_file_and_exports_exactly(dashboard, view, tmp_path):
    points = np.random.default_rng(1).normal(size=(50, 3)).astype("f4")
    np.save(tmp_path / "first.npy", points[:5])
    np.save(tmp_path / "second.npy", points)
    window = view(f"{dashboard('open', tmp_path / 'first.npy').url}#tab=files")
    wait_for_points(window)
    window.page.get_by_label("AirSim's axes").check()
    window.page.get_by_label("Choose a file").set_input_files(tmp_path / "second.npy")
    wait_until(lambda: get_drawn_point_count(window) == 50 and window.get_text("source") == "second.npy")
    assert np.array_equal(np.load(download_link(window, "Revolution as NPY")), points * [1, -1, -1])
    assert len(json.loads(download_link(window, "Scan as JSON").read_text())["ranges"]) == 360
    click_button(window, "Accumulate a map")
    assert json.loads(run_cli("info", "--json", download_link(window, "Map as PLY")).stdout)["points"] == 50


def test_record_button_creates_a_downloadable_file(dashboard, view, tmp_path):
    window = view(f"{dashboard('--world', 'room', '--record-dir', tmp_path).url}#tab=files")
    click_button(window, "Start recording")
    recording_bar = window.page.get_by_role("region", name="Recording")
    recording_bar.get_by_text(re.compile(r"\d\d samples")).wait_for()
    assert get_serious_violations(window) == []
    recording_bar.get_by_role("button", name="Stop").click()
    download = download_link(window, re.compile("Download recording"))
    assert download.read_bytes() == (tmp_path / download.name).read_bytes()
    assert json.loads(run_cli("info", "--json", download).stdout)["warnings"] == []


def test_full_disk_is_reported_on_the_page(dashboard, view, tmp_path):
    server = dashboard("--world", "room", "--record", tmp_path / "run.mcap", preexec_fn=limit_file_size)
    recording_bar = view(server.url).page.get_by_role("region", name="Recording")
    recording_bar.get_by_text(re.compile(r"lacks \d+ samples: writing failed: File too large")).wait_for()
