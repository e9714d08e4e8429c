"""Cloud file import and export, checked against third-party readers and writers."""

import io
import json

import numpy as np
import pytest
from harness import run_cli, wait_until
from plyfile import PlyData, PlyElement
from pypcd4 import Encoding, PointCloud

RNG = np.random.default_rng(1)
XYZ = (RNG.normal(size=(2000, 3)) * [20, 20, 0.4]).astype("f4")
INTENSITY = RNG.integers(0, 4, len(XYZ)).astype("f4")
XYZI = np.column_stack([XYZ, INTENSITY])


def make_structured_array(byte_order="<", position_type="f4"):
    """Returns fields of mixed widths, with x, y and z neither first nor in order."""
    fields = [
        ("ring", "u1"),
        ("y", position_type),
        ("x", position_type),
        ("z", position_type),
        ("intensity", "u2"),
    ]
    array = np.zeros(len(XYZ), [(name, byte_order + field_type) for name, field_type in fields])
    array["x"], array["y"], array["z"], array["intensity"] = XYZI.T
    return array


def make_pcd_writer(encoding):
    array = make_structured_array()
    columns = [array[name] for name in array.dtype.names]
    cloud = PointCloud.from_points(columns, array.dtype.names, [column.dtype.type for column in columns])
    return lambda path: cloud.save(path, encoding=encoding)


def make_ply_writer(position_type="f4", **options):
    faces = np.array([([0, 1, 2],)], [("vertex_indices", "i4", (3,))])
    elements = [
        PlyElement.describe(make_structured_array("<", position_type), "vertex"),
        PlyElement.describe(faces, "face"),
    ]
    return PlyData(elements, **options).write


WRITERS = {
    "ascii.pcd": make_pcd_writer(Encoding.ASCII),
    "binary.pcd": make_pcd_writer(Encoding.BINARY),
    "compressed.pcd": make_pcd_writer(Encoding.BINARY_COMPRESSED),
    "ascii.ply": make_ply_writer(text=True),
    "little.ply": make_ply_writer(byte_order="<"),
    "big.ply": make_ply_writer("f8", byte_order=">"),
    "rows.npy": lambda path: np.save(path, XYZI),
    "double.npy": lambda path: np.save(path, XYZI.astype(">f8")),
    "fortran.npy": lambda path: np.save(path, np.asfortranarray(XYZI)),
    "transposed.npy": lambda path: np.save(path, np.ascontiguousarray(XYZI.T)),
    "organised.npy": lambda path: np.save(path, XYZI.reshape(20, 100, 4)),
    "records.npy": lambda path: np.save(path, make_structured_array()),
    "kitti.bin": XYZI.tofile,
    "nuscenes.pcd.bin": np.column_stack([XYZI, INTENSITY + 3]).tofile,
    "plain.xyz": lambda path: np.savetxt(path, XYZI),
    "titled.csv": lambda path: np.savetxt(path, XYZI, delimiter=",", header="x,y,z,intensity"),
}

READERS = {
    "pcd": lambda data: PointCloud.from_fileobj(data).numpy(("x", "y", "z", "intensity")),
    "ply": lambda data: np.array(PlyData.read(data)["vertex"].data.tolist(), "f4"),
    "csv": lambda data: np.loadtxt(data, "f4", delimiter=",", skiprows=1),
    "npy": np.load,
}


def download_file(server, path):
    response = server.request("GET", path)
    assert response.ok, response.text
    return io.BytesIO(response.content)


def upload_file(server, name, data, **parameters):
    return server.request("POST", "/api/files", params={"name": name, **parameters}, data=data)


def encode_npy(array):
    data = io.BytesIO()
    np.save(data, array)
    return data.getvalue()


@pytest.mark.parametrize("name", WRITERS)
def test_files_written_by_other_libraries_are_read_bit_for_bit(name, tmp_path, dashboard):
    WRITERS[name](tmp_path / name)
    server = dashboard("open", tmp_path / name)
    actual = np.load(download_file(server, f"/api/sensors/{name.rsplit('.', 1)[0]}/cloud.npy"))
    if name == "ascii.pcd":
        # pypcd4 rounds to ten decimals when writing, so the expected values are those that it reads back.
        assert np.array_equal(
            actual, PointCloud.from_path(tmp_path / name).numpy(("x", "y", "z", "intensity"))
        )
    else:
        assert actual.tobytes() == XYZI.tobytes()
    assert server.get_json("/api/source")["warnings"] == []


@pytest.mark.parametrize("extension", READERS)
def test_other_libraries_read_exports_bit_for_bit(extension, tmp_path, dashboard):
    np.save(tmp_path / "cloud.npy", XYZI)
    server = dashboard("open", tmp_path / "cloud.npy")
    assert (
        READERS[extension](download_file(server, f"/api/sensors/cloud/cloud.{extension}")).tobytes()
        == XYZI.tobytes()
    )


def test_info_excludes_misses(tmp_path):
    np.save(tmp_path / "cloud.npy", np.vstack([XYZ, [0, 0, 0], [np.nan, 1, 1]]).ravel())
    info = json.loads(run_cli("info", "--json", tmp_path / "cloud.npy").stdout)
    assert (info["kind"], info["points"], info["misses"], info["fields"]) == ("cloud", 2000, 2, list("xyz"))
    assert info["centroid"] == pytest.approx(XYZ.mean(axis=0, dtype="f8"))
    assert info["bounds"] == {"min": XYZ.min(axis=0).tolist(), "max": XYZ.max(axis=0).tolist()}


def test_scan_matches_numpy_binning_in_flu_and_frd_axes(tmp_path):
    np.save(tmp_path / "flu.npy", XYZ)
    np.save(tmp_path / "frd.npy", XYZ * np.float32([1, -1, -1]))
    x, y, _ = XYZ[XYZ[:, 2] >= -0.1].astype("f8").T
    expected = np.full(36, np.inf)
    np.minimum.at(
        expected, np.round((np.degrees(np.arctan2(y, x)) + 180) / 10).astype(int) % 36, np.hypot(x, y)
    )
    for axes in ["flu", "frd"]:
        result = run_cli(
            "scan", tmp_path / f"{axes}.npy", "--axes", axes, "--angle-step", 10, "--height-min", -0.1
        )
        assert json.loads(result.stdout)["ranges"] == pytest.approx(expected, abs=1e-4)


def test_csv_scan_equals_json_scan(tmp_path, dashboard):
    np.save(tmp_path / "cloud.npy", XYZI)
    server = dashboard("open", tmp_path / "cloud.npy")
    table = np.genfromtxt(download_file(server, "/api/sensors/cloud/scan.csv"), delimiter=",", names=True)
    scan = server.get_json("/api/sensors/cloud/scan")
    assert table["range_m"].tolist() == [np.inf if value is None else value for value in scan["ranges"]]
    assert table["angle_rad"] == pytest.approx(np.radians(np.arange(-180, 180)))


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("missing.pcd", None, "No such file"),
        ("empty.ply", b"", "empty"),
        ("cloud.las", b"LASF", "the LAS header cannot be read"),
        ("cloud.obj", b"v 1 2 3", "not a known kind of file"),
        ("flat.csv", b"x,y,depth\n1,2,3\n", "`depth` may be a third coordinate"),
        ("wide.npy", encode_npy(np.zeros((50, 50))), "shape is [50, 50]"),
        ("ros2.db3", b"SQLite format 3\0", "cannot be read as a ROS 2 bag"),
    ],
)
def test_invalid_file_error_names_the_file_and_the_cause(name, data, cause, tmp_path):
    if data is not None:
        (tmp_path / name).write_bytes(data)
    for command in ["info", "scan", "open"]:
        result = run_cli(command, tmp_path / name)
        assert (result.returncode, result.stdout) == (1, "")
        assert name in result.stderr and cause in result.stderr


def test_directory_is_read_as_a_sequence_and_continues_after_an_invalid_file(tmp_path):
    for frame_number in [1, 2, 10]:
        np.savetxt(tmp_path / f"frame{frame_number}.xyz", [[frame_number, 0, 0]])
    (tmp_path / "frame3.xyz").write_text("lost")
    result = run_cli("scan", tmp_path, "--angle-min", 0, "--angle-max", 0)
    lines = [json.loads(line) for line in result.stdout.splitlines()]
    assert [line["ranges"] for line in lines] == [[1], [2], [], [10]]
    assert lines[2]["header"]["status"] == "error" and "frame3.xyz" in result.stderr


def test_upload_is_added_to_a_live_source_and_its_name_is_not_used_as_a_path(tmp_path, dashboard):
    directory = tmp_path / "cwd"
    directory.mkdir()
    server = dashboard("--world", "room", cwd=directory)
    assert upload_file(server, "../../yard.npy", encode_npy(XYZ), axes="frd").ok
    assert np.array_equal(np.load(download_file(server, "/api/sensors/yard/cloud.npy")), XYZ * [1, -1, -1])
    assert not list(tmp_path.rglob("*.npy")) and not list(tmp_path.parent.glob("*.npy"))

    response = upload_file(server, "notes.txt", b"no points here")
    assert response.status_code == 400 and "notes.txt" in response.json()["error"]
    assert server.wait_for_sensor("yard")["points"] == 2000
    assert server.request("DELETE", "/api/files").ok
    assert server.request("GET", "/api/sensors/yard").status_code == 404
    server.wait_for_sensor("Drone1.Lidar1")


def test_map_contains_every_slice_in_the_world_frame(dashboard):
    server = dashboard("--world", "room")
    lidar = server.wait_for_sensor("Drone1.Lidar1")
    path = "/api/sensors/Drone1.Lidar1/map.npy"
    assert server.request("GET", path).status_code == 409
    assert server.request("POST", "/api/map").ok
    wait_until(
        lambda: len(np.load(download_file(server, path))) > 10 * lidar["points"], "a map of ten revolutions"
    )
    server.request_json("PATCH", "/api/sim", {"paused": True})
    wait_until(lambda: server.get_json("/api/source")["link"] == "paused")
    points = np.load(download_file(server, path))[:, :3]
    assert points.min(axis=0)[:2] == pytest.approx([-6, -4], abs=0.002)
    assert points.max(axis=0)[:2] == pytest.approx([6, 4], abs=0.002)

    newest = np.load(download_file(server, f"{path}?seconds=0.01"))
    revolution = np.load(download_file(server, "/api/sensors/Drone1.Lidar1/cloud.npy?frame=world"))
    assert newest == pytest.approx(revolution, abs=1e-5)
