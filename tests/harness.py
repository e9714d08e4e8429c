"""Black-box drivers for the binary and its web page."""

import csv
import io
import json
import os
import re
import subprocess
import time
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np
import psutil
import requests
from PIL import Image
from prometheus_client.parser import text_string_to_metric_families
from websockets.sync.client import connect

ROOT = Path(__file__).resolve().parent.parent
TOOLS = ROOT / "target" / "tools"
# The Python package finds the binary through this variable too.
BINARY = os.environ.setdefault("LIDARSCOPE", str(ROOT / "target" / "debug" / "lidarscope"))

# Upper bound on every wait. Only a failing test reaches it.
TIMEOUT_S = 40

# The most memory that any input or client may make the server use.
MAX_PEAK_MEMORY_BYTES = 10**9

BORDER_PX = 4


def run_cli(*arguments, **options):
    """Runs `lidarscope ARGUMENTS...` to completion, and returns the `CompletedProcess`."""
    options = {"capture_output": True, "text": True, "timeout": 120, **options}
    return subprocess.run([BINARY, *map(str, arguments)], check=False, **options)


def wait_until(condition, description="the condition", timeout_s=TIMEOUT_S):
    """Polls `condition` and returns its first truthy result. Fails after `timeout_s` seconds."""
    deadline = time.monotonic() + timeout_s
    while not (result := condition()):
        assert time.monotonic() < deadline, f"timed out after {timeout_s} s waiting for {description}"
        time.sleep(0.05)
    return result


class Dashboard:
    def __init__(self, arguments, log_path, listen="127.0.0.1:0", **options):
        self.log_path = log_path
        command = [BINARY, *map(str, arguments), "--listen", listen, "--no-open"]
        with open(log_path, "w") as log:
            options = {"stdout": subprocess.PIPE, "stderr": log, "text": True, **options}
            self.process = subprocess.Popen(command, **options)
        match = re.search(r"http://\S+", self.process.stdout.readline())
        assert match, self.read_log()
        self.url = match.group()
        self.address = urlsplit(self.url).netloc

    def read_log(self):
        return self.log_path.read_text()

    def request(self, method, path, **options):
        return requests.request(method, f"http://{self.address}{path}", timeout=TIMEOUT_S, **options)

    def request_json(self, method, path, body=None):
        response = self.request(method, path, json=body)
        assert response.ok, response.text
        return response.json()

    def get_json(self, path):
        return self.request_json("GET", path)

    def wait_for_sensor(self, sensor_id, condition=lambda sensor: sensor["header"]["valid"]):
        """Returns the state of sensor `sensor_id` once it exists and satisfies `condition`."""

        def find_sensor():
            return next(
                (s for s in self.get_json("/api/sensors") if s["id"] == sensor_id and condition(s)), None
            )

        return wait_until(find_sensor, f"the condition on {sensor_id}")

    def wait_for_samples(self, sensor_id, count):
        """Returns the state of sensor `sensor_id` once it has taken `count` more samples."""
        last_sequence = self.wait_for_sensor(sensor_id, bool)["header"]["sequence"] + count
        return self.wait_for_sensor(sensor_id, lambda sensor: sensor["header"]["sequence"] >= last_sequence)

    def get_timeline(self):
        return list(csv.DictReader(io.StringIO(self.request("GET", "/api/timeline.csv").text)))

    def get_metric(self, name, **labels):
        """Returns the value of `lidarscope_NAME` with `labels`, or NaN if there is none."""
        families = text_string_to_metric_families(self.request("GET", "/metrics").text)
        samples = [sample for family in families for sample in family.samples if sample.labels == labels]
        return next((sample.value for sample in samples if sample.name == f"lidarscope_{name}"), float("nan"))

    def upload_file(self, name, data):
        response = self.request("POST", "/api/files", params={"name": name}, data=data)
        assert response.ok, response.text

    def list_peer_addresses(self):
        return [connection.raddr for connection in psutil.Process(self.process.pid).net_connections()]

    def assert_memory_bounded(self):
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        peak_bytes = int(re.search(r"VmHWM:\s*(\d+) kB", status).group(1)) << 10
        print(f"peak memory: {peak_bytes / 1e6:.0f} MB")
        assert peak_bytes < MAX_PEAK_MEMORY_BYTES

    def open_websocket(self, path, **options):
        return connect(f"ws://{self.address}{path}", max_size=None, close_timeout=0.2, proxy=None, **options)

    def subscribe(self, sensor_id, query=""):
        """Subscribes to the JSON stream of `sensor_id` immediately, and returns an iterator of samples."""
        socket = self.open_websocket(f"/ws?format=json&sensor={sensor_id}{query}")

        def receive_samples():
            with socket:
                while True:
                    yield json.loads(socket.recv(TIMEOUT_S))

        return receive_samples()

    def stop(self):
        self.process.terminate()
        try:
            return self.process.wait(TIMEOUT_S)
        finally:
            self.process.kill()
            self.process.stdout.close()


class View:
    """A browser window. `page` is the Playwright page, and `errors` collects the errors that it logs."""

    def __init__(self, browser, url, width=1280, height=720, init_script=None, **options):
        context = browser.new_context(
            viewport={"width": width, "height": height}, **{"color_scheme": "dark", **options}
        )
        context.set_default_timeout(TIMEOUT_S * 1000)
        self.page, self.errors = context.new_page(), []
        self.page.on("pageerror", lambda error: self.errors.append(str(error)))
        self.page.on("console", lambda message: message.type == "error" and self.errors.append(message.text))
        if init_script:
            self.page.add_init_script(init_script)
        self.page.goto(url)

    def get_url(self):
        return self.page.evaluate("location.href")

    def get_text(self, test_id):
        return self.page.get_by_test_id(test_id).inner_text()

    def get_number(self, test_id):
        """Returns the first number in the text of element `test_id`, or NaN if there is none."""
        match = re.search(r"-?\d+(\.\d+)?", self.get_text(test_id))
        return float(match.group()) if match else float("nan")

    def capture_pixels(self, test_id="scene"):
        """Returns a screenshot of element `test_id` as an RGB array, with overlay labels hidden.

        Crops `BORDER_PX` from each side, which may contain an adjacent element's edge or the focus ring.
        """
        self.page.evaluate("document.querySelectorAll('.floating').forEach(e => e.style.opacity = 0)")
        box = {side: int(px) for side, px in self.page.get_by_test_id(test_id).bounding_box().items()}
        png = self.page.screenshot(clip=box, caret="initial")
        self.page.evaluate("document.querySelectorAll('.floating').forEach(e => e.style.opacity = '')")
        return np.asarray(Image.open(io.BytesIO(png)).convert("RGB")).astype(int)[
            BORDER_PX:-BORDER_PX, BORDER_PX:-BORDER_PX
        ]
