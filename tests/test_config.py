"""The keys of a `--config` file are the defaults of flags."""

import os
import socket

import pytest
from harness import run_cli, wait_until
from mock_airsim import IMU, LIDAR, make_settings


@pytest.fixture
def write_config(tmp_path):
    def write_file(text):
        (tmp_path / "config.toml").write_text(text)
        return tmp_path / "config.toml"

    return write_file


@pytest.mark.parametrize(
    ("text", "flags", "expected"),
    [("map = true", [], True), ("map = false", [], False), ("map = false", ["--map"], True)],
)
def test_switch_is_set_by_the_file_or_the_command_line(live, write_config, text, flags, expected):
    _, server = live("--config", write_config(text), *flags)
    assert server.get_json("/api/files")["mapping"] == expected


@pytest.mark.parametrize(
    ("flags", "expected_ids"),
    [([], {"front", "imu"}), (["--sensor-id", f"{LIDAR}=rear"], {"rear", IMU})],
)
def test_list_sets_a_repeatable_flag_unless_the_command_line_has_it(live, write_config, flags, expected_ids):
    _, server = live("--config", write_config(f'sensor-id = ["{LIDAR}=front", "{IMU}=imu"]'), *flags)
    assert expected_ids < {sensor["id"] for sensor in server.get_json("/api/sensors")}


def test_true_gives_a_flag_without_its_optional_value(mock_airsim, dashboard, write_config):
    with socket.socket() as closed_port:
        closed_port.bind(("127.0.0.1", 0))
        master_uri = f"http://127.0.0.1:{closed_port.getsockname()[1]}/"
        arguments = ["connect", mock_airsim().address, "--config", write_config("ros1 = true")]
        server = dashboard(*arguments, env=os.environ | {"ROS_MASTER_URI": master_uri})
        wait_until(lambda: f"waiting for the ROS master at {master_uri}" in server.read_log())


def test_command_line_overrides_a_sensor_table_which_overrides_top_level_keys(live, write_config):
    top_level = "angle-step = 2\nrange-max = 20\nheight_min = -1\n"
    table = f'[sensors."{LIDAR}"]\nscan = {{ angle_step = 3, range_max = 30 }}'
    flags = ["--config", write_config(top_level + table), "--angle-step", 4]
    _, server = live(*flags, config=make_settings(["Lidar1", "Rear"]))
    for sensor_id, expected in [(LIDAR, [4, 30, -1]), ("Drone1.Rear", [4, 20, -1])]:
        scan = server.wait_for_sensor(sensor_id)["lidar"]["scan"]
        assert [scan["angle_step"], scan["range_max"], scan["height_min"]] == expected


def test_key_of_another_command_is_ignored(live, write_config):
    _, server = live("--config", write_config('world = "room"\nloop = true'))
    server.wait_for_sensor(LIDAR)


@pytest.mark.parametrize(
    ("text", "expected_message"),
    [
        ('map = "yes"', "map: this flag takes true or false"),
        ("angle-step = true", "angle-step: this flag takes a value, not true"),
        ("angle-step = [1, 2]", "angle-step: this flag takes one value"),
        ("[record]\nfile = 'a'", "record: this is a flag"),
        ("sensor-id = ['front']", "NAME=NEW"),
        ("reduce = 'widest'", "widest"),
        ("send-timeout = '0s'", "from 1s to 24h"),
    ],
)
def test_invalid_value_is_rejected_with_the_file_name(write_config, text, expected_message):
    path = write_config(text)
    result = run_cli("--config", path, "--listen", "127.0.0.1:0")
    assert result.returncode == 1 and str(path) in result.stderr and expected_message in result.stderr
