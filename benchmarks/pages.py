"""Measures the web viewers in Chromium, and rviz, all with software rendering."""

import shutil
import statistics
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from urllib.parse import quote

import requests
from harness import LIDAR, start_connected, start_ros_master, start_server, start_throttled_proxy
from playwright.sync_api import Page, sync_playwright
from servers import HOST, PERIOD_S
from streams import POINT_COUNT, STALL_S

MEASUREMENT_S = 8
TIMEOUT_S = 90

# Records the time of each animation frame that drew the whole cloud, with any kind of draw call.
RECORD_REDRAWS_SCRIPT = """
window.redraws = [];
let vertices = 0, context;
const counters = {
  drawArrays: (_, __, count) => count,
  // lidarscope draws the unoccluded points by index, and does not decimate a cloud of this size.
  drawElements: (kind, count) => kind == WebGL2RenderingContext.POINTS ? Infinity : count,
  drawArraysInstanced: (_, __, count, instances) => count * instances,
  drawElementsInstanced: (_, count, __, ___, instances) => count * instances,
};
for (const [name, counter] of Object.entries(counters)) {
  const draw = WebGL2RenderingContext.prototype[name];
  WebGL2RenderingContext.prototype[name] = function (...args) {
    vertices += counter(...args);
    context = this;
    return draw.apply(this, args);
  };
}
requestAnimationFrame(function recordRedraw() {
  if (vertices >= COUNT) {
    // readPixels blocks until the first frame is rendered, which includes shader compilation.
    const pixel = new Uint8Array(4);
    if (!redraws.length) context.readPixels(0, 0, 1, 1, context.RGBA, context.UNSIGNED_BYTE, pixel);
    redraws.push(performance.now());
  }
  vertices = 0;
  requestAnimationFrame(recordRedraw);
});
"""

# lidarscope redraws only on a change, so its camera is rotated continuously. The peers are already saturated
# by the 10 Hz input.
ROTATE_CAMERA_SCRIPT = """() => {
  let key = 'ArrowLeft';
  requestAnimationFrame(function rotateCamera() {
    key = key == 'ArrowLeft' ? 'ArrowRight' : 'ArrowLeft';
    const scene = document.querySelector('[data-testid=scene]');
    scene?.dispatchEvent(new KeyboardEvent('keydown', {key, bubbles: true}));
    requestAnimationFrame(rotateCamera);
  });
}"""

BYTES_SERVED_SCRIPT = """['navigation', 'resource']
  .flatMap(kind => performance.getEntriesByType(kind))
  .filter(entry => entry.name.startsWith(location.origin))
  .reduce((sum, entry) => sum + entry.encodedBodySize, 0)"""


@contextmanager
def open_window(point_count: int = POINT_COUNT) -> Iterator[Page]:
    flags = ["--use-angle=swiftshader", "--enable-unsafe-swiftshader", "--disable-background-networking"]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags)
        page = browser.new_page(viewport={"width": 1280, "height": 720})
        page.set_default_timeout(TIMEOUT_S * 1e3)
        page.add_init_script(RECORD_REDRAWS_SCRIPT.replace("COUNT", str(point_count)))
        # Initialises WebGL first, to exclude the browser's start-up time from the measurement.
        page.evaluate("document.createElement('canvas').getContext('webgl2').finish()")
        time.sleep(2)
        yield page
        browser.close()


def measure_first_cloud_s(page: Page, url: str) -> float:
    page.goto(url)
    # Playwright's wait_for_function uses eval, which the content security policy forbids.
    deadline = time.monotonic() + TIMEOUT_S
    while not page.evaluate("redraws.length"):
        if time.monotonic() > deadline:
            raise TimeoutError(f"{url} drew no cloud in {TIMEOUT_S} s")
        time.sleep(0.2)
    return float(page.evaluate("redraws[0]")) / 1e3


@contextmanager
def start_viewer(name: str) -> Iterator[str]:
    """Yields a viewer's URL on a new server. A reused Rerun server would first replay its history."""
    with start_connected(POINT_COUNT) if name == "lidarscope" else start_server(name, POINT_COUNT) as viewer:
        relay = quote(f"rerun+http://{HOST}:{viewer.port}/relay", safe="")
        yield (
            f"http://{HOST}:{viewer.port + 1}/?renderer=webgl&url={relay}"
            if name == "rerun"
            else viewer.make_url()
        )


def measure_page_load(name: str) -> tuple[float, float, float]:
    """Returns the bytes served, the seconds until the first cloud, and the redraws per second."""
    with open_window() as page, start_viewer(name) as url:
        first_s = measure_first_cloud_s(page, url)
        page.evaluate(ROTATE_CAMERA_SCRIPT)
        time.sleep(2)
        start_count, start_time = page.evaluate("[redraws.length, performance.now()]")
        time.sleep(MEASUREMENT_S)
        end_count, end_time = page.evaluate("[redraws.length, performance.now()]")
        return (
            page.evaluate(BYTES_SERVED_SCRIPT),
            first_s,
            (end_count - start_count) / (end_time - start_time) * 1e3,
        )


def measure_rviz() -> None:
    """Measures rviz with the example configuration on lidarscope's ROS node. Mesa counts the redraws."""
    if not (shutil.which("rviz") and shutil.which("Xvfb")):
        return print("| rviz | not installed: it needs the packages rviz and xvfb | | |")
    with tempfile.TemporaryDirectory() as directory:
        config = Path(directory, "window.rviz")
        example_config = Path("examples/lidarscope.rviz").read_text()
        config.write_text(
            example_config.replace("Height: 800", "Height: 720").replace("Rate: 30", "Rate: 60")
        )
        hud_variables = {
            "GALLIUM_HUD": "fps",
            "GALLIUM_HUD_VISIBLE": "false",
            "GALLIUM_HUD_DUMP_DIR": directory,
        }
        with ExitStack() as source, start_ros_master(directory) as (master, start_program):
            start_program("Xvfb", ":77", "-screen", "0", "1280x720x24")
            start_program("rviz", "-d", config, DISPLAY=":77", GALLIUM_HUD_PERIOD="1", **hud_variables)
            source.enter_context(start_connected(POINT_COUNT, "--ros1", master))
            time.sleep(MEASUREMENT_S + 4)
        rates = list(map(float, Path(directory, "fps").read_text().split()))
    print(f"| rviz | | | {statistics.median(rates[-MEASUREMENT_S:]):.1f} |", flush=True)


def measure_pages() -> None:
    print("| Viewer | Download, KB | First cloud, s | Redraws per second |\n| --- | --- | --- | --- |")
    for name in ["lidarscope", "viser", "rerun"]:
        size, first_s, rate = map(
            statistics.median, zip(*(measure_page_load(name) for _ in range(3)), strict=True)
        )
        print(f"| {name} | {size / 1e3:,.0f} | {first_s:.2f} | {rate:.1f} |", flush=True)
    measure_rviz()


def measure_page_latency() -> None:
    """Measures the age of the displayed frame, from its sequence number and the source's timestamp."""
    with start_connected(POINT_COUNT) as dashboard, open_window() as page:
        measure_first_cloud_s(page, f"http://{HOST}:{start_throttled_proxy(dashboard.port)}/")
        time.sleep(STALL_S)
        ages_s = []
        for _ in range(30):
            displayed_sequence, now = int(page.get_by_test_id("sequence").inner_text()), time.time()
            latest = requests.get(dashboard.make_url(f"/api/sensors/{LIDAR}")).json()["header"]
            ages_s.append(
                now - latest["timestamp_seconds"] + (latest["sequence"] - displayed_sequence) * PERIOD_S
            )
            time.sleep(0.13)
    age_s = statistics.median(ages_s)
    print(f"After {STALL_S} s at 20 Mbit/s, lidarscope's page shows a frame {age_s:.2f} s old.")
