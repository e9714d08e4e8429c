"""The Python package and `frame.npz`: samples, files, tokens, errors and the server's lifetime."""

import io
import itertools
import os
import subprocess
import sys

import lidarscope
import numpy as np
import psutil
import pytest
from harness import ROOT, wait_until
from lidarscope import LidarscopeError
from pypcd4 import PointCloud
from pytest import approx
from simulated_runs import start_simulator, write_settings


def list_server_processes():
    return [child for child in psutil.Process().children() if child.name().startswith("lidarscope")]


def test_frame_has_the_room_its_scan_and_its_pose(tmp_path):
    with start_simulator(write_settings(tmp_path), angle_step=90, angle_min=-90, angle_max=90) as server:
        frame = server.step_simulator()
        latest = server.request_json("GET", "/api/sensors/Craft.Lidar/latest")
    assert (frame.sensor_id, frame.sequence, frame.points.dtype) == ("Craft.Lidar", 1, np.float32)
    # The drone faces north, and its lidar is 1.3 m above the floor.
    assert frame.pose == approx(
        np.array([[0, -1, 0, 0], [1, 0, 0, 0], [0, 0, 1, 1.3], [0, 0, 0, 1]]), abs=1e-6
    )
    assert np.abs(frame.compute_world_points()[:, :2]).max(axis=0) == approx([6, 4], abs=0.02)
    assert np.degrees(frame.scan.angles) == approx([-90, 0, 90])
    assert frame.scan.ranges.tolist() == np.float32(latest["scan"]["ranges"]).tolist()
    assert {name: values.dtype.str for name, values in frame.fields.items()} == {
        "segmentation": "<i4",
        "intensity": "<f4",
        "ring": "<u2",
        "time": "<f4",
    }
    assert {len(values) for values in frame.fields.values()} == {len(frame.points)}


def test_recording_gives_the_frames_that_were_live(tmp_path):
    settings_path = write_settings(tmp_path, lidars={"A": {"RotationsPerSecond": 5}, "B": {}})
    with start_simulator(settings_path, record=tmp_path / "run.mcap") as server:
        server.steer_vehicle("Craft", forward=1, turn_left=1)
        expected = [server.step_simulator("Craft.A") for _ in range(5)]
    assert len(list(lidarscope.read_frames(tmp_path / "run.mcap"))) == 10
    for frame, live in zip(
        lidarscope.read_frames(tmp_path / "run.mcap", sensor="Craft.A"), expected, strict=True
    ):
        assert (frame.sequence, frame.timestamp_nanos) == (live.sequence, live.timestamp_nanos)
        np.testing.assert_equal(
            [frame.points, frame.pose, frame.fields, frame.scan.ranges],
            [live.points, live.pose, live.fields, live.scan.ranges],
        )


def test_fields_keep_their_types_and_never_replace_another_array(dashboard, tmp_path):
    names, types = (
        ["x", "y", "z", "pose", "t", "points.npy"],
        [np.float32] * 3 + [np.int8, np.uint32, np.float64],
    )
    columns = [[1, 2], [0, 3], [0, 0], [-5, 6], [4_000_000_000, 7], [0.1, 0.2]]
    path = tmp_path / "größe 1.pcd"
    PointCloud.from_points(
        [np.array(*column) for column in zip(columns, types, strict=True)], names, types
    ).save(path)
    (frame,) = lidarscope.read_frames(path)
    assert (frame.sensor_id, frame.points.tolist()) == ("größe 1", [[1, 0, 0], [2, 3, 0]])
    assert {name: (values.dtype, values.tolist()) for name, values in frame.fields.items()} == {
        "pose_2": (np.int8, [-5, 6]),
        "t": (np.uint32, [4_000_000_000, 7]),
        "points_npy": (np.float64, [0.1, 0.2]),
    }
    server = dashboard("open", path)
    archive = np.load(io.BytesIO(server.request("GET", "/api/sensors/größe 1/frame.npz?sequence=1").content))
    assert (archive["sequence"], archive["timestamp_nanos"], archive["pose"].shape) == (
        1,
        100_000_000,
        (4, 4),
    )
    with lidarscope.join_server(server.url) as joined:
        np.testing.assert_equal(joined.get_frame().fields, frame.fields)


def test_reader_reports_errors_and_warnings_and_stops_when_abandoned(tmp_path, caplog):
    with pytest.raises(LidarscopeError, match="missing.pcd: No such file"):
        list(lidarscope.read_frames(tmp_path / "missing.pcd"))
    for index in range(50):
        np.save(tmp_path / f"{index}.npy", np.tile(np.float32([1, 20, 3]), (10_000, 1)))
    (tmp_path / "1.npy").write_bytes(b"damaged")
    assert [frame.sequence for frame in lidarscope.read_frames(tmp_path)] == [1, *range(3, 51)]
    assert "1.npy" in caplog.text
    frames = lidarscope.read_frames(tmp_path, axes="frd")
    assert next(frames).points[0].tolist() == [1, -20, -3]
    frames.close()
    assert list_server_processes() == []


def test_followed_frames_are_new():
    with lidarscope.start_server(world="room") as server:
        sequences = [frame.sequence for frame in itertools.islice(server.follow_frames(), 4)]
        with pytest.raises(LidarscopeError, match=r"no lidar 'Nope'; the lidars are \['Drone1.Lidar1'\]"):
            server.get_frame("Nope")
    assert sequences == sorted(set(sequences))
    assert list_server_processes() == []


def test_token_comes_from_the_argument_the_url_or_the_environment(monkeypatch):
    token = "ä b&c%41~*"
    with lidarscope.start_server(world="room", token=token) as server:
        assert token not in " ".join(list_server_processes()[0].cmdline())
        address = server.url.split("?")[0]
        with pytest.raises(LidarscopeError) as error:
            lidarscope.join_server(address)
        assert error.value.status == 401
        lidarscope.join_server(address, token=token).close()
        lidarscope.join_server(server.url).close()
        monkeypatch.setenv("LIDARSCOPE_TOKEN", token)
        lidarscope.join_server(address).close()
        assert server.get_frame().sequence > 0


def test_failed_start_raises_the_binarys_message():
    with pytest.raises(LidarscopeError, match="unexpected argument '--angle-stop'"):
        lidarscope.start_server(angle_stop=1)
    with pytest.raises(LidarscopeError, match="nowhere.sdf"):
        lidarscope.start_server(world="nowhere.sdf")


def test_server_completes_its_recording_when_the_program_is_killed(tmp_path):
    script = "import lidarscope, sys; server = lidarscope.start_server(world='room', record='run.mcap')\n"
    script += "server.get_frame(); print(flush=True); sys.stdin.read()"
    environment = {**os.environ, "PYTHONPATH": ROOT / "python"}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script], cwd=tmp_path, env=environment, **pipes) as program:
        program.stdout.readline()
        (server,) = psutil.Process(program.pid).children()
        program.kill()
    wait_until(
        lambda: not server.is_running() or server.status() == psutil.STATUS_ZOMBIE, "the server's exit"
    )
    assert (tmp_path / "run.mcap").read_bytes().endswith(b"\x89MCAP0\r\n")
