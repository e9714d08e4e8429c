"""Every field of a cloud file, and LAS, LAZ and E57, checked against third-party readers and writers."""

import json

import laspy
import numpy as np
import pye57
import pytest
from harness import run_cli
from laspy.vlrs.known import GeoKeyDirectoryVlr, GeoKeyEntryStruct, WktCoordinateSystemVlr
from plyfile import PlyData, PlyElement
from pypcd4 import Encoding, PointCloud
from test_files import XYZ, download_file

UTM_ORIGIN = np.array([512_345.0, 5_412_345.0, 300.0])


def make_records():
    """Returns x, y and z, and a field of each type with that type's extreme values."""
    field_types = {"intensity": "u2", "red": "u1", "green": "u1", "blue": "u1", "ring": "u2", "t": "u4"}
    field_types |= {"tilt": "i1", "gain": "i2", "label": "i4", "range": "f4", "gps_time": "f8"}
    records = np.zeros(len(XYZ), [*((axis, "f4") for axis in "xyz"), *field_types.items()])
    records["x"], records["y"], records["z"] = np.round(XYZ.T * 64) / 64
    rng = np.random.default_rng(2)
    for name in field_types:
        if records[name].dtype.kind == "f":
            records[name] = rng.integers(0, 1 << 20, len(XYZ)) / 64
        else:
            limits = np.iinfo(records[name].dtype)
            records[name] = [limits.min, limits.max, *rng.integers(limits.min, limits.max, len(XYZ) - 2)]
    return records


RECORDS = make_records()


def write_pcd(path, records, encoding=Encoding.BINARY):
    columns = [records[name] for name in records.dtype.names]
    cloud = PointCloud.from_points(columns, records.dtype.names, [column.dtype.type for column in columns])
    cloud.save(path, encoding=encoding)


def export_cloud(dashboard, path, extension="records.npy"):
    server = dashboard("open", path)
    return download_file(server, f"/api/sensors/{path.stem}/cloud.{extension}?frame=world")


def get_positions(records):
    return np.column_stack([records[axis] for axis in "xyz"])


def get_info(path, *options):
    result = run_cli("info", "--json", path, *options)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


WRITERS = {
    "ascii.pcd": lambda path: write_pcd(path, RECORDS, Encoding.ASCII),
    "binary.pcd": lambda path: write_pcd(path, RECORDS),
    "compressed.pcd": lambda path: write_pcd(path, RECORDS, Encoding.BINARY_COMPRESSED),
    "ascii.ply": PlyData([PlyElement.describe(RECORDS, "vertex")], text=True).write,
    "big.ply": PlyData([PlyElement.describe(RECORDS, "vertex")], byte_order=">").write,
    "records.npy": lambda path: np.save(path, RECORDS),
}


@pytest.mark.parametrize("name", WRITERS)
def test_every_field_is_read_with_its_name_and_type(name, tmp_path, dashboard):
    WRITERS[name](tmp_path / name)
    actual = np.load(export_cloud(dashboard, tmp_path / name))
    for field in RECORDS.dtype.names:
        np.testing.assert_array_equal(actual[field], RECORDS[field], field, strict=True)


def test_other_libraries_read_every_exported_field(tmp_path, dashboard):
    np.save(tmp_path / "cloud.npy", RECORDS)
    server = dashboard("open", tmp_path / "cloud.npy")
    pcd, ply, csv, las = (
        download_file(server, f"/api/sensors/cloud/cloud.{extension}")
        for extension in ["pcd", "ply", "csv", "las"]
    )
    typed = [PointCloud.from_fileobj(pcd).pc_data, PlyData.read(ply)["vertex"].data]
    table, las = np.genfromtxt(csv, delimiter=",", names=True), laspy.read(las)
    for field in RECORDS.dtype.names:
        expected = RECORDS[field]
        for records in typed:
            np.testing.assert_array_equal(records[field], expected, field, strict=True)
        np.testing.assert_array_equal(table[field].astype(expected.dtype), expected, field)
        np.testing.assert_allclose(las[field], expected, 0, 5.1e-5 if field in "xyz" else 0, err_msg=field)
    assert (las["ring"].dtype, las["tilt"].dtype, las["range"].dtype) == ("u2", "i1", "f4")


def test_packed_colour_float_intensity_and_nanoseconds_survive_export(tmp_path, dashboard):
    records = np.ones(
        2, [*((axis, "f4") for axis in "xyz"), ("intensity", "f4"), ("rgb", "f4"), ("stamp", "u8")]
    )
    packed = np.array([0xFFFF8001, 0x00102030], "u4")
    records["intensity"], records["rgb"], records["stamp"] = (
        [0.25, 1],
        packed.view("f4"),
        1_700_000_000_000_000_001,
    )
    np.save(tmp_path / "cloud.npy", records)
    server = dashboard("open", tmp_path / "cloud.npy")
    las = laspy.read(download_file(server, "/api/sensors/cloud/cloud.las"))
    assert (np.column_stack([las.red, las.green, las.blue]) >> 8).tolist() == [[255, 128, 1], [16, 32, 48]]
    assert (las.intensity.tolist(), las.intensity_exact.tolist()) == ([16384, 65535], [0.25, 1])
    assert las["stamp"].tolist() == records["stamp"].tolist()
    table = np.genfromtxt(
        download_file(server, "/api/sensors/cloud/cloud.csv"), None, delimiter=",", names=True
    )
    assert (table["rgb"].tolist(), table["stamp"].tolist()) == (packed.tolist(), records["stamp"].tolist())


def make_las(point_format, point_count=2000):
    """Returns a survey in UTM coordinates with random bits in every dimension, and extra dimensions."""
    header = laspy.LasHeader(point_format=point_format, version="1.2" if point_format < 4 else "1.4")
    header.scales, header.offsets = np.full(3, 0.001), np.array([500_000.0, 5_000_000.0, 0.0])
    header.add_extra_dim(laspy.ExtraBytesParams("deviation", "i2"))
    header.add_extra_dim(
        laspy.ExtraBytesParams("amplitude", "u2", scales=np.array([0.01]), offsets=np.array([5.0]))
    )
    las, rng = laspy.LasData(header), np.random.default_rng(point_format)
    las.xyz = UTM_ORIGIN + rng.uniform(-500, 500, (point_count, 3))
    for dimension in list(las.point_format.dimensions)[3:]:
        values = rng.integers(0, 1 << min(dimension.num_bits - (dimension.num_bits >= 8), 15), point_count)
        las[dimension.name] = values * 0.01 + 5 if dimension.name == "amplitude" else values
    return las


# LAZ is written by the LASzip library, which shares no code with our decoder.
@pytest.mark.parametrize(
    ("point_format", "extension"), [(0, "las"), (3, "laz"), (5, "las"), (6, "las"), (7, "laz"), (8, "laz")]
)
def test_las_keeps_map_coordinates_and_every_dimension(point_format, extension, tmp_path, dashboard):
    expected, path = make_las(point_format), tmp_path / f"survey.{extension}"
    expected.write(path)
    actual = laspy.read(export_cloud(dashboard, path, "las"))
    np.testing.assert_allclose(actual.xyz, expected.xyz, 0, 1e-4)
    for name in list(expected.point_format.dimension_names)[3:]:
        np.testing.assert_array_equal(np.array(actual[name]), np.array(expected[name]), name)


@pytest.mark.parametrize("point_format", [1, 6])
def test_laz_of_several_chunks_is_read_whole_or_up_to_its_truncation(point_format, tmp_path):
    expected, path = make_las(point_format, 60_000), tmp_path / "survey.laz"
    expected.write(path)
    assert get_info(path)["centroid"] == pytest.approx(expected.xyz.mean(axis=0), abs=1e-4)
    path.write_bytes(path.read_bytes()[:-10_000])
    info = get_info(path)
    assert 50_000 <= info["points"] < 60_000 and "truncated" in info["warnings"][0]
    assert info["centroid"] == pytest.approx(expected.xyz[: info["points"]].mean(axis=0), abs=1e-4)


def test_corrupt_laz_is_reported(tmp_path):
    path = tmp_path / "survey.laz"
    make_las(1).write(path)
    data = path.read_bytes()
    for offset in range(2000, 22_000, 1000):
        path.write_bytes(data[:offset] + bytes(8) + data[offset + 8 :])
        result = run_cli("info", path)
        output = result.stdout + result.stderr
        assert result.returncode in [0, 1] and ("corrupt" in output or "truncated" in output)


def make_geotiff_keys(keys):
    vlr = GeoKeyDirectoryVlr()
    vlr.geo_keys = [GeoKeyEntryStruct(key, 0, 1, value) for key, value in keys.items()]
    vlr.geo_keys_header.number_of_keys = len(keys)
    return vlr


FEET_WKT = 'PROJCS["a",GEOGCS["b",UNIT["degree",0.0174]],UNIT["foot",0.3048,AUTHORITY["EPSG","9002"]]]'


@pytest.mark.parametrize(
    ("vlr", "metres_per_unit"),
    [
        (WktCoordinateSystemVlr(FEET_WKT), [0.3048] * 3),
        (
            WktCoordinateSystemVlr(f'COMPD_CS["c",{FEET_WKT},VERT_CS["d",UNIT["metre",1]]]'),
            [0.3048, 0.3048, 1],
        ),
        (WktCoordinateSystemVlr(f'{FEET_WKT},VERTCS["d",UNIT["foot",1.0]]'), [0.3048] * 3),
        (make_geotiff_keys({1024: 1, 3076: 9001, 4099: 9003}), [1, 1, 1200 / 3937]),
    ],
)
def test_las_in_feet_is_converted_to_metres(vlr, metres_per_unit, tmp_path):
    las, path = make_las(1), tmp_path / "survey.las"
    las.vlrs.append(vlr)
    las.write(path)
    centroid = las.xyz.mean(axis=0)
    assert get_info(path)["centroid"] == pytest.approx(centroid * metres_per_unit, abs=1e-4)
    assert get_info(path, "--units", "m")["centroid"] == pytest.approx(centroid, abs=1e-4)


def test_las_in_degrees_is_refused(tmp_path):
    las = laspy.create()
    las.xyz = np.array([[8.5, 47.3, 400.0]])
    las.vlrs.append(make_geotiff_keys({1024: 2}))
    las.write(tmp_path / "survey.las")
    assert "longitude and latitude" in run_cli("info", tmp_path / "survey.las").stderr


def test_e57_scans_are_merged_by_their_poses_with_every_field(tmp_path, dashboard):
    path = tmp_path / "site.e57"
    scan = {f"cartesian{axis.upper()}": RECORDS[axis].astype("f8") for axis in "xyz"}
    scan |= {f"color{channel.title()}": RECORDS[channel] for channel in ["red", "green", "blue"]}
    scan |= {
        "intensity": RECORDS["range"],
        "cartesianInvalidState": (np.arange(len(XYZ)) < 10).astype("i1") * 2,
    }
    scan |= {"rowIndex": RECORDS["ring"], "columnIndex": RECORDS["intensity"]}
    with pye57.E57(str(path), mode="w") as file:
        file.write_scan_raw(scan, rotation=np.array([1.0, 0, 0, 0]), translation=UTM_ORIGIN)
        file.write_scan_raw(scan, rotation=np.array([0.5, 0.5, -0.5, 0.5]), translation=UTM_ORIGIN + 30)
    with pye57.E57(str(path)) as file:
        scans = [file.read_scan(index, intensity=True, colors=True, row_column=True) for index in range(2)]
    expected = {name: np.concatenate([scan[name] for scan in scans]) for name in scans[0]}

    actual = np.load(export_cloud(dashboard, path))
    positions = np.column_stack([expected[f"cartesian{axis}"] for axis in "XYZ"])
    np.testing.assert_allclose(get_positions(actual), positions, 0, 1e-4)
    for name, e57_name in [("intensity", "intensity"), ("green", "colorGreen"), ("rowIndex", "rowIndex")]:
        np.testing.assert_array_equal(actual[name], expected[e57_name], name)
    assert np.bincount(actual["scan_index"]).tolist() == [len(XYZ) - 10] * 2
