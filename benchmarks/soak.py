"""Soak tests: memory use must level off, and all sample counts must be consistent."""

import csv
import json
import random
import subprocess
import tempfile
import threading
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import psutil
import requests
from harness import BINARY, PORTS, ServerProcess, start_connected, start_lidarscope
from pages import measure_first_cloud_s, open_window
from servers import HOST
from streams import POINT_COUNT
from websockets.sync.client import connect

SERVER_MINUTES = 20
PAGE_MINUTES = 10
CLIENT_COUNT = 50
LIDARS = [f"Drone{drone}.Lidar{lidar}" for drone in range(4) for lidar in range(2)]


def make_settings() -> str:
    lidar = {"SensorType": 6, "Enabled": True, "PointsPerSecond": 20_000}
    sensors = {"Lidar0": lidar, "Lidar1": lidar}
    drones = {
        f"Drone{index}": {"VehicleType": "SimpleFlight", "X": index, "Y": 0, "Z": 0, "Sensors": sensors}
        for index in range(4)
    }
    return json.dumps({"SimMode": "Multirotor", "Vehicles": drones})


def run_client_sessions(
    dashboard: ServerProcess, rng: random.Random, deadline: float, totals: list[Counter[str]]
) -> None:
    """Runs consecutive client sessions until `deadline`. Each reads, stalls, reads and disconnects."""
    while time.monotonic() < deadline:
        url = f"ws://{HOST}:{dashboard.port}/ws?sensor={rng.choice(LIDARS)}"
        is_json = rng.random() < 0.7
        query = "&format=json&points=1" if is_json else "&ack=1"
        messages = []
        with connect(url + query, max_queue=1, ping_interval=None, close_timeout=0.1) as stream:
            for stall_s in [rng.uniform(0, 30), 0]:
                with suppress(TimeoutError):
                    for _ in range(rng.randint(1, 60)):
                        message = stream.recv(10)
                        if isinstance(message, str):
                            messages.append(json.loads(message[: message.index(',"dropped"')] + "}"))
                time.sleep(stall_s)
        session_counts = Counter(sessions=1)
        if messages:
            span = messages[-1]["header"]["sequence"] - messages[0]["header"]["sequence"] + 1
            missed = messages[-1]["missed"]
            session_counts.update(
                received=len(messages), missed=missed, inconsistent=int(len(messages) + missed != span)
            )
        totals.append(session_counts)


def check_counts(dashboard: ServerProcess, recording: Path) -> None:
    sensors = requests.get(dashboard.make_url("/api/sensors")).json()
    logged = Counter[tuple[str, str]]()
    for row in csv.DictReader(requests.get(dashboard.make_url("/api/timeline.csv")).text.splitlines()):
        logged[row["sensor_id"], row["kind"]] += int(row["count"])
    dashboard.process.terminate()
    dashboard.process.wait()
    topics = json.loads(subprocess.check_output([BINARY, "info", "--json", recording]))["topics"]
    recorded = {topic["topic"]: topic["messages"] for topic in topics}
    statuses = ["valid", "warming_up", "invalid_delta_time", "teleport_detected", "error"]
    mismatch_count = 0
    for sensor in sensors:
        name = sensor["id"]
        mismatch_count += sum(logged[name, status] for status in statuses) != sensor["header"]["sequence"]
        mismatch_count += logged[name, "dropped"] != sensor["dropped"]
        mismatch_count += (
            name in LIDARS and recorded[f"/{name.replace('.', '/')}/points"] != logged[name, "valid"]
        )
    samples, dropped = (sum(s["header"]["sequence"] for s in sensors), sum(s["dropped"] for s in sensors))
    print(
        f"{len(sensors)} sensors, {samples:,} samples, {dropped} dropped. "
        f"Mismatched counts: {mismatch_count}."
    )


def soak_server() -> None:
    rpc, totals = f"{HOST}:{next(PORTS)}", list[Counter[str]]()
    with tempfile.TemporaryDirectory() as directory:
        path, recording = Path(directory, "settings.json"), Path(directory, "soak.mcap")
        path.write_text(make_settings())
        with start_lidarscope("connect", rpc, "--record", recording) as dashboard:
            deadline = time.monotonic() + SERVER_MINUTES * 60
            arguments = [(dashboard, random.Random(seed), deadline, totals) for seed in range(CLIENT_COUNT)]
            clients = [
                threading.Thread(target=run_client_sessions, args=client_arguments)
                for client_arguments in arguments
            ]
            for client in clients:
                client.start()
            for minute in range(1, SERVER_MINUTES + 1):
                with start_lidarscope("sim", "--settings", path, "--world", "room", "--rpc", rpc):
                    time.sleep(59)
                    print(
                        f"Minute {minute}: {dashboard.get_memory_mb():.1f} MB, "
                        f"{dashboard.process.num_fds()} descriptors",
                        flush=True,
                    )
                time.sleep(1)
            for client in clients:
                client.join()
            print(f"Clients: {dict(sum(totals, Counter()))}. Inconsistent means received + missed != span.")
            check_counts(dashboard, recording)


def soak_page() -> None:
    """Measures the browser's memory, with decay enabled at the default point budget."""
    with start_connected(POINT_COUNT) as dashboard, open_window() as page:
        measure_first_cloud_s(page, dashboard.make_url("/#decay=600"))
        for minute in range(1, PAGE_MINUTES + 1):
            page.wait_for_timeout(60_000)
            browser_processes = [
                process for process in psutil.Process().children(recursive=True) if "chrom" in process.name()
            ]
            memory_mb = sum(process.memory_full_info().pss for process in browser_processes) / 1e6
            drawn_point_count = page.get_by_test_id("legend").get_attribute("data-points")
            print(f"Minute {minute}: {memory_mb:.0f} MB, {drawn_point_count} points drawn", flush=True)
