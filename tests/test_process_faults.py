"""Faults in the process's environment: its standard error, signals, and the recording's file."""

import contextlib
import os
import resource
import shutil
import signal

import pytest
from harness import TIMEOUT_S, wait_until
from mock_airsim import LIDAR, make_error_override
from test_record import read_logged_samples


@pytest.fixture(params=["closed", "full", "blocked"])
def unwritable_stream(request):
    read_descriptor, write_descriptor = os.pipe()
    with open(read_descriptor) as reader, open(write_descriptor, "w") as pipe, open("/dev/full", "w") as full:
        if request.param == "closed":
            reader.close()
        elif request.param == "blocked":
            os.set_blocking(write_descriptor, False)
            with contextlib.suppress(BlockingIOError):
                while True:
                    os.write(write_descriptor, bytes(4096))
            os.set_blocking(write_descriptor, True)
        yield full if request.param == "full" else pipe


def test_capture_continues_when_standard_error_cannot_be_written(
    unwritable_stream, mock_airsim, dashboard, tmp_path
):
    simulator, path = mock_airsim(), tmp_path / "run.mcap"
    server = dashboard("connect", simulator.address, "--record", path, stderr=unwritable_stream)
    server.wait_for_sensor(LIDAR)
    simulator.response_overrides["getLidarData"] = make_error_override("this error is logged")
    server.wait_for_sensor(LIDAR, lambda lidar: lidar["cause"])
    simulator.response_overrides.clear()
    last_header = server.wait_for_sensor(LIDAR)["header"]
    assert server.stop() == 0
    assert (LIDAR, last_header["sequence"]) in list_logged_sequences(path)


def list_logged_sequences(path):
    headers = [sample["header"] for sample in read_logged_samples(path)]
    return [(header["sensor_id"], header["sequence"]) for header in headers]


def test_sighup_leaves_a_complete_indexed_file(mock_airsim, dashboard, tmp_path):
    path = tmp_path / "run.mcap"
    arguments = ["connect", mock_airsim().address, "--record", path]
    server = dashboard(*arguments, preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL))
    last_header = server.wait_for_samples(LIDAR, 3)["header"]
    server.process.send_signal(signal.SIGHUP)
    assert server.process.wait(TIMEOUT_S) == 0
    assert (LIDAR, last_header["sequence"]) in list_logged_sequences(path)


def test_sighup_stays_ignored_under_nohup(mock_airsim, dashboard):
    arguments = ["connect", mock_airsim().address]
    server = dashboard(*arguments, preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_IGN))
    server.process.send_signal(signal.SIGHUP)
    server.wait_for_samples(LIDAR, 10)
    assert server.process.poll() is None


def test_file_size_limit_is_reported_instead_of_killing_the_process(mock_airsim, dashboard, tmp_path):
    arguments = ["connect", mock_airsim().address, "--record", tmp_path / "run.mcap"]
    server = dashboard(
        *arguments, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (300_000,) * 2)
    )
    assert "File too large" in wait_until(lambda: server.get_json("/api/files")["recording"]["problem"])
    server.wait_for_samples(LIDAR, 3)
    assert server.stop() == 1 and "File too large" in server.read_log()


def test_removed_recording_directory_is_reported_and_fails_the_run(live, tmp_path):
    (output_directory := tmp_path / "recordings").mkdir()
    _, server = live("--record-dir", output_directory)
    server.request_json("POST", "/api/recording/start")
    wait_until(lambda: server.get_json("/api/files")["recording"]["samples"] > 5)
    shutil.rmtree(output_directory)
    wait_until(lambda: "was removed" in server.read_log())
    status = server.request_json("POST", "/api/recording/stop")
    assert status["samples"] == 0 and status["unwritten"] > 5 and "was removed" in status["problem"]
    assert "does not exist" in server.request("GET", "/api/recording/file").json()["error"]
    assert server.stop() == 1
