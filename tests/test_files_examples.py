"""The scripts in examples/, and the OpenAPI document."""

import subprocess
import sys

from harness import ROOT


def make_example_command(name, url):
    return [sys.executable, ROOT / "examples" / name, url, "yard"]


def test_examples_print_the_values_of_the_cloud(dashboard, tmp_path):
    (tmp_path / "yard.xyz").write_text("3 4 0\n0 -2 0\n1 1 7.5\n")
    server = dashboard("open", tmp_path / "yard.xyz")
    output = subprocess.check_output(
        make_example_command("fetch_cloud.py", f"http://{server.address}"), text=True
    )
    assert output == "3 points, the highest at 7.5 m\n"
    with subprocess.Popen(
        make_example_command("follow_scan.py", f"ws://{server.address}"), stdout=subprocess.PIPE
    ) as process:
        line = process.stdout.readline()
        process.kill()
    assert line == b"1 2.0 0\n"


def test_openapi_describes_the_file_and_bridge_routes(dashboard):
    spec = dashboard("--world", "room").get_json("/api/openapi.json")
    expected = {"/api/files", "/api/playback", "/api/sensors/{id}/cloud.{format}", "/foxglove"}
    assert expected <= set(spec["paths"])
    assert "position_seconds" in spec["components"]["schemas"]["PlaybackChange"]["properties"]
    operation_ids = [
        operation["operationId"] for path in spec["paths"].values() for operation in path.values()
    ]
    assert len(operation_ids) == len(set(operation_ids))
