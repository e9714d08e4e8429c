"""Control characters in names and file contents reach the terminal escaped."""

import json
import unicodedata

import pytest
from harness import run_cli, wait_until
from mock_airsim import make_error_override, make_settings
from recordings import RecordingBuilder

# It sets the window title, and clears the screen with the 7-bit and the 8-bit form of CSI.
NAME = "x\x1b]0;title\x07\x1b[2J\x9b2J"


def assert_escaped(text):
    assert "0;title" in text
    assert {character for character in text if unicodedata.category(character) == "Cc"} == {"\n"}


@pytest.fixture
def input_directory(tmp_path):
    (tmp_path / "settings.json").write_text(json.dumps(make_settings([NAME])))
    (tmp_path / "content.csv").write_text(f"1,2,0\n3,4,0\n5,{NAME},0\n6,7,0\n")
    (tmp_path / f"{NAME}.xyz").write_text("1 2 0\n")
    builder = RecordingBuilder(2)
    builder.add_point_cloud2(f"/{NAME}", 0, [[1, 2, 0]])
    builder.write_mcap(tmp_path / "topic.mcap")
    return tmp_path


@pytest.mark.parametrize(
    ("arguments", "expected_status"),
    [
        pytest.param(["info", "settings.json"], 0, id="info-lidar-name"),
        pytest.param(["info", "--json", "settings.json"], 0, id="info-json"),
        pytest.param(["info", "topic.mcap"], 0, id="info-topic"),
        pytest.param(["info", "content.csv"], 0, id="info-warning"),
        pytest.param(["info", f"{NAME}.pcd"], 1, id="error-file-name"),
        pytest.param(["scan", f"{NAME}.xyz"], 0, id="scan-file-name"),
        pytest.param(["scan", "topic.mcap"], 0, id="scan-topic"),
        pytest.param(["scan", "content.csv"], 0, id="scan-warning"),
    ],
)
def test_command_output_has_no_control_characters(input_directory, arguments, expected_status):
    result = run_cli(*arguments, cwd=input_directory)
    assert result.returncode == expected_status
    assert_escaped(result.stdout + result.stderr)


def test_escaped_json_has_the_original_name(input_directory):
    report = json.loads(run_cli("info", "--json", input_directory / "settings.json").stdout)
    assert report["lidars"][0]["lidar"] == NAME


def test_log_and_watch_output_have_no_control_characters(live):
    simulator, server = live(config=make_settings([NAME]))
    simulator.response_overrides["getLidarData"] = make_error_override(NAME)
    wait_until(lambda: "returned an error" in server.read_log())
    result = run_cli("watch", server.url, "--for", "1s")
    for text in [server.read_log(), result.stdout, result.stderr]:
        assert_escaped(text)
