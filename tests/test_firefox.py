"""The page's main paths in Debian's Firefox, which Playwright cannot drive."""

import io
import shutil
import subprocess

import numpy as np
import pytest
from harness import TIMEOUT_S, wait_until
from marionette_driver import By
from marionette_driver.marionette import Marionette
from mock_airsim import LIDAR
from PIL import Image
from screen_helpers import mask_foreground, mask_red
from test_report import write_lossy_recording


class Firefox:
    def __init__(self, driver, download_directory):
        self.driver, self.download_directory = driver, download_directory

    def open_url(self, url):
        self.driver.navigate("about:blank")
        self.driver.navigate(url)

    def find_element(self, test_id):
        return self.driver.find_element(By.CSS_SELECTOR, f"[data-testid={test_id}]")

    def get_text(self, test_id):
        script = "return document.querySelector(`[data-testid=${arguments[0]}]`)?.innerText ?? ''"
        return self.driver.execute_script(script, [test_id])

    def click_control(self, name):
        path = f"//*[self::button or self::a][normalize-space()='{name}' or @aria-label='{name}']"
        self.driver.find_element(By.XPATH, path).click()

    def wait_for_point_count(self, count):
        wait_until(lambda: self.find_element("legend").get_attribute("data-points") == str(count))

    def capture_scene(self):
        png = self.driver.screenshot(self.find_element("scene"), format="binary")
        return np.asarray(Image.open(io.BytesIO(png)).convert("RGB")).astype(int)


@pytest.fixture(scope="module")
def firefox(tmp_path_factory):
    """Headless Firefox has no WebGL, so it runs on a virtual display."""
    directory = tmp_path_factory.mktemp("firefox")
    command = ["Xvfb", "-displayfd", "1", "-nolisten", "tcp", "-screen", "0", "1280x900x24"]
    preferences = {
        "webgl.force-enabled": True,
        "browser.download.alwaysOpenPanel": False,
        # The tests use only IP addresses, and Firefox's own services must not be contacted.
        "network.dns.disabled": True,
    }
    with (
        subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as display,
        pytest.MonkeyPatch.context() as patch,
    ):
        try:
            patch.setenv("HOME", str(directory))
            patch.setenv("DISPLAY", f":{display.stdout.readline().strip()}")
            driver = Marionette(
                bin=shutil.which("firefox-esr"),
                port=0,
                prefs=preferences,
                gecko_log=str(directory / "firefox.log"),
            )
            driver.start_session()
            driver.set_window_rect(0, 0, height=880, width=1280)
            driver.timeout.implicit = TIMEOUT_S
            yield Firefox(driver, directory / "Downloads")
            driver.cleanup()
        finally:
            display.terminate()


def test_live_scene_losses_pause_and_export(live, firefox):
    simulator, server = live("--token", "a-token-for-firefox")
    firefox.open_url(server.url)
    firefox.wait_for_point_count(7200)
    pixels = wait_until(
        lambda: [pixels] if mask_red(pixels := firefox.capture_scene()).sum() > 300 else None
    )[0]
    assert (mask_foreground(pixels) & ~mask_red(pixels)).sum() > 3000

    simulator.skipped_indices = range(simulator.slice_index + 3, simulator.slice_index + 7)
    wait_until(lambda: firefox.get_text("gaps").startswith("4 samples dropped"))
    firefox.find_element("health").click()
    wait_until(lambda: LIDAR in firefox.get_text("health-table"))
    firefox.click_control("Copy report")
    firefox.click_control("Copied")
    firefox.click_control("Close")

    firefox.click_control("Pause view")
    wait_until(lambda: "exact points" in firefox.get_text("look-back"))
    path = firefox.download_directory / f"{LIDAR}-{firefox.get_text('sequence')}.npy"
    simulator.set_points(np.array([[1.0, 0, 0]]))
    firefox.click_control("Files")
    firefox.click_control("Revolution as NPY")
    wait_until(lambda: path.exists() and path.stat().st_size > 7200 * 12)
    assert len(np.load(path)) == 7200
    firefox.click_control("Go live")
    firefox.wait_for_point_count(1)


def test_upload_and_triage_of_a_recording(live, firefox, tmp_path):
    write_lossy_recording(path := tmp_path / "lossy.mcap")
    _, server = live()
    firefox.open_url(f"{server.url}#tab=files")
    firefox.wait_for_point_count(7200)
    firefox.driver.find_element(By.CSS_SELECTOR, "input[type=file]").send_keys(str(path))
    wait_until(lambda: firefox.get_text("incident") == "2 incidents")
    server.request_json("PATCH", "/api/playback", {"playing": False, "position_seconds": 0})
    firefox.click_control("Play")
    firefox.click_control("Next incident")
    wait_until(lambda: firefox.get_text("incident").startswith("0:05.9 points: 4 dropped"))
    assert wait_until(lambda: firefox.get_text("sequence") == "60")
    firefox.click_control("Close file")
    firefox.wait_for_point_count(7200)
