"""`--columns` and `--units` on the commands and the upload route, and directories of mixed clouds."""

import json

import laspy
import numpy as np
from harness import run_cli
from plyfile import PlyData, PlyElement
from test_files import download_file, upload_file

# A time, a quality, degrees and millimetres, as an RPLIDAR script logs them.
POLAR_LOG = "".join(f"10:00:00.{angle:03}, 15, {angle}.0, {2000 + angle}.0\n" for angle in range(0, 360, 3))


def test_unknown_layout_error_shows_the_first_rows_and_the_options(tmp_path):
    (tmp_path / "log.csv").write_text(POLAR_LOG)
    for command in ["info", "scan", "open"]:
        result = run_cli(command, tmp_path / "log.csv")
        assert result.returncode == 1 and "--columns" in result.stderr and "--units" in result.stderr
        assert result.stderr.splitlines()[2].split() == ["10:00:00.003", "15", "3.0", "2003.0"]


def test_columns_and_units_apply_to_every_command(tmp_path, dashboard):
    (tmp_path / "log.csv").write_text(POLAR_LOG)
    arguments = [tmp_path / "log.csv", "--columns", "_,intensity,angle,range", "--units", "mm"]
    assert json.loads(run_cli("info", "--json", *arguments).stdout)["points"] == 120
    for scan in [
        json.loads(run_cli("scan", *arguments).stdout),
        dashboard("open", *arguments).get_json("/api/sensors/log/scan"),
    ]:
        assert np.isclose(scan["ranges"][180 + 90], 2.09) and scan["intensities"][180 + 90] == 15
    clockwise = json.loads(run_cli("scan", *arguments, "--axes", "frd").stdout)
    assert np.isclose(clockwise["ranges"][180 - 90], 2.09)


def test_upload_returns_a_preview_and_accepts_the_layout(dashboard):
    server = dashboard("--world", "room")
    response = upload_file(server, "log.csv", POLAR_LOG)
    assert response.status_code == 400
    assert response.json()["layout"]["rows"][1] == ["10:00:00.003", "15", "3.0", "2003.0"]
    assert upload_file(server, "log.csv", POLAR_LOG, columns="_,_,angle,range", units="yd").status_code == 400
    assert upload_file(server, "log.csv", POLAR_LOG, columns="_, _, angle, range", units="mm").ok
    assert np.allclose(np.load(download_file(server, "/api/sensors/log/cloud.npy"))[30], [0, 2.09, 0])


def test_directory_of_mixed_clouds_plays_every_cloud_and_no_other_table(tmp_path):
    las = laspy.create()
    las.xyz = np.array([[1.0, 0, 0]])
    las.write(tmp_path / "frame1.las")
    np.save(tmp_path / "frame2.npy", [[2.0, 0, 0]])
    np.save(tmp_path / "frame3.npy", [[3.0, 0, 0]])
    (tmp_path / "frame4.csv").write_text("x,y,z\n4,0,0\n")
    vertices = np.array([(10, 0, 0)], [(axis, "f4") for axis in "xyz"])
    PlyData([PlyElement.describe(vertices, "vertex")]).write(tmp_path / "frame10.ply")
    (tmp_path / "frame2.txt").write_text("Car 0.5 0 -1.57 599.4\n")
    (tmp_path / "poses.txt").write_text("0.1 7 8 9 0 0 0 1\n")
    (tmp_path / "about.txt").write_text("Recorded in the yard.\n")
    result = run_cli("scan", tmp_path, "--angle-min", 0, "--angle-max", 0)
    assert [json.loads(line)["ranges"] for line in result.stdout.splitlines()] == [[1], [2], [3], [4], [10]]
    assert "about.txt" in result.stderr and "poses.txt" not in result.stderr
