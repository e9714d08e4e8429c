"""The page's loss reporting, status notices and accessibility."""

import csv
import io
import re

import numpy as np
import pytest
from harness import TOOLS, wait_until
from mock_airsim import IMU, LIDAR, make_room_points, make_settings
from PIL import Image
from screen_helpers import click_button, mask_foreground, mask_red, wait_for_points

DISABLE_WEBGL_SCRIPT = """
const getContext = HTMLCanvasElement.prototype.getContext;
HTMLCanvasElement.prototype.getContext = function (kind, ...rest) {
  return kind == 'webgl2' ? null : getContext.call(this, kind, ...rest);
};
"""


def locate_timeline(window, sensor_id):
    return window.page.get_by_role("group", name=f"Timeline of {sensor_id}")


def test_stalled_page_reports_its_gap_and_another_page_misses_nothing(live, view):
    _, server = live()
    stalled, healthy = view(server.url), view(server.url, width=900, height=500)
    for window in [stalled, healthy]:
        wait_for_points(window)
    # Starting two windows may already have caused missed samples.
    healthy_missed_before, stalled_missed_before = healthy.get_number("missed"), stalled.get_number("missed")
    stalled.page.evaluate("() => { for (const end = Date.now() + 5000; Date.now() < end; ); }")

    wait_until(lambda: stalled.get_number("missed") > stalled_missed_before + 10)
    first, last = map(int, re.search(r"(\d+) to (\d+)", stalled.get_text("gap")).groups())
    assert stalled.get_number("missed") >= last - first + 1 > 10 and "sequence gap" in stalled.get_text(
        "gaps"
    )
    assert stalled.get_text("dropped") == healthy.get_text("dropped") == "0"
    wait_until(lambda: healthy.get_number("sequence") > last)
    assert healthy.get_number("missed") == healthy_missed_before

    # The server retains the missed samples, so clicking the gap displays one of them.
    locate_timeline(stalled, LIDAR).get_by_label(f"missed, sequence {first} to {last}").click()
    assert f"{last - first + 1} missed" in stalled.get_text("entry")
    wait_until(lambda: first <= stalled.get_number("sequence") <= last)


def test_late_page_receives_a_long_timeline_in_small_messages(live, view):
    _, server = live()
    for _ in range(500):
        for action in ["stop", "start"]:
            server.request_json("POST", f"/api/sensors/{IMU}/{action}")
    server.request_json("POST", f"/api/sensors/{LIDAR}/stop")
    with server.open_websocket("/ws?samples=0") as stream:
        assert len(stream.recv()) < 20_000
    window = view(f"{server.url}#losses=true")
    with window.page.expect_download() as download:
        wait_until(locate_timeline(window, LIDAR).get_by_label("stopped").count)
        click_button(window, "Export CSV")
    kinds = [row["kind"] for row in csv.DictReader(download.value.path().open())]
    assert (kinds.count("stopped"), kinds.count("started")) == (501, 500)


def test_timeline_distinguishes_and_exports_each_kind_of_loss(live, view):
    simulator, server = live(skipped_indices=set(range(10, 18)))
    window = view(f"{server.url}#losses=true&tab=sensors")
    wait_until(lambda: window.get_text("dropped") == "8")
    locate_timeline(window, LIDAR).locator(".dropped").hover()
    assert re.search(
        r"8 dropped, between sequence \d+ and \d+.*0\.900 to .*1\.800 s", window.get_text("entry")
    )
    server.wait_for_sensor(IMU)
    simulator.position = (9, 0, 0)
    for kind in ["valid", "warming_up", "invalid_delta_time", "teleport_detected"]:
        wait_until(locate_timeline(window, IMU).locator(f".{kind}").count, kind)
    wait_until(lambda: window.page.get_by_test_id("speed-plot").locator(".invalid").get_attribute("d"))

    wait_until(lambda: re.fullmatch(r"10\.0 of 10\.0 Hz", window.get_text("rate")))
    assert (
        window.get_text("rays") == f"{len(make_room_points())} of 10000"
        and window.get_text("coverage") == "100%"
    )
    assert (
        window.get_number("speed") > 0 and window.get_number("age") >= 0 and window.get_number("repeats") > 0
    )

    card = window.page.get_by_role("region", name=LIDAR)
    card.get_by_role("button", name="Stop").click()
    wait_until(lambda: "Sensor stopped" in window.get_text("notice"))
    card.get_by_label("Enabled").uncheck()
    wait_until(lambda: "Sensor disabled" in window.get_text("notice"))
    card.get_by_role("button", name="Sample").click()
    wait_until(
        lambda: (
            window.get_text("status") == "disabled"
            and locate_timeline(window, LIDAR).locator(".disabled").count()
        )
    )

    # Thresholding removes the colours, so the swatches must differ by shape.
    swatches = [
        Image.open(io.BytesIO(element.screenshot())) for element in window.page.locator(".swatch").all()
    ]
    silhouettes = {(np.asarray(swatch.convert("L").resize((12, 12))) > 60).tobytes() for swatch in swatches}
    assert len(silhouettes) == len(swatches) == 9
    with window.page.expect_download() as download:
        click_button(window, "Export CSV")
    rows = [row for row in csv.DictReader(download.value.path().open()) if row["sensor_id"] == LIDAR]
    assert [row["count"] for row in rows if row["kind"] == "dropped"] == ["8"]
    assert [row["kind"] for row in rows][-3:] == ["stopped", "switched_off", "disabled"]


def test_stale_data_and_empty_cloud_show_notices(live, view):
    simulator, server = live(points=make_room_points()[:0])
    window = view(server.url)
    wait_until(lambda: "No points" in window.get_text("notice"))
    simulator.frozen = True
    wait_until(lambda: "Stale data" in window.get_text("notice"))


def test_page_reconnects_to_a_restarted_server(live, dashboard, view):
    simulator, server = live()
    window = view(server.url)
    wait_until(lambda: window.get_number("sequence") > 10)
    server.stop()
    wait_until(lambda: "Disconnected" in window.get_text("notice"))
    simulator.set_points(make_room_points()[:100])
    dashboard("connect", simulator.address, listen=server.address)
    wait_until(lambda: window.get_text("points") == "100")
    assert (window.get_text("link"), window.get_text("missed")) == ("Connected", "0")
    # The browser logs each failed connection attempt as a console error.
    window.errors[:] = [
        error for error in window.errors if not re.search("WebSocket connection|ERR_CONNECTION", error)
    ]


def test_page_without_webgl2_shows_a_notice_and_computes_the_scan(live, view):
    window = view(live()[1].url, init_script=DISABLE_WEBGL_SCRIPT)
    assert "No WebGL2" in window.get_text("graphics")
    wait_until(lambda: "360 with a range" in window.get_text("beam"))


def test_scene_is_restored_after_gl_context_loss(live, view):
    window = view(live()[1].url)
    wait_for_points(window)
    click_button(window, "Pause view")
    scene = window.page.get_by_test_id("scene")
    scene.evaluate(
        "c => (window.extension = c.getContext('webgl2').getExtension('WEBGL_lose_context')).loseContext()"
    )
    assert "WebGL context lost" in window.get_text("graphics")
    window.page.evaluate("extension.restoreContext()")
    wait_until(lambda: mask_red(window.capture_pixels()).sum() > 1000)
    assert not window.page.get_by_test_id("graphics").count()


def test_sensor_names_are_escaped(live, view):
    name = "<img src=x onerror=alert(1)>/ü?#"
    _, server = live(config=make_settings([name]))
    window = view(f"{server.url}#tab=sensors&losses=true")
    card = window.page.get_by_role("region", name=f"Drone1.{name}")
    card.get_by_role("button", name="Stop").click()
    server.wait_for_sensor(f"Drone1.{name}", lambda lidar: not lidar["running"])
    assert window.page.locator("img").count() == 1


@pytest.mark.parametrize(
    ("theme", "width", "height"), [("dark", 1280, 720), ("light", 390, 800), ("light", 3840, 2160)]
)
def test_every_panel_passes_axe_and_fits_the_viewport(dashboard, view, theme, width, height):
    all_panels = "losses=true&compare=true&band=true&b={}"
    window = view(f"{dashboard('--world', 'room').url}#{all_panels}", width, height, color_scheme=theme)
    wait_for_points(window)
    click_button(window, "Pause view")
    background = window.capture_pixels()[0, 0]
    assert (background.mean() > 128) == (theme == "light") and mask_foreground(window.capture_pixels()).any()
    window.page.evaluate((TOOLS / "node_modules/axe-core/axe.min.js").read_text())

    def get_serious_violations():
        violations = window.page.evaluate("axe.run().then(result => result.violations)")
        serious = [violation for violation in violations if violation["impact"] in ("serious", "critical")]
        return [
            (violation["id"], [node["html"][:150] for node in violation["nodes"][:3]])
            for violation in serious
        ]

    for tab in window.page.get_by_role("tab").all():
        tab.click()
        while (collapsed := window.page.get_by_role("button", expanded=False)).count():
            collapsed.first.click()
        assert get_serious_violations() == [], tab.inner_text()
        assert window.page.evaluate("document.documentElement.scrollWidth") <= width
    window.page.keyboard.press("?")
    assert (
        "pause the view" in window.page.get_by_role("dialog").inner_text() and get_serious_violations() == []
    )
