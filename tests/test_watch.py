"""`watch` as a gate: it fails on losses that are not drops, and not on a pause."""

import subprocess

import pytest
from harness import BINARY, TIMEOUT_S
from mock_airsim import LIDAR, make_error_override


@pytest.fixture
def watched(live):
    """Returns a simulator, and a `watch` process that has printed the first table of its dashboard."""
    simulator, server = live()
    server.wait_for_sensor(LIDAR, lambda lidar: lidar["speed"])
    command = [BINARY, "watch", server.url, "--max-dropped", "1000"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        process.stdout.readline()
        yield simulator, process
        process.kill()


def read_failures(process):
    _, failures = process.communicate(timeout=TIMEOUT_S)
    assert process.returncode == 1
    return failures


def read_tables(process, connection_state, table_count):
    """Reads until `table_count` tables have shown `connection_state`. Tables are at least 0.25 s apart."""
    while table_count > 0:
        line = process.stdout.readline()
        assert line, process.stderr.read()
        table_count -= f": {connection_state}" in line


def test_watch_fails_when_the_simulator_is_killed(watched):
    simulator, process = watched
    simulator.close()
    failures = read_failures(process)
    # A call that was in progress may end as an error sample before the outage is detected.
    assert "had an outage" in failures or "gave an error sample" in failures


def test_watch_fails_on_a_single_error_sample(watched):
    simulator, process = watched

    def fail_once(call_id, connection):
        simulator.response_overrides.clear()
        make_error_override("no such lidar")(call_id, connection)

    simulator.response_overrides["getLidarData"] = fail_once
    assert f"{LIDAR} gave an error sample: the simulator returned an error" in read_failures(process)


def test_watch_fails_on_a_silent_lidar(watched):
    simulator, process = watched
    simulator.frozen = True
    assert f"{LIDAR} is silent" in read_failures(process)


def test_watch_does_not_fail_on_a_pause(watched):
    simulator, process = watched
    simulator.paused = True
    read_tables(process, "Paused", 12)
    simulator.paused = False
    read_tables(process, "Connected", 3)
    assert process.poll() is None
