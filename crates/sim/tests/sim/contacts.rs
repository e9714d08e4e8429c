//! Bodies that collide, stack, bounce and sleep.

use glam::DVec3;
use lidarscope_sim::builtin::BuiltinWorld;
use lidarscope_sim::physics::Physics;
use lidarscope_sim::world::{Pose, Surface};

use crate::support::*;

fn format_contact(masks: &str) -> String {
    format!("<contact>{masks}</contact>")
}

fn make_stack(count: u32, can_sleep: bool) -> Physics {
    let level = |level: u32| {
        // Each box has a small offset, rotation and vertical gap.
        let pose = format!(
            "{} 0 {} 0 0 {}",
            0.02 * f64::from(level % 3),
            0.5 + 1.002 * f64::from(level),
            0.1 * f64::from(level)
        );
        Body { name: &format!("box{level}"), pose: &pose, inertial: AUTO_INERTIA, ..BODY }.to_string()
    };
    let boxes: String = (0..count).map(level).collect();
    make_physics(&format!(
        "{GROUND}{}",
        if can_sleep { boxes.replace("disable>0", "disable>1") } else { boxes }
    ))
}

#[test]
fn a_stack_of_ten_boxes_stands_for_a_minute_without_sleeping() {
    let top = get_state_at(&mut make_stack(10, false), 60.0, "box9");
    assert_near(top.position, [0.0, 0.0, 9.5], 1e-3);
    assert_near(top.linear_velocity, DVec3::ZERO, 1e-5);
}

#[test]
fn runs_are_deterministic_however_they_are_divided() {
    let mut incremental = make_stack(4, false);
    (1..30).for_each(|step| incremental.run_until(f64::from(step) * 0.017).unwrap());
    assert_eq!(
        get_state_at(&mut incremental, 1.0, "box3"),
        get_state_at(&mut make_stack(4, false), 1.0, "box3")
    );
}

#[test]
fn a_sleeping_stack_falls_when_its_base_is_removed() {
    let mut physics = make_stack(3, true);
    assert_eq!(get_state_at(&mut physics, 2.0, "box2").linear_velocity, DVec3::ZERO);
    physics.set_model_pose(1, Pose::translation(5.0, 0.0, 0.5));
    assert_close(get_state_at(&mut physics, 4.0, "box2").position.z, 1.5, 1e-3);
}

#[test]
fn a_collision_wakes_a_sleeping_body_and_conserves_momentum() {
    let frictionless = "<friction><ode><mu>0</mu><mu2>0</mu2></ode></friction>";
    let sleeper =
        Body { name: "sleeper", surface: frictionless, ..BODY }.to_string().replace("disable>0", "disable>1");
    let projectile =
        Body { pose: "-5 0 0.5 0 0 0", surface: frictionless, velocity: "<linear>2 0 0</linear>", ..BODY };
    let mut physics = make_physics(&format!("{GROUND}{sleeper}{projectile}"));
    let speeds = ["sleeper", "body"].map(|model| get_state_at(&mut physics, 3.0, model).linear_velocity.x);
    assert_close(speeds[0] + speeds[1], 2.0, 1e-6);
    assert_close(speeds[0], 1.0, 0.01);
}

#[test]
fn boxes_collide_only_if_their_masks_share_a_bit() {
    let body = |(name, height_m, mask): (&str, f64, &str)| {
        let surface = format_contact(&format!("<collide_bitmask>{mask}</collide_bitmask>"));
        Body { name, pose: &format!("0 0 {height_m} 0 0 0"), surface: &surface, ..BODY }.to_string()
    };
    let boxes =
        [("a", 1.0, "0x01"), ("b", 3.0, "2"), ("c", 6.0, "0x03"), ("d", 9.0, "0x10000")].map(body).concat();
    let mut physics = make_physics(&format!("{GROUND}{boxes}"));
    for (model, height_m) in [("a", 0.5), ("b", 0.5), ("c", 1.5)] {
        let state = get_state_at(&mut physics, 2.2, model);
        assert_near(state.position, [0.0, 0.0, height_m], 1e-3);
        assert_close(state.linear_velocity.z, 0.0, 1e-3);
    }
    assert_close(get_state_at(&mut physics, 2.2, "d").linear_velocity.z, -9.8 * 2.2, 1e-6);
}

#[test]
fn a_category_is_matched_against_the_other_sides_mask() {
    let masks = |mask, category| {
        format_contact(&format!(
            "<collide_bitmask>{mask}</collide_bitmask><category_bitmask>{category}</category_bitmask>"
        ))
    };
    let pad =
        format_static_model("pad", "0 0 -0.5 0 0 0", CUBE, &format!("<surface>{}</surface>", masks(2, 1)));
    let no_contact = format_contact("<collide_without_contact>true</collide_without_contact>");
    for (surface, lands) in [(masks(1, 2), true), (masks(2, 1), false), (no_contact, false)] {
        let state = get_state_at(
            &mut make_physics(&format!("{pad}{}", Body { surface: &surface, ..BODY })),
            0.5,
            "body",
        );
        assert_eq!(state.position.z > 0.49, lands, "{surface}");
    }
}

#[test]
fn a_ball_bounces_by_the_lower_restitution_unless_max_vel_forbids_it() {
    let bounce = |e| {
        format!(
            "<bounce><restitution_coefficient>{e}</restitution_coefficient><threshold>0</threshold></bounce>"
        )
    };
    let pad =
        format_static_model("pad", "0 0 -0.5 0 0 0", CUBE, &format!("<surface>{}</surface>", bounce(0.8)));
    for (max_vel, gazebo_m, gazebo_mps) in [(100.0, 0.798, 2.51), (0.01, 0.5, 0.0)] {
        let surface = bounce(0.7) + &format!("<contact><ode><max_vel>{max_vel}</max_vel></ode></contact>");
        let ball = Body { pose: "0 0 1.75 0 0 0", geometry: BALL, surface: &surface, ..BODY };
        let state =
            get_state_at(&mut make_physics(&format!("<gravity>0 0 -10</gravity>{pad}{ball}")), 0.6, "body");
        assert_near([state.position.z, state.linear_velocity.z, 0.0], [gazebo_m, gazebo_mps, 0.0], 1e-3);
    }
}

#[test]
fn every_shape_comes_to_rest_on_a_plane_a_box_and_a_mesh() {
    let square = |half: f64| {
        format!(
            "<polyline><point>-{half} -{half}</point><point>{half} -{half}</point><point>{half} {half}</point><point>-{half} {half}</point></polyline>"
        )
    };
    let floors = [
        GROUND.to_owned(),
        format_static_model("box", "0 0 -0.5 0 0 0", "<box><size>9 9 1</size></box>", ""),
        format_static_model("mesh", "0.3 0 -1 0 0 0", &square(4.0), ""),
    ];
    for (geometry, roll, height_m) in [
        (CUBE, 0.1, 0.5),
        (BALL, 0.0, 0.5),
        ("<cylinder><radius>0.5</radius><length>0.6</length></cylinder>", 0.1, 0.3),
        ("<cone><radius>0.5</radius><length>0.8</length></cone>", 0.1, 0.4),
        ("<capsule><radius>0.2</radius></capsule>", 1.4, 0.2),
        ("<ellipsoid><radii>0.6 0.5 0.2</radii></ellipsoid>", 0.0, 0.2),
        (&square(0.7), 0.1, 0.0),
    ] {
        for floor in &floors {
            let body =
                Body { pose: &format!("0 0 0.7 {roll} 0 0"), geometry, inertial: AUTO_INERTIA, ..BODY };
            let state = get_state_at(&mut make_physics(&format!("{floor}{body}")), 2.0, "body");
            assert!(
                (state.position.z - height_m).abs() < 2e-3 && state.linear_velocity.length() < 0.05,
                "{geometry} on {floor}: {state:?}"
            );
        }
    }
}

#[test]
fn jointed_links_move_as_one_and_a_joint_to_the_world_holds_them() {
    let link = |name, x| format!("<link name='{name}'><pose>{x} 0 0 0 0 0</pose></link>");
    let joint = |parent, child| {
        format!(
            "<joint name='{child}_joint' type='revolute'><parent>{parent}</parent><child>{child}</child></joint>"
        )
    };
    let pair = [link("a", -1), link("b", 1), joint("a", "b")].concat();
    let mut physics = make_physics(&format!(
        "<gravity>0 0 0</gravity><model name='free'>{pair}</model><model name='held'>{pair}{}</model>",
        joint("world", "a")
    ));
    assert!(physics.add_load(0, DVec3::X, DVec3::Z) && !physics.add_load(1, DVec3::X, DVec3::ZERO));
    // 2 kg, and 1 + 1 of the links' own inertia plus 1 + 1 from their distance.
    let state = get_state_at(&mut physics, 1.0, "free");
    assert_near(state.linear_velocity, [0.5, 0.0, 0.0], 1e-9);
    assert_near(state.angular_velocity, [0.0, 0.0, 0.25], 1e-9);
}

#[test]
fn a_tumbling_body_conserves_angular_momentum() {
    let moments = DVec3::new(1.0, 2.0, 2.5);
    let inertial = "<inertial><inertia><ixx>1</ixx><iyy>2</iyy><izz>2.5</izz></inertia></inertial>";
    let body = Body { inertial, velocity: "<angular>0.1 3 0</angular>", ..BODY };
    let state = get_state_at(&mut make_physics(&body.to_string()), 4.0, "body");
    let spin = state.orientation.inverse() * state.angular_velocity;
    assert_near(state.orientation * (moments * spin), [0.1, 6.0, 0.0], 1e-9);
    assert!(spin.y < 0.0, "spin about the middle axis flips: {spin}");
}

#[test]
fn the_lab_worlds_demonstrate_their_parameters() {
    let lab = |name| Physics::new(BuiltinWorld::find(name).unwrap().load().into()).unwrap();
    let mut friction = lab("friction");
    let speeds = ["0.1", "0.25", "0.33", "0.36", "0.5"]
        .map(|mu| get_state_at(&mut friction, 1.0, &format!("box_mu_{mu}")).linear_velocity.length());
    assert!(speeds.is_sorted_by(|a, b| a > b) && speeds[3] > 0.03 && speeds[4] < 1e-3, "{speeds:?}");

    let mut torsion = lab("torsion");
    let spins = ["0", "0.05", "0.1", "0.2", "1"]
        .map(|k| get_state_at(&mut torsion, 2.0, &format!("top_{k}")).angular_velocity.z);
    assert!(spins.is_sorted_by(|a, b| a > b) && spins[0] > 2.999 && spins[4] == 0.0, "{spins:?}");

    let mut bitmask = lab("bitmask");
    for (model, height_m) in
        [("A_0x01", 0.5), ("B_0x02", 0.5), ("C_0x03", 1.5), ("D_0x04", 2.0), ("E_0x08", 0.45)]
    {
        assert_close(get_state_at(&mut bitmask, 3.0, model).position.z, height_m, 1e-3);
    }
}

#[test]
fn a_surface_key_missing_from_json_takes_its_default() {
    let surface: Surface = serde_json::from_str(r#"{ "mu": 0.2 }"#).unwrap();
    assert_eq!(surface, Surface { mu: 0.2, ..Surface::default() });
    assert!(serde_json::from_str::<Surface>(r#"{ "mu3": 0.2 }"#).is_err());
}
