//! One triangle in each mesh format, and extruded outlines.

use std::assert_matches;

use base64::Engine;
use glam::DVec3;
use lidarscope_sim::sdf::{self, SearchPath};
use lidarscope_sim::world::{Shape, World};

use crate::support::*;

const TRIANGLE: [[f32; 3]; 3] = [[0.0, 0.0, 0.0], [1.0, 0.0, 0.0], [0.0, 2.0, 0.0]];

fn load(files: &[(&str, &[u8])], options: &str) -> World {
    let directory = tempfile::tempdir().unwrap();
    files.iter().for_each(|(name, bytes)| std::fs::write(directory.path().join(name), bytes).unwrap());
    let model = format_static_model("m", "", &format!("<mesh><uri>{}</uri>{options}</mesh>", files[0].0), "");
    std::fs::write(directory.path().join("w.sdf"), format_world(&model)).unwrap();
    sdf::load(&directory.path().join("w.sdf"), &SearchPath::default()).unwrap()
}

#[track_caller]
fn assert_mesh(world: &World, triangles: usize, lowest: [f64; 3], highest: [f64; 3]) {
    let Shape::Mesh(mesh) = &world.collisions[0].shape else { panic!("no mesh: {:?}", world.warnings) };
    assert_eq!(mesh.triangle_count(), triangles);
    assert_near(mesh.local_aabb().mins, lowest, 1e-6);
    assert_near(mesh.local_aabb().maxs, highest, 1e-6);
}

fn encode_triangle() -> Vec<u8> {
    TRIANGLE.as_flattened().iter().flat_map(|value| value.to_le_bytes()).collect()
}

#[test]
fn stl_and_obj_are_read_and_scaled() {
    let text = "solid t\nfacet normal 0 0 1\nouter loop\nvertex 0 0 0\nvertex 1 0 0\nvertex 0 2 0\nendloop\nendfacet\nendsolid t\n";
    let binary = [&[0; 80][..], &1u32.to_le_bytes(), &[0; 12], &encode_triangle(), &[0; 2]].concat();
    let obj = "mtllib absent.mtl\r\nv 0 0 0\r\nv 1 0 0\r\nv 0 2 0\r\nf 1 2 3\r\n";
    for file in [("t.stl", text.as_bytes()), ("T.STL", &binary), ("t.obj", obj.as_bytes())] {
        assert_mesh(&load(&[file], "<scale>2 3 1</scale>"), 1, [0.0; 3], [2.0, 6.0, 0.0]);
    }
}

fn format_collada(indices: &str, nodes: &str) -> String {
    format!(
        "<COLLADA xmlns='http://www.collada.org/2005/11/COLLADASchema' version='1.4.1'><asset><unit meter='0.5'/></asset>\
         <library_geometries><geometry id='g'><mesh><source id='p'><float_array id='a' count='9'>0 0 0 1 0 0 0 2 0</float_array>\
         <technique_common><accessor source='#a' count='3' stride='3'><param name='X' type='float'/><param name='Y' type='float'/>\
         <param name='Z' type='float'/></accessor></technique_common></source><vertices id='v'><input semantic='POSITION' source='#p'/>\
         </vertices><triangles count='1'><input semantic='VERTEX' source='#v' offset='0'/><p>{indices}</p></triangles></mesh></geometry>\
         </library_geometries><library_nodes><node id='part'><instance_geometry url='#g'/></node></library_nodes>\
         <library_visual_scenes><visual_scene id='s'>{nodes}</visual_scene></library_visual_scenes>\
         <scene><instance_visual_scene url='#s'/></scene></COLLADA>"
    )
}

#[test]
fn collada_geometries_without_faces_are_skipped() {
    let unused =
        "<geometry id='a'><mesh/></geometry><geometry id='b'><spline/></geometry></library_geometries>";
    let text =
        format_collada("0 1 2", "<node><instance_geometry url='#g'/><instance_geometry url='#a'/></node>");
    let world = load(&[("t.dae", text.replace("</library_geometries>", unused).as_bytes())], "");
    assert_mesh(&world, 1, [0.0; 3], [0.5, 1.0, 0.0]);
}

#[test]
fn collada_keeps_every_instance_of_a_geometry() {
    let text = format_collada(
        "0 1 2",
        "<node><instance_geometry url='#g'/></node>\
         <node name='high'><matrix>1 0 0 0 0 1 0 0 0 0 1 8 0 0 0 1</matrix><instance_geometry url='#g'/></node>\
         <node><translate>-10 0 0</translate><node><rotate>0 0 1 90</rotate><instance_node url='#part'/></node></node>",
    );
    let files = [("t.dae", text.as_bytes())];
    assert_mesh(&load(&files, ""), 3, [-6.0, 0.0, 0.0], [0.5, 1.0, 4.0]);
    assert_mesh(&load(&files, "<submesh><name>high</name></submesh>"), 1, [0.0, 0.0, 4.0], [0.5, 1.0, 4.0]);
    assert_mesh(
        &load(&files, "<submesh><name>high</name><center>true</center></submesh>"),
        1,
        [-0.25, -0.5, 0.0],
        [0.25, 0.5, 0.0],
    );
}

fn format_gltf(uri: &str, count: u32) -> String {
    format!(
        r#"{{"asset":{{"version":"2.0"}},"scenes":[{{"nodes":[0]}}],"meshes":[{{"primitives":[{{"attributes":{{"POSITION":0}}}}]}}],
        "nodes":[{{"mesh":0,"scale":[2,2,2],"children":[1]}},{{"mesh":0,"translation":[0,0,3]}}],
        "accessors":[{{"bufferView":0,"componentType":5126,"count":{count},"type":"VEC3","min":[0,0,0],"max":[1,2,0]}}],
        "bufferViews":[{{"buffer":0,"byteLength":36}}],"buffers":[{{{uri}"byteLength":36}}]}}"#
    )
}

#[test]
fn gltf_buffers_may_be_external_embedded_or_in_a_glb() {
    let buffer = encode_triangle();
    let external = format_gltf(r#""uri":"the%20data.bin","#, 3);
    let embedded = format_gltf(
        &format!(
            r#""uri":"data:application/octet-stream;base64,{}","#,
            base64::prelude::BASE64_STANDARD.encode(&buffer)
        ),
        3,
    );
    let json = format!("{:800}", format_gltf("", 3));
    let words = |words: &[u32]| words.iter().flat_map(|word| word.to_le_bytes()).collect::<Vec<_>>();
    let glb =
        [b"glTF", &words(&[2, 864, 800])[..], b"JSON", json.as_bytes(), &words(&[36]), b"BIN\0", &buffer]
            .concat();
    for file in [("t.gltf", external.as_bytes()), ("t.gltf", embedded.as_bytes()), ("t.glb", &glb)] {
        assert_mesh(&load(&[file, ("the data.bin", &buffer)], ""), 2, [0.0; 3], [2.0, 4.0, 6.0]);
    }
}

#[test]
fn a_malformed_mesh_produces_a_warning_and_the_world_loads() {
    let cyclic = format_collada("0 1 2", "<node id='loop'><instance_node url='#loop'/></node>");
    let out_of_bounds = format_collada("0 1 7", "<node><instance_geometry url='#g'/></node>");
    let [too_long, empty] = [4_000_000_000, 0].map(|count| format_gltf(r#""uri":"b.bin","#, count));
    let oversized_header = [&[0; 80][..], &u32::MAX.to_le_bytes()].concat();
    for (name, bytes, cause) in [
        ("t.dae", cyclic.as_bytes(), "nodes nest"),
        ("t.dae", out_of_bounds.as_bytes(), "does not exist"),
        ("t.gltf", too_long.as_bytes(), "too short"),
        ("t.gltf", empty.as_bytes(), "t.gltf ("),
        ("t.glb", b"glTF\x02\0\0\0\x01\0\0\0", "t.glb ("),
        ("t.obj", b"v 0 0 0\nf 1 2 3\n", "t.obj ("),
        ("t.stl", &oversized_header, "t.stl ("),
        ("t.fbx", b"", "not STL"),
    ] {
        let world = load(&[(name, bytes), ("b.bin", &encode_triangle())], "");
        assert_matches!(world.collisions[0].shape, Shape::Empty);
        assert!(
            world.warnings[0].contains(name) && world.warnings[0].contains(cause),
            "{:?}",
            world.warnings
        );
    }
}

#[test]
fn a_polyline_inside_another_is_a_hole() {
    let outline = |points: &str| {
        format!(
            "<polyline><height>2</height>{}</polyline>",
            points.split(',').map(|p| format!("<point>{p}</point>")).collect::<String>()
        )
    };
    let frame = outline("0 0,0 4,4 4,4 0,0 0") + &outline("1 1,3 1,3 3,1 3");
    let world = parse_world(&format!(
        "<model name='m'><link name='l'>{AUTO_INERTIA}<collision><geometry>{frame}</geometry></collision></link></model>"
    ));
    assert_mesh(&world, 32, [0.0; 3], [4.0, 4.0, 2.0]);
    assert_close(world.links[0].inertial.mass_kg, (16.0 - 4.0) * 2.0 * 1000.0, 1e-6);
    assert_near(world.links[0].inertial.center_m, DVec3::new(2.0, 2.0, 1.0), 1e-9);
}
