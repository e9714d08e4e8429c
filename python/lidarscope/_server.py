"""A running server: its sensors, their samples, and stepping."""

import json
import time
from collections.abc import Iterator
from http import HTTPStatus
from typing import Any
from urllib.parse import quote

from ._errors import LidarscopeError
from ._frame import Frame, decode_frame
from ._http import Connection
from ._process import Argument, FlagValue, Process, format_flags

DEFAULT_TIMEOUT_S = 60.0
SENSOR_POLL_INTERVAL_S = 0.02

# A replay lists each sensor with its first sample, so one may be missing after every source has connected.
LATE_SENSOR_TIMEOUT_S = 2.0

# The server answers a request that waits for a sample or a pause within this time.
MAX_SERVER_WAIT_S = 15.0


class Server:
    """Create one with `start_server` or `join_server`, and use it from one thread at a time.

    `sensor` is by default the first lidar. Methods wait up to `timeout_s` for its source to connect.
    """

    def __init__(self, url: str, token: str | None, timeout_s: float, process: Process | None = None) -> None:
        self.url = url
        """The dashboard's address. For a server that was started here, it includes any token."""
        self._connection = Connection(url, token, timeout_s + MAX_SERVER_WAIT_S)
        self._timeout_s, self._process = timeout_s, process
        self._sensor_ids: dict[str | None, str] = {}
        self._step_stamps_nanos: dict[str, int] = {}

    def __enter__(self) -> "Server":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Disconnects. A server that was started here is stopped, which completes its recording."""
        self._connection.close()
        process, self._process = self._process, None
        if process:
            process.stop()

    def request_json(self, method: str, path: str, body: object = None) -> Any:
        """Calls any JSON route, as in `request_json("POST", "/api/sim/reset")`."""
        return json.loads(self._connection.send_request(method, path, {}, body) or b"null")

    def list_sensors(self) -> list[dict[str, Any]]:
        """Returns the entries of `/api/sensors`, lidars first."""
        return list(self.request_json("GET", "/api/sensors"))

    def get_rpc_port(self) -> int:
        """Returns the port on which the built-in simulator serves AirSim's RPC."""
        return int(self.request_json("GET", "/api/sim")["rpc"].rpartition(":")[2])

    def get_frame(self, sensor: str | None = None, *, after: int = 0) -> Frame:
        """Returns the latest sample, as soon as its sequence is above `after`."""
        return decode_frame(
            self._wait_for_response("GET", self._resolve_sensor(sensor), "frame.npz", after=after)
        )

    def follow_frames(self, sensor: str | None = None) -> Iterator[Frame]:
        """Yields each new sample. A slow consumer gets the latest one, and a gap in `sequence`."""
        frame = self.get_frame(sensor)
        while True:
            yield frame
            frame = self.get_frame(sensor, after=frame.sequence)

    def steer_vehicle(
        self, vehicle: str, *, forward: float = 0, left: float = 0, up: float = 0, turn_left: float = 0
    ) -> None:
        """Controls a built-in vehicle for 0.6 simulated seconds. Each value is from -1 to 1."""
        body = {"forward": forward, "left": left, "up": up, "turn_left": turn_left}
        self.request_json("POST", f"/api/sim/vehicles/{quote(vehicle, safe='')}/steer", body)

    def step_simulator(self, sensor: str | None = None, *, seconds: float = 0) -> Frame:
        """Runs the built-in simulator for `seconds` and on to the lidar's next sample, which it returns.

        The simulator does not wait for wall time, and is left paused.
        """
        sensor_id = self._resolve_sensor(sensor)
        self._connection.send_request("POST", "/api/sim/step", {"sensor": sensor_id, "seconds": seconds})
        return self._get_step_frame(sensor_id, allow_repeat=False)

    def wait_for_step(self, sensor: str | None = None, *, allow_repeat: bool = False) -> Frame:
        """Returns the last sample of a step that your own client started with `simContinueForTime`.

        It waits until the simulator is paused. A step shorter than the lidar's period may have no sample.
        That is an error unless `allow_repeat` is set, which returns the previous sample again.
        """
        sensor_id = self._resolve_sensor(sensor)
        self._wait_for_response("POST", sensor_id, "sync")
        return self._get_step_frame(sensor_id, allow_repeat)

    def _get_step_frame(self, sensor_id: str, allow_repeat: bool) -> Frame:
        frame = decode_frame(self._wait_for_response("GET", sensor_id, "frame.npz"))
        if self._step_stamps_nanos.get(sensor_id) == frame.timestamp_nanos and not allow_repeat:
            raise LidarscopeError(
                f"{sensor_id} gave no sample in this step; step for at least its period, or set allow_repeat"
            )
        self._step_stamps_nanos[sensor_id] = frame.timestamp_nanos
        return frame

    def _wait_for_response(self, method: str, sensor_id: str, route: str, **query: object) -> bytes:
        """Repeats an idempotent request while the server's own wait times out."""
        path, deadline_s = (
            f"/api/sensors/{quote(sensor_id, safe='')}/{route}",
            time.monotonic() + self._timeout_s,
        )
        while True:
            try:
                return self._connection.send_request(method, path, query)
            except LidarscopeError as error:
                if error.status != HTTPStatus.GATEWAY_TIMEOUT or time.monotonic() > deadline_s:
                    raise

    def _resolve_sensor(self, sensor: str | None) -> str:
        deadline_s = time.monotonic() + self._timeout_s
        while sensor not in self._sensor_ids:
            # A source lists its sensors before it reports that it is connected.
            sources = self.request_json("GET", "/api/sources")
            is_complete = all(source["link"] != "waiting" for source in sources)
            if is_complete:
                deadline_s = min(deadline_s, time.monotonic() + LATE_SENSOR_TIMEOUT_S)
            lidar_ids = [entry["id"] for entry in self.list_sensors() if entry["kind"] == "lidar"]
            if sensor in lidar_ids or (sensor is None and lidar_ids and is_complete):
                self._sensor_ids[sensor] = sensor or lidar_ids[0]
            elif time.monotonic() > deadline_s:
                problems = "".join(
                    f"; {entry['name']}: {entry['problem']}" for entry in sources if entry["problem"]
                )
                subject = "no lidar" if sensor is None else f"no lidar {sensor!r}; the lidars are {lidar_ids}"
                raise LidarscopeError(f"there is {subject}{problems}")
            else:
                time.sleep(SENSOR_POLL_INTERVAL_S)
        return self._sensor_ids[sensor]


def start_server(
    *arguments: Argument, token: str | None = None, timeout_s: float = DEFAULT_TIMEOUT_S, **flags: FlagValue
) -> Server:
    """Runs `lidarscope ARGUMENTS... FLAGS...`, by default on a free port of 127.0.0.1.

    An example is `start_server("connect", "192.168.1.20", angle_step=0.5)`. The server stops when the
    result is closed, or when this program ends in any way.
    """
    flags = {"listen": "127.0.0.1:0", **flags, "no_open": True, "stop_on_stdin": True}
    # Other users can read a process's arguments, but not its environment.
    process = Process([*arguments, *format_flags(flags)], {"LIDARSCOPE_TOKEN": token} if token else None)
    try:
        if not (first_line := process.stdout.readline().decode()):
            process.stop()
            raise LidarscopeError("lidarscope exited without serving")
        return Server(first_line.split()[-1], token, timeout_s, process)
    except BaseException:
        process.kill()
        raise


def join_server(
    url: str = "http://127.0.0.1:8080", *, token: str | None = None, timeout_s: float = DEFAULT_TIMEOUT_S
) -> Server:
    """Connects to a running server. The token is `token`, else the one in `url`, else `LIDARSCOPE_TOKEN`."""
    server = Server(url, token, timeout_s)
    try:
        server.list_sensors()
    except LidarscopeError:
        server.close()
        raise
    return server
