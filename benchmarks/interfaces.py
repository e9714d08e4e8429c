"""Measures the remaining interfaces at a typical size and at 10x, to detect superlinear scaling."""

import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import requests
from harness import BINARY, LIDAR, ServerProcess, start_connected, start_lidarscope, start_ros_master
from pages import measure_first_cloud_s, open_window
from playwright.sync_api import Page
from servers import HOST
from streams import open_client, read_frames
from websockets.sync.client import connect

POINT_COUNTS = (100_000, 1_000_000)
CLOUD_EXTENSIONS = ("pcd", "ply", "las", "npy", "csv")

# Returns the main-thread time, in milliseconds, that the page takes to handle a click.
TIMED_CLICK_SCRIPT = """() => {
  const scene = document.querySelector('[data-testid=scene]'), start = performance.now();
  for (const kind of ['pointerdown', 'pointerup']) {
    scene.dispatchEvent(new PointerEvent(kind, {pointerId: 1, clientX: 400, clientY: 400, bubbles: true}));
  }
  return performance.now() - start;
}"""


def measure_median_ms(operation: Callable[[], object]) -> float:
    def measure_once() -> float:
        start = time.perf_counter()
        operation()
        return (time.perf_counter() - start) * 1e3

    return statistics.median(measure_once() for _ in range(3))


def measure_command_ms(*arguments: object) -> float:
    return measure_median_ms(
        partial(subprocess.run, [BINARY, *map(str, arguments)], check=True, capture_output=True)
    )


def measure_cpu_ms_per_sample(
    dashboard: ServerProcess, wait: Callable[[], object] = lambda: time.sleep(0.1)
) -> float:
    def get_sequence() -> int:
        return int(requests.get(dashboard.make_url(f"/api/sensors/{LIDAR}")).json()["header"]["sequence"])

    start_cpu_s, first_sequence = dashboard.get_cpu_s(), get_sequence()
    for _ in range(20):
        wait()
    return (dashboard.get_cpu_s() - start_cpu_s) / (get_sequence() - first_sequence) * 1e3


def measure_script_ms_per_sample(page: Page, url: str) -> float:
    """Measures the page's script time per sample, excluding the browser's rendering."""
    cdp_session = page.context.new_cdp_session(page)
    cdp_session.send("Performance.enable", {"timeDomain": "threadTicks"})

    def get_script_s() -> float:
        metrics = cdp_session.send("Performance.getMetrics")["metrics"]
        return next(float(metric["value"]) for metric in metrics if metric["name"] == "ScriptDuration")

    def get_received_count() -> int:
        sequence, missed = (int(page.get_by_test_id(name).inner_text()) for name in ["sequence", "missed"])
        return sequence - missed

    measure_first_cloud_s(page, url)
    time.sleep(4)
    start_count, start_script_s = get_received_count(), get_script_s()
    time.sleep(10)
    return (get_script_s() - start_script_s) / (get_received_count() - start_count) * 1e3


def write_box_world(directory: Path, box_count: int) -> Path:
    box = "<link name='l'><collision name='c'><geometry><box/></geometry></collision></link>"
    models = (
        f"<model name='m{index}'><pose>{index % 50 * 2} {index // 50 * 2} 0.5 0 0 0</pose>{box}</model>"
        for index in range(box_count)
    )
    ground = "<include><uri>model://ground_plane</uri></include>"
    (directory / "boxes.sdf").write_text(
        f"<sdf version='1.9'><world name='w'>{ground}{''.join(models)}</world></sdf>"
    )
    return directory / "boxes.sdf"


def measure_size(point_count: int, directory: Path) -> dict[str, float]:
    results, sensor_path = {}, f"/api/sensors/{LIDAR}"
    with start_connected(point_count) as dashboard:
        results["Reading alone, CPU per sample"] = measure_cpu_ms_per_sample(dashboard)
        results["`GET scan`"] = measure_median_ms(
            partial(requests.get, dashboard.make_url(f"{sensor_path}/scan"))
        )
        results["`PATCH` of the scan"] = measure_median_ms(
            partial(requests.patch, dashboard.make_url(sensor_path), json={"scan": {}})
        )
        results["`GET frame.npz`"] = measure_median_ms(
            partial(requests.get, dashboard.make_url(f"{sensor_path}/frame.npz"))
        )
        for extension in CLOUD_EXTENSIONS:
            fetch = partial(requests.get, dashboard.make_url(f"{sensor_path}/cloud.{extension}"))
            (directory / f"cloud.{extension}").write_bytes(fetch().content)
            results[f"`GET cloud.{extension}`"] = measure_median_ms(fetch)
        with connect(
            f"ws://{HOST}:{dashboard.port}/ws?format=json&points=1&sensor={LIDAR}", max_size=None
        ) as stream:
            results["JSON with points, CPU per sample"] = measure_cpu_ms_per_sample(
                dashboard, partial(stream.recv, decode=False)
            )
        with open_client("foxglove", dashboard.port, "/foxglove") as receive:
            results["Foxglove, CPU per sample"] = measure_cpu_ms_per_sample(
                dashboard, partial(read_frames, receive, 0.1)
            )
        with open_window(point_count) as page:
            results["Page: first cloud"] = measure_first_cloud_s(page, dashboard.make_url()) * 1e3
            page.keyboard.press("Space")
            page.get_by_text("exact points").wait_for()
            results["Page: picking"] = min(page.evaluate(TIMED_CLICK_SCRIPT) for _ in range(3))
        with open_window(point_count) as page:
            results["Page: script per sample, with decay"] = measure_script_ms_per_sample(
                page, dashboard.make_url("/#decay=600")
            )
    with (
        start_ros_master(directory) as (master, start_program),
        start_connected(point_count, "--ros1", master) as dashboard,
    ):
        start_program("rostopic", "bw", f"/{LIDAR.replace('.', '/')}/points")
        results["ROS 1, CPU per sample"] = measure_cpu_ms_per_sample(dashboard)
    for extension in CLOUD_EXTENSIONS:
        results[f"`scan cloud.{extension}`"] = measure_command_ms("scan", directory / f"cloud.{extension}")
    recording = directory / "run.mcap"
    with start_connected(point_count, "--record", recording) as dashboard:
        results["Recording, CPU per sample"] = measure_cpu_ms_per_sample(dashboard)
        dashboard.process.terminate()
        dashboard.process.wait()
    results["`info` of that recording"] = measure_command_ms("info", recording)
    results["`report` of it"] = measure_command_ms("report", recording)
    for name, flag in [("to KITTI", "--format=kitti"), ("as a map", "--map")]:
        results[f"`export` of it {name}"] = measure_command_ms(
            "export", recording, flag, "--output", directory / "export", "--overwrite"
        )
    with start_lidarscope("open", recording) as dashboard:
        time.sleep(0.5)
        results["Replay, CPU per sample"] = measure_cpu_ms_per_sample(dashboard)
    world_path = write_box_world(directory, point_count // 1000)
    results["`info` of 100 and 1,000 boxes"] = measure_command_ms("info", world_path)
    results["`physics` of those, 0.2 s"] = measure_command_ms("physics", world_path, "--seconds", 0.2)
    return results


def measure_interfaces() -> None:
    columns = []
    for point_count in POINT_COUNTS:
        with tempfile.TemporaryDirectory() as directory:
            columns.append(measure_size(point_count, Path(directory)))
    print(
        f"| Milliseconds for | {POINT_COUNTS[0]:,} points | {POINT_COUNTS[1]:,} | Growth |\n"
        "| --- | --- | --- | --- |"
    )
    for name, baseline_ms in columns[0].items():
        print(
            f"| {name} | {baseline_ms:.1f} | {columns[1][name]:.1f} | {columns[1][name] / baseline_ms:.1f}x |"
        )
