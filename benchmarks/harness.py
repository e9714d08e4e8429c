"""Starts the measured processes, and provides a bandwidth-limited proxy."""

import itertools
import os
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil
from servers import HOST

BINARY = os.environ.get("LIDARSCOPE", "target/dist/lidarscope")
LIDAR = "Drone1.Lidar1"
SLOW_BYTES_PER_S = 20e6 / 8
PORTS = itertools.count(20_000, 2)


@dataclass
class ServerProcess:
    process: psutil.Popen
    port: int

    def make_url(self, path: str = "/") -> str:
        return f"http://{HOST}:{self.port}{path}"

    def get_cpu_s(self) -> float:
        """Reads the process's CPU clock, which has nanosecond resolution instead of the usual 10 ms."""
        return time.clock_gettime((~self.process.pid << 3) | 2)

    def get_thread_cpu_s(self, name: str) -> float:
        threads = Path(f"/proc/{self.process.pid}/task").iterdir()
        matching_threads = [thread for thread in threads if (thread / "comm").read_text().strip() == name]
        return sum(int((thread / "schedstat").read_text().split()[0]) for thread in matching_threads) / 1e9

    def get_memory_mb(self) -> float:
        return float(self.process.memory_info().rss / 1e6)


@contextmanager
def start_process(command: list[object], port: int, ready_prefix: str) -> Iterator[ServerProcess]:
    process = psutil.Popen(
        list(map(str, command)), stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
    )
    try:
        next(line for line in process.stdout if line.startswith(ready_prefix))
        yield ServerProcess(process, port)
    finally:
        with suppress(psutil.NoSuchProcess):
            process.kill()
        process.wait()


@contextmanager
def start_server(role: str, point_count: int, *flags: object) -> Iterator[ServerProcess]:
    port, script = next(PORTS), Path(__file__).with_name("servers.py")
    with start_process(
        [sys.executable, "-B", script, role, port, point_count, *flags], port, "ready"
    ) as server_process:
        yield server_process


@contextmanager
def start_lidarscope(*arguments: object) -> Iterator[ServerProcess]:
    port = next(PORTS)
    with start_process(
        [BINARY, *arguments, "--listen", f"{HOST}:{port}"], port, "lidarscope"
    ) as server_process:
        yield server_process


@contextmanager
def start_reader(source: ServerProcess, *flags: object) -> Iterator[ServerProcess]:
    """Starts `lidarscope connect` on `source`, and waits 2 s for its poll scheduler to converge."""
    with start_lidarscope("connect", f"{HOST}:{source.port}", *flags) as dashboard:
        time.sleep(2)
        yield dashboard


@contextmanager
def start_connected(point_count: int, *flags: object) -> Iterator[ServerProcess]:
    """Starts a mock AirSim with `point_count` points per frame, and lidarscope connected to it."""
    with start_server("airsim", point_count) as source, start_reader(source, *flags) as dashboard:
        yield dashboard


@contextmanager
def start_ros_master(directory: str | Path) -> Iterator[tuple[str, Callable[..., None]]]:
    """Starts roscore. Yields its URI, and a function that starts a program in the same environment."""
    master = f"http://{HOST}:11311"
    environment = {"HOME": str(directory), "PATH": "/usr/bin:/bin", "ROS_MASTER_URI": master, "ROS_IP": HOST}
    with ExitStack() as programs:

        def start_program(*command: object, **variables: str) -> None:
            devnull = subprocess.DEVNULL
            program = subprocess.Popen(
                list(map(str, command)), env=environment | variables, stdout=devnull, stderr=devnull
            )
            programs.callback(program.wait)
            programs.callback(program.terminate)
            time.sleep(3)

        start_program("roscore")
        yield master, start_program


def connect_with_small_buffer(port: int) -> socket.socket:
    """Connects with a 64 KiB receive buffer. Unlike a real link, loopback would buffer tens of MB."""
    connection = socket.socket()
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 64 << 10)
    connection.connect((HOST, port))
    return connection


def start_throttled_proxy(port: int) -> int:
    """Starts a TCP proxy to `port` that limits responses to 20 Mbit/s, and returns its port."""
    listener = socket.create_server((HOST, 0))

    def forward_data(source: socket.socket, sink: socket.socket, bytes_per_s: float) -> None:
        next_send_time = 0.0
        with suppress(OSError), sink:
            while data := source.recv(16384):
                next_send_time = max(next_send_time, time.monotonic() - 0.01) + len(data) / bytes_per_s
                time.sleep(max(0, next_send_time - time.monotonic()))
                sink.sendall(data)

    def accept_connections() -> None:
        while True:
            downstream, upstream = listener.accept()[0], connect_with_small_buffer(port)
            for arguments in [(upstream, downstream, SLOW_BYTES_PER_S), (downstream, upstream, 1e12)]:
                arguments[1].setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                threading.Thread(target=forward_data, args=arguments, daemon=True).start()

    threading.Thread(target=accept_connections, daemon=True).start()
    return int(listener.getsockname()[1])
