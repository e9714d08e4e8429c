//! Friction against closed forms and against figures measured in Gazebo 11.15.1.

use std::f64::consts::{PI, TAU};

use glam::DVec3;

use crate::support::*;

const SLAB: Body = Body { pose: "0 0 0.1 0 0 0", geometry: "<box><size>1 1 0.2</size></box>", ..BODY };
const CONE_MODEL: &str =
    "<physics><ode><solver><friction_model>cone_model</friction_model></solver></ode></physics>";

fn format_ode_friction(values: &str) -> String {
    format!("<friction><ode>{values}</ode></friction>")
}

fn format_isotropic_friction(mu: f64) -> String {
    format_ode_friction(&format!("<mu>{mu}</mu><mu2>{mu}</mu2>"))
}

/// Returns a slab's velocity after 1 s under gravity (1, 1, -10).
fn measure_slide_velocity(setting: &str, slab: Body) -> DVec3 {
    get_state_at(&mut make_physics(&format!("<gravity>1 1 -10</gravity>{setting}{slab}")), 1.0, "body")
        .linear_velocity
}

#[test]
fn boxes_near_the_friction_limit_slide_as_in_gazebos_friction_demo() {
    let low_inertial = "<inertial><pose>0 0 -0.5 0 0 0</pose><inertia><ixx>10</ixx><iyy>10</iyy><izz>10</izz></inertia></inertial>";
    let soft_contact =
        "<contact><ode><kp>1e5</kp><max_vel>100</max_vel><min_depth>0.001</min_depth></ode></contact>";
    for (coefficient, gazebo_m) in [
        (0.998, 0.10198),
        (0.9985, 0.07899),
        (0.999, 0.056),
        (0.9995, 0.03301),
        (1.0, 0.01002),
        (1.01, 0.00034),
    ] {
        let body = Body {
            inertial: low_inertial,
            surface: &(format_isotropic_friction(coefficient) + soft_contact),
            ..BODY
        };
        let mut physics = make_physics(&format!("<gravity>0 -1 -1</gravity>{GROUND}{body}"));
        let net_acceleration = (1.0 - coefficient).max(0.0);
        for seconds in (1..=20).map(|half| f64::from(half) / 2.0) {
            assert_near(
                get_state_at(&mut physics, seconds, "body").linear_velocity,
                [0.0, -net_acceleration * seconds, 0.0],
                1e-3,
            );
        }
        let position = get_state_at(&mut physics, 10.0, "body").position;
        assert_near(position, [0.0, -gazebo_m, 0.499], 5e-4);
        assert_close(position.y, -50.0 * net_acceleration, 0.012);
    }
}

#[test]
fn on_level_ground_mu_acts_along_y_unless_fdir1_is_set() {
    let rotated = "0 0 0.1 0 0 1.5707963268";
    for (values, pose, expected) in [
        ("<mu>0.05</mu>", SLAB.pose, [0.0, 0.5]),
        ("<mu>0.05</mu>", rotated, [0.0, 0.5]),
        ("<mu2>0</mu2>", SLAB.pose, [1.0, 0.0]),
        ("<mu>-1</mu><mu2>-1</mu2>", SLAB.pose, [0.0, 0.0]),
        ("<mu>0.05</mu><fdir1>1 0 0</fdir1>", SLAB.pose, [0.5, 0.0]),
        ("<mu>0.05</mu><fdir1>1 0 0</fdir1>", rotated, [0.0, 0.5]),
        ("<mu>0.05</mu><fdir1>0 0 1</fdir1>", SLAB.pose, [0.0, 0.5]),
        ("<mu>0.05</mu><fdir1>1.2 0 0.9</fdir1>", SLAB.pose, [0.5, 0.0]),
        ("<slip1>0.01</slip1><slip2>0.03</slip2>", SLAB.pose, [0.03, 0.01]),
    ] {
        assert_near(
            measure_slide_velocity(GROUND, Body { surface: &format_ode_friction(values), pose, ..SLAB }),
            [expected[0], expected[1], 0.0],
            1e-4,
        );
    }
}

#[test]
fn the_fdir1_of_the_side_with_lower_mu_applies_even_if_it_is_static() {
    let pad = |values| {
        format_static_model(
            "pad",
            "0 0 -0.5 0 0 0",
            "<box><size>9 9 1</size></box>",
            &format!("<surface>{}</surface>", format_ode_friction(values)),
        )
    };
    let along_y = format_ode_friction("<fdir1>0 1 0</fdir1>");
    assert_near(
        measure_slide_velocity(
            &pad("<fdir1>1 0 0</fdir1>"),
            Body { surface: &format_ode_friction("<mu>0.05</mu>"), ..SLAB },
        ),
        [0.5, 0.0, 0.0],
        1e-4,
    );
    assert_near(
        measure_slide_velocity(&pad("<mu>0.05</mu><fdir1>1 0 0</fdir1>"), Body { surface: &along_y, ..SLAB }),
        [0.5, 0.0, 0.0],
        1e-4,
    );
}

#[test]
fn pyramid_friction_exceeds_cone_friction_along_a_diagonal() {
    let cone = format!("{CONE_MODEL}{GROUND}");
    assert_near(
        measure_slide_velocity(GROUND, Body { surface: &format_isotropic_friction(0.05), ..SLAB }),
        [0.5, 0.5, 0.0],
        1e-4,
    );
    assert_near(
        measure_slide_velocity(&cone, Body { surface: &format_isotropic_friction(0.05), ..SLAB }),
        [0.6468, 0.6468, 0.0],
        1e-3,
    );
    assert_near(
        measure_slide_velocity(
            &cone,
            Body { surface: &format_ode_friction("<mu>0.05</mu><mu2>0.02</mu2>"), ..SLAB },
        ),
        [0.8449, 0.6852, 0.0],
        1e-3,
    );
}

#[test]
fn a_box_that_is_frictionless_in_one_direction_slides_along_it() {
    for angle_rad in (0..=10).map(|step| f64::from(step) * PI / 10.0) {
        let (sin, cos) = angle_rad.sin_cos();
        let surface =
            format_ode_friction(&format!("<mu>100</mu><mu2>0</mu2><fdir1>{} {cos} 0</fdir1>", -sin));
        let mut physics = make_physics(&format!(
            "<gravity>0 1 -9.81</gravity>{GROUND}{}",
            Body { surface: &surface, ..SLAB }
        ));
        assert_near(
            get_state_at(&mut physics, 1.5, "body").linear_velocity,
            1.5 * sin * DVec3::new(cos, sin, 0.0),
            5e-3,
        );
    }
}

#[test]
fn under_the_cone_a_thrown_box_keeps_its_bearing() {
    for (sin, cos) in (0..16).map(|step| (f64::from(step) * TAU / 16.0).sin_cos()) {
        let body = Body {
            surface: &format_isotropic_friction(0.3),
            velocity: &format!("<linear>{} {} 0</linear>", 6.0 * cos, 6.0 * sin),
            ..SLAB
        };
        let state = get_state_at(&mut make_physics(&format!("{CONE_MODEL}{GROUND}{body}")), 1.5, "body");
        assert_near(state.position.with_z(0.0).normalize(), [cos, sin, 0.0], 1e-2);
        assert_close(state.linear_velocity.length(), 6.0 - 0.3 * 9.8 * 1.5, 1e-2);
    }
}

#[test]
fn a_box_and_a_ball_on_a_ramp_follow_the_closed_forms() {
    let angle_rad = 0.4f64;
    let (sin, cos) = angle_rad.sin_cos();
    let ramp =
        format_static_model("ramp", &format!("0 0 0 {angle_rad} 0 0"), "<box><size>9 40 1</size></box>", "");
    let pose = format!("0 {} {cos} {angle_rad} 0 0", -sin);
    let across = format!("0 {} {cos} 0 {} 0", -sin, PI / 2.0);
    let cylinder = "<cylinder><radius>0.5</radius></cylinder>";
    for (geometry, pose, coefficient, fraction_of_g) in [
        (CUBE, &pose, 0.2, sin - 0.2 * cos),
        (CUBE, &pose, 0.5, 0.0),
        (BALL, &pose, 1.0, 5.0 / 7.0 * sin),
        (BALL, &pose, 0.05, sin - 0.05 * cos),
        (cylinder, &across, 1.0, 2.0 / 3.0 * sin),
    ] {
        let body = Body {
            pose,
            geometry,
            inertial: AUTO_INERTIA,
            surface: &format_isotropic_friction(coefficient),
            ..BODY
        };
        let velocity = get_state_at(&mut make_physics(&format!("{ramp}{body}")), 2.0, "body").linear_velocity;
        assert_near(velocity, DVec3::new(0.0, -cos, -sin) * 9.8 * fraction_of_g * 2.0, 5e-3);
    }
}

fn format_torsional_friction(values: &str) -> String {
    format!("<friction><torsional>{values}</torsional></friction>")
}

const BY_DEPTH: &str = "<use_patch_radius>false</use_patch_radius><surface_radius>0.5</surface_radius>";

#[test]
fn a_spinning_ball_slows_as_in_gazebo() {
    let soft_contact = "<contact><ode><kp>1000</kp><kd>30</kd><max_vel>100</max_vel></ode></contact>";
    for (surface, gazebo_radps, tolerance) in [
        (String::new(), 10.0, 1e-9),
        (format_torsional_friction("<patch_radius>0.1</patch_radius>"), 4.109514, 1e-5),
        (
            format_torsional_friction("<patch_radius>0.1</patch_radius><coefficient>5</coefficient>"),
            4.109514,
            1e-5,
        ),
        (
            format_torsional_friction("<patch_radius>0.1</patch_radius><coefficient>0.5</coefficient>"),
            7.054757,
            1e-5,
        ),
        (
            format_torsional_friction("<patch_radius>0.1</patch_radius><ode><slip>50</slip></ode>"),
            8.170951,
            0.02,
        ),
        (format_torsional_friction(BY_DEPTH), 9.999814, 1e-3),
        (format_torsional_friction(BY_DEPTH) + soft_contact, 5.906047, 0.03),
    ] {
        let ball = Body {
            geometry: BALL,
            inertial: &format_inertial(1.0, 0.1),
            surface: &surface,
            velocity: "<angular>0 0 10</angular>",
            ..BODY
        };
        let state = get_state_at(
            &mut make_physics(&format!("<gravity>0 0 -10</gravity>{GROUND}{ball}")),
            1.0,
            "body",
        );
        assert_close(state.angular_velocity.z, gazebo_radps, tolerance);
    }
}

#[test]
fn torsional_resistance_follows_the_patch_radius_and_the_depth() {
    let (mass_kg, moment, kp) = (100.0, 10.0, 2e4);
    let weight_n = mass_kg * 9.8;
    let depth_m: f64 = weight_n / kp;
    for (values, radius_m, tolerance) in [
        ("<patch_radius>0.5</patch_radius>", 0.5, 1e-3),
        ("<patch_radius>3</patch_radius>", 3.0, 1e-3),
        (BY_DEPTH, (0.5 * depth_m).sqrt(), 0.1),
    ] {
        let surface = format_torsional_friction(values)
            + &format!("<contact><ode><kp>{kp}</kp><kd>2800</kd></ode></contact>");
        let ball =
            Body { geometry: BALL, inertial: &format_inertial(mass_kg, moment), surface: &surface, ..BODY };
        let mut physics = make_physics(&format!("{GROUND}{ball}"));
        assert_close(0.5 - get_state_at(&mut physics, 1.0, "body").position.z, depth_m, depth_m / 100.0);
        assert!(physics.add_load(1, DVec3::ZERO, DVec3::Z * 1000.0));
        let resisted_nm = 3.0 * PI / 16.0 * radius_m * weight_n;
        let acceleration = get_state_at(&mut physics, 1.01, "body").angular_velocity.z / 0.01;
        assert_close(acceleration, (1000.0 - resisted_nm).max(0.0) / moment, tolerance);
    }
}

#[test]
fn the_balls_of_gazebos_torsional_demo_stop_on_time() {
    for coefficient in [0.0, 0.001, 0.005, 0.01, 1.0] {
        let surface = format_torsional_friction(&format!(
            "<coefficient>{coefficient}</coefficient><patch_radius>2</patch_radius>"
        )) + "<contact><ode><kp>5e5</kp></ode></contact>";
        let ball = Body {
            pose: "0 0 0.1 0 0 0",
            geometry: "<sphere><radius>0.1</radius></sphere>",
            inertial: &format_inertial(11.3097, 0.045239),
            surface: &surface,
            velocity: &format!("<angular>0 0 {TAU}</angular>"),
            ..BODY
        };
        let mut physics = make_physics(&format!("{GROUND}{ball}"));
        for seconds in [0.2, 0.23, 0.42, 0.45, 1.0, 2.16, 2.19] {
            let expected = (TAU - 2886.3 * coefficient * seconds).max(0.0);
            assert_close(get_state_at(&mut physics, seconds, "body").angular_velocity.z, expected, 0.01);
        }
        assert_close(0.1 - get_state_at(&mut physics, 3.0, "body").position.z, 11.3097 * 9.8 / 5e5, 1e-6);
    }
}
