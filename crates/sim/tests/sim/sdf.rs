//! SDF loading: poses, includes, saved state and error messages.

use std::assert_matches;
use std::path::Path;

use glam::DVec3;
use lidarscope_sim::builtin::BUILTIN_WORLDS;
use lidarscope_sim::sdf::{self, SearchPath};
use lidarscope_sim::world::{Shape, World};

use crate::support::*;

fn get_position(world: &World, collision: &str) -> DVec3 {
    let part = world.collisions.iter().find(|part| part.name == collision);
    world.world_from_part(part.unwrap_or_else(|| panic!("no {collision}"))).translation
}

fn format_link(name: &str, pose: &str) -> String {
    format!("<link name='{name}'>{pose}<collision name='c'><geometry>{CUBE}</geometry></collision></link>")
}

fn format_model_file(content: &str) -> String {
    format!("<sdf version='1.9'><model name='part'>{content}</model></sdf>")
}

#[test]
fn every_builtin_world_loads_without_a_warning() {
    for builtin in &BUILTIN_WORLDS {
        let world = builtin.load();
        assert_eq!((world.name.as_str(), world.warnings.as_slice()), (builtin.name, &[][..]));
    }
}

#[test]
fn a_rotation_may_be_in_radians_degrees_or_a_quaternion() {
    for pose in [
        "<pose>1 2 3 1.5707963268 0 1.5707963268</pose>",
        "<pose degrees='True'>1\n2\t3 90 0 90</pose>",
        "<pose rotation_format='quat_xyzw'>1 2 3 1 1 1 1</pose>",
    ] {
        let world = parse_world(&format!(
            "<model name='m'>{pose}{}</model>",
            format_link("l", "<pose>1 2 4 0 0 0</pose>")
        ));
        assert_near(get_position(&world, "m::l::c"), [5.0, 3.0, 5.0], 1e-9);
    }
}

#[test]
fn poses_may_be_relative_to_later_frames_joints_and_nested_links() {
    let step = |frame: &str| format!("<pose relative_to='{frame}'>1 0 0 0 0 0</pose>");
    let world = parse_world(&format!(
        "<model name='m'>{}{}{}<joint name='j' type='fixed'><pose>0 1 0 0 0 0</pose><parent>b</parent><child>inner::a</child></joint>\
         <model name='inner'><pose>0 0 1 0 0 0</pose>{}</model></model>\
         <frame name='later' attached_to='base'/><frame name='base'><pose>10 0 0 0 0 0</pose></frame>",
        step("later"),
        format_link("b", &step("j")),
        format_link("old", "<pose frame='inner::a'>0 0 5 0 0 0</pose>"),
        format_link("a", &step("__model__")),
    ));
    assert_near(get_position(&world, "m::inner::a::c"), [12.0, 0.0, 1.0], 1e-9);
    assert_near(get_position(&world, "m::b::c"), [13.0, 1.0, 1.0], 1e-9);
    assert_near(get_position(&world, "m::old::c"), [12.0, 0.0, 6.0], 1e-9);
}

#[test]
fn an_include_takes_the_newest_listed_file_and_overrides_its_name_pose_and_static() {
    let config = "<model><sdf version='1.5'>old.sdf</sdf><sdf version='1.9'>new.sdf</sdf><sdf version='1.30'>no.sdf</sdf></model>";
    let part = format_model_file(&format!(
        "<pose>9 9 9 0 0 0</pose>{}",
        format_link("l", "<pose>0 0 1 0 0 0</pose>")
    ));
    let include = |extra: &str| format!("<include><uri>model://part</uri>{extra}</include>");
    let text = format_world(&[
        include(""),
        include("<name>moved</name><static>true</static><pose>1 0 0 0 0 0</pose>"),
        include("<name>placed</name><placement_frame>l</placement_frame><pose>1 0 0 0 0 0</pose>"),
        "<model name='host'><include merge='true'><uri>model://part</uri><pose>0 5 0 0 0 0</pose></include></model>".into(),
    ].concat());
    let world = load_files(&[
        ("w.world", &text),
        ("library/part/model.config", config),
        ("library/part/new.sdf", &part),
    ])
    .unwrap();
    for (collision, expected) in [
        ("part", [9.0, 9.0, 10.0]),
        ("moved", [1.0, 0.0, 1.0]),
        ("placed", [1.0, 0.0, 0.0]),
        ("host", [0.0, 5.0, 1.0]),
    ] {
        assert_near(get_position(&world, &format!("{collision}::l::c")), expected, 1e-9);
    }
    assert_eq!(Vec::from_iter(world.links.iter().map(|link| link.is_static)), [false, true, false, false]);
}

#[test]
fn a_standalone_model_gets_a_ground_plane() {
    let world = load_files(&[("part.sdf", &format_model_file(&format_link("l", "")))]).unwrap();
    assert_eq!(Vec::from_iter(world.models.iter().map(|model| &model.name)), ["part", "ground_plane"]);
}

#[test]
fn saved_state_overrides_poses_and_sizes_and_deletes_and_inserts() {
    let model =
        |name: &str| format!("<model name='{name}'>{}</model>", format_link("l", "<pose>0 0 1 0 0 0</pose>"));
    let world = parse_world(&format!(
        "{}<state><model name='a'><pose>5 0 0 0 0 0</pose><scale>2 2 2</scale></model><model name='ghost'/>\
         <model name='b'><pose>5 0 0 0 0 0</pose><link name='l'><pose>7 0 0 0 0 0</pose><velocity>1 2 3 4 5 6</velocity></link></model>\
         <deletions><name>c</name></deletions><insertions>{}</insertions></state>",
        ["a", "b", "c"].map(model).concat(),
        model("d"),
    ));
    assert_eq!(Vec::from_iter(world.models.iter().map(|model| &model.name)), ["a", "b", "d"]);
    assert_near(get_position(&world, "a::l::c"), [5.0, 0.0, 1.0], 1e-9);
    assert_near(get_position(&world, "b::l::c"), [7.0, 0.0, 0.0], 1e-9);
    assert_matches!(world.collisions[0].shape, Shape::Box { half_m: DVec3::ONE });
    assert_near(world.links[1].velocity.angular_radps, [4.0, 5.0, 6.0], 0.0);
}

#[test]
fn gravity_moved_out_of_physics_in_version_1_6() {
    for (version, expected, warnings) in [("1.4", -1.0, 0), ("1.6", -9.8, 1)] {
        let text = format!(
            "<sdf version='{version}'><world><physics/><physics default='1'><gravity>0 0 -1</gravity></physics></world></sdf>"
        );
        let world = sdf::parse(&text, "w").unwrap();
        assert_eq!((world.gravity_mps2.z, world.warnings.len()), (expected, warnings));
    }
}

#[test]
fn xml_that_gazebos_lenient_parser_accepts_is_accepted() {
    let body = format_world(&format!(
        "<!-- a -- b --><gz:extra gz:key='1'/>{}",
        format_static_model("R&amp;D", "1 <!-- x --> 2 3 0 0 0", CUBE, "")
    ));
    let world = load_files(&[("w.sdf", &format!("\u{feff}\r\n<?xml version='1.0'?>\r\n{body}"))]).unwrap();
    assert_near(get_position(&world, "R&D::l::c"), [1.0, 2.0, 3.0], 0.0);
}

#[test]
fn each_unsupported_element_is_reported_once_and_the_world_loads() {
    let mesh = "<mesh><uri>model://gone/a.dae</uri></mesh>";
    let world = parse_world(&[
        format_static_model("a", "", mesh, ""),
        Body { geometry: mesh, ..BODY }.to_string(),
        format_static_model("hill", "", "<heightmap/>", ""),
        format_static_model("a", "", CUBE, "<surface><contact><ode><soft_cfm>0.1</soft_cfm></ode></contact></surface>"),
        "<include><uri>https://example.org/models/Barn</uri></include><actor name='walker'/><plugin filename='libwind.so'/>".into(),
        "<model name='m'><link name='l'><sensor name='eye' type='camera'/></link></model>".into(),
    ].concat());
    assert_eq!(world.collisions.len(), 4);
    for name in [
        "gone/a.dae",
        "body::l",
        "heightmap",
        "soft_cfm",
        "Barn",
        "walker",
        "libwind.so",
        "eye (camera)",
        "share a name",
    ] {
        assert_eq!(world.warnings.join("\n").matches(name).count(), 1, "{name} in {:#?}", world.warnings);
    }
}

#[test]
fn an_invalid_value_is_reported_with_its_file_line_and_element() {
    let in_link = |content: &str| format!("<model name='m'><link name='l'>\n{content}</link></model>");
    let in_collision = |content: &str| in_link(&format!("<collision>{content}</collision>"));
    for (content, expected) in [
        (in_link("<inertial><mass>-1</mass></inertial>"), "<mass>: must be 0 or more, not -1"),
        (in_link("<pose>0 nan 0 0 0 0</pose>"), "<pose>: nan is not a finite number"),
        (in_link("<pose>0 0 0</pose>"), "<pose>: expected 6 number(s), found 3"),
        (in_link("<pose>0,5 0 0 0 0 0</pose>"), "<pose>: '0,5' has a comma"),
        (in_link("<pose relative_to='x'/>"), "<pose>: no frame is named 'x'"),
        (in_link("<pose>1 2"), "<pose>: malformed XML: expected `</pose>`"),
        (in_link("<gravity>yes</gravity>"), "<gravity>: 'yes' is neither true nor false"),
        (
            in_collision("<geometry><sphere><radius>-2</radius></sphere></geometry>"),
            "<radius>: must be 0 or more",
        ),
        (in_collision("<surface><contact><ode><kp>-1</kp></ode></contact></surface>"), "<surface>: kp is -1"),
        (
            in_link(
                "<sensor name='s' type='ray'><ray><scan><vertical><samples>1e9</samples></vertical></scan></ray></sensor>",
            ),
            "<sensor name=\"s\">: has 640000000000 rays",
        ),
        (
            "\n<model name='a'><pose relative_to='a'/></model>".into(),
            "<model name=\"a\">: its pose is relative to a cycle",
        ),
        (format!("\n{}", "<a>".repeat(100_000)), "<a>: malformed XML: elements nest more than 100 deep"),
    ] {
        let error = load_files(&[("bad.world", &format_world(&content))]).unwrap_err();
        assert!(error.contains(&format!("bad.world, line 2, {expected}")), "{error}");
    }
    let error = sdf::load(Path::new("absent.sdf"), &SearchPath::default()).unwrap_err();
    assert!(error.to_string().starts_with("absent.sdf: "));
}

#[test]
fn cyclic_and_exponential_includes_are_rejected() {
    let including = |name: &str, times| {
        format_model_file(&format!("\n<include><uri>{name}</uri></include>").repeat(times))
    };
    let error =
        load_files(&[("a.sdf", &including("b.sdf", 1)), ("b.sdf", &including("a.sdf", 1))]).unwrap_err();
    assert!(error.contains("a.sdf, line 2, <include>: include cycle: "), "{error}");

    let (to_b, to_c, to_d) = (including("b.sdf", 200), including("c.sdf", 200), including("d.sdf", 200));
    let error = load_files(&[
        ("a.sdf", &to_b),
        ("b.sdf", &to_c),
        ("c.sdf", &to_d),
        ("d.sdf", &format_model_file(&"<a/>".repeat(50))),
    ])
    .unwrap_err();
    assert!(error.contains("includes add up to more than"), "{error}");
}

#[test]
fn an_invalid_inertia_is_replaced_with_a_warning() {
    for moment in [f64::NAN, 0.0, -1.0] {
        let world = parse_world(&Body { inertial: &format_inertial(6.0, moment), ..BODY }.to_string());
        assert_eq!(world.links[0].inertial.tensor_kgm2, glam::DMat3::IDENTITY);
        assert_eq!(world.warnings, ["invalid inertias replaced by that of a 1 m cube: body::l"]);
    }
}

#[test]
fn a_flattened_nested_model_keeps_its_poses() {
    let world = parse_world(&format!(
        "<model name='m'><pose>0 0 3 0 0 0</pose>{}<frame name='arm::__model__' attached_to='arm::base'>\
         <pose relative_to='__model__'>0 2 0 0 0 1.5707963268</pose></frame></model>",
        format_link("arm::base", "<pose relative_to='arm::__model__'>1 0 0 0 0 0</pose>")
    ));
    assert_near(get_position(&world, "m::arm::base::c"), [0.0, 3.0, 3.0], 1e-9);
}

#[test]
fn infinite_friction_is_accepted_and_other_non_finite_values_are_rejected() {
    let format_surface = |mu: &str| format!("<friction><ode><mu>{mu}</mu><mu2>{mu}</mu2></ode></friction>");
    let format_body = |mu| Body { surface: &format_surface(mu), ..BODY }.to_string();
    for mu in ["Inf", "inf", "1e308"] {
        assert_eq!(parse_world(&format_body(mu)).collisions[0].surface.mu, 1e40);
    }
    for mu in ["NaN", "-inf"] {
        assert!(sdf::parse(&format_world(&format_body(mu)), "test.sdf").is_err());
    }
}

#[test]
fn resolution_multiplies_the_rays_of_every_lidar_but_gpu_lidar() {
    for (kind, expected) in [("ray", [200, 2]), ("gpu_ray", [200, 2]), ("gpu_lidar", [100, 4])] {
        let world = parse_world(&format!(
            "<model name='m'><link name='l'><sensor name='s' type='{kind}'><lidar><scan>\
             <horizontal><samples>100</samples><resolution>2</resolution></horizontal>\
             <vertical><samples>4</samples><resolution>0.5</resolution></vertical></scan></lidar></sensor></link></model>"
        ));
        assert_eq!([world.sensors[0].horizontal.rays, world.sensors[0].vertical.rays], expected, "{kind}");
    }
}
