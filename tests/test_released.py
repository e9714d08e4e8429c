"""Compatibility with the files in `released/`, which must never be edited.

Release 0.1.0 wrote them, except for those of format 2.
"""

import csv
import io
import json
import tomllib

import pytest
from harness import ROOT, run_cli, wait_until

RELEASED = ROOT / "tests" / "released"
RECORDING = RELEASED / "format-1.mcap"

# These keys of an OpenAPI document are prose.
PROSE_KEYS = {"description", "summary", "version"}


def assert_contains(actual, expected, path=""):
    """Asserts that `actual` equals `expected`, except that its objects may have further keys."""
    if isinstance(expected, dict):
        for key, value in expected.items():
            assert key in actual, f"{path}/{key} is missing"
            assert_contains(actual[key], value, f"{path}/{key}")
    else:
        assert actual == expected, path


def normalise_openapi(node):
    """Removes prose, and converts each list to an object, so that a list may gain items too."""
    if isinstance(node, dict):
        return {key: normalise_openapi(value) for key, value in node.items() if key not in PROSE_KEYS}
    if isinstance(node, list):
        return {
            item.get("name", index) if isinstance(item, dict) else item: normalise_openapi(item)
            for index, item in enumerate(node)
        }
    return node


@pytest.mark.parametrize("name", ["format-1", "format-2", "format-2-laser-scan"])
def test_recording_gives_the_released_scans(name):
    result = run_cli("scan", RELEASED / f"{name}.mcap")
    assert (result.returncode, result.stderr) == (0, "")
    expected_lines = (RELEASED / f"{name}.scans.jsonl").read_text().splitlines()
    for line, expected_line in zip(result.stdout.splitlines(), expected_lines, strict=True):
        assert_contains(json.loads(line), json.loads(expected_line))


def test_format_1_recording_replays_the_released_timeline(dashboard):
    server = dashboard("open", RECORDING, "--speed", 10)
    wait_until(lambda: not server.get_json("/api/files")["playback"]["playing"])
    rows = csv.DictReader(io.StringIO(server.request("GET", "/api/timeline.csv").text))
    expected_rows = csv.DictReader((RELEASED / "format-1.timeline.csv").read_text().splitlines())
    for row, expected_row in zip([row for row in rows if row["sensor_id"]], expected_rows, strict=True):
        assert_contains(row, expected_row)
    assert server.get_json("/api/files")["playback"]["warnings"] == []


def test_released_config_is_applied_and_downloaded_unchanged(dashboard):
    path = RELEASED / "lidarscope.toml"
    server = dashboard("--config", path)
    header = server.wait_for_sensor("front")["header"]
    assert (header["frame_id"], len(server.get_json("/api/sensors/front/scan")["ranges"])) == ("laser", 361)
    assert tomllib.loads(server.request("GET", "/api/config.toml").text) == tomllib.loads(path.read_text())


def test_openapi_document_has_every_released_operation_and_schema(dashboard):
    expected = json.loads((RELEASED / "openapi.json").read_text())
    assert_contains(normalise_openapi(dashboard().get_json("/api/openapi.json")), normalise_openapi(expected))
