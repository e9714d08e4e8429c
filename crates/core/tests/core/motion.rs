use glam::{DQuat, DVec3};
use lidarscope_core::frames::Transform;
use lidarscope_core::header::Status::{self, InvalidDeltaTime, TeleportDetected, Valid, WarmingUp};
use lidarscope_core::motion::{MeasuredMotion, MotionEstimator, StampedPose, Thresholds};

fn make_pose(seconds: f64, x_m: f64, yaw_deg: f64) -> StampedPose {
    let world_from_body = Transform::new(DVec3::X * x_m, DQuat::from_rotation_z(yaw_deg.to_radians()));
    StampedPose {
        stamp_nanos: (seconds * 1e9).round() as u64,
        world_from_body,
        measured: MeasuredMotion::default(),
    }
}

/// Returns the odometry and IMU statuses for `poses`, and asserts that only valid samples have values.
fn estimate_statuses(thresholds: Thresholds, poses: &[(f64, f64, f64)]) -> (Vec<Status>, Vec<Status>) {
    let (mut odometry_estimator, mut imu_estimator) =
        (MotionEstimator::new(thresholds), MotionEstimator::new(thresholds));
    let status_pairs = poses.iter().map(|&(seconds, x_m, yaw_deg)| {
        let (odometry_status, odometry) =
            odometry_estimator.estimate_odometry(make_pose(seconds, x_m, yaw_deg));
        let (imu_status, imu) = imu_estimator.estimate_imu(make_pose(seconds, x_m, yaw_deg));
        let has_values = [
            odometry.linear_velocity_m_s,
            odometry.angular_velocity_rad_s,
            imu.angular_velocity_rad_s,
            imu.linear_acceleration_m_s2,
        ];
        assert_eq!(
            has_values.map(|value| value.is_some()),
            [odometry_status, odometry_status, imu_status, imu_status].map(|status| status == Valid)
        );
        (odometry_status, imu_status)
    });
    status_pairs.unzip()
}

/// Returns the statuses of a pose that follows two stationary poses after `interval_s`.
fn estimate_third_status(interval_s: f64, x_m: f64, yaw_deg: f64) -> (Status, Status) {
    let (odometry, imu) = estimate_statuses(
        Thresholds::default(),
        &[(1.0, 0.0, 0.0), (1.1, 0.0, 0.0), (1.1 + interval_s, x_m, yaw_deg)],
    );
    (odometry[2], imu[2])
}

#[test]
fn samples_warm_up_until_the_history_suffices() {
    let (odometry, imu) =
        estimate_statuses(Thresholds::default(), &[(1.0, 0.0, 0.0), (1.1, 0.0, 0.0), (1.2, 0.0, 0.0)]);
    assert_eq!((odometry, imu), (vec![WarmingUp, Valid, Valid], vec![WarmingUp, WarmingUp, Valid]));
}

#[test]
fn an_interval_of_zero_is_invalid_for_both() {
    assert_eq!(estimate_third_status(0.0, 0.0, 0.0), (InvalidDeltaTime, InvalidDeltaTime));
}

#[test]
fn an_interval_under_a_tenth_of_a_millisecond_is_invalid_for_odometry_only() {
    assert_eq!(estimate_third_status(0.000_099, 0.0, 0.0), (InvalidDeltaTime, Valid));
    assert_eq!(estimate_third_status(0.000_1, 0.0, 0.0), (Valid, Valid));
}

#[test]
fn an_interval_over_half_a_second_is_invalid_for_both() {
    assert_eq!(estimate_third_status(0.5, 0.0, 0.0), (Valid, Valid));
    assert_eq!(estimate_third_status(0.501, 50.0, 0.0), (InvalidDeltaTime, InvalidDeltaTime));
}

#[test]
fn a_displacement_over_5_m_or_a_rotation_over_120_degrees_is_a_teleport() {
    assert_eq!(
        [estimate_third_status(0.1, 5.0, 119.9), estimate_third_status(0.1, 0.0, 250.0)],
        [(Valid, Valid); 2]
    );
    assert_eq!(
        [estimate_third_status(0.1, 5.01, 0.0), estimate_third_status(0.1, 0.0, -120.1)],
        [(TeleportDetected, TeleportDetected); 2]
    );
}

#[test]
fn a_teleport_or_an_invalid_interval_clears_the_history() {
    for (status, seconds, x_m) in [(TeleportDetected, 1.3, 9.0), (InvalidDeltaTime, 2.0, 0.0)] {
        let after = (0..4).map(|step| (seconds + 0.1 * f64::from(step), x_m, 0.0));
        let poses: Vec<_> =
            [(1.0, 0.0, 0.0), (1.1, 0.0, 0.0), (1.2, 0.0, 0.0)].into_iter().chain(after).collect();
        let (odometry, imu) = estimate_statuses(Thresholds::default(), &poses);
        assert_eq!(odometry[3..], [status, WarmingUp, Valid, Valid]);
        assert_eq!(imu[3..], [status, WarmingUp, WarmingUp, Valid]);
    }
}

#[test]
fn thresholds_can_be_set() {
    let thresholds =
        Thresholds { min_delta: 0.2, max_delta: 2.0, teleport_distance: 50.0, teleport_angle: 175.0 };
    let (odometry, _) =
        estimate_statuses(thresholds, &[(1.0, 0.0, 0.0), (2.5, 40.0, 170.0), (2.6, 40.0, 170.0)]);
    assert_eq!(odometry, [WarmingUp, Valid, InvalidDeltaTime]);
    assert!(Thresholds { max_delta: 0.0, ..thresholds }.validate().is_err());
}

#[test]
fn velocity_and_acceleration_are_in_the_body_frame_at_uneven_intervals() {
    // Facing north, and accelerating east at 2 m/s², which is to the right.
    let (mut odometry_estimator, mut imu_estimator) =
        (MotionEstimator::default(), MotionEstimator::default());
    let poses = [1.0, 1.1, 1.4].map(|seconds| make_pose(seconds, seconds * seconds, 90.0));
    let [.., (_, odometry)] = poses.map(|pose| odometry_estimator.estimate_odometry(pose));
    let [.., (_, imu)] = poses.map(|pose| imu_estimator.estimate_imu(pose));
    assert!(odometry.linear_velocity_m_s.unwrap().abs_diff_eq(DVec3::new(0.0, -2.5, 0.0), 1e-9));
    assert!(imu.linear_acceleration_m_s2.unwrap().abs_diff_eq(DVec3::new(0.0, -2.0, 9.80665), 1e-9));
    let (_, rotating) = odometry_estimator.estimate_odometry(make_pose(1.5, 1.96, 99.0));
    assert!(rotating.angular_velocity_rad_s.unwrap().abs_diff_eq(DVec3::Z * 90_f64.to_radians(), 1e-9));
}

#[test]
fn a_pose_between_two_is_interpolated_but_not_across_a_teleport() {
    let x_m = |to_m| {
        make_pose(1.0, 0.0, 0.0)
            .interpolate_to(&make_pose(1.1, to_m, 0.0), 1_025_000_000, &Thresholds::default())
            .translation_m
            .x
    };
    assert_eq!((x_m(4.0), x_m(40.0)), (1.0, 0.0));
}

#[test]
fn a_displacement_that_the_velocity_explains_is_no_teleport() {
    // At 20 m/s, two skipped intervals make a step of 6 m.
    let poses = [(1.0, 0.0, 0.0), (1.1, 2.0, 0.0), (1.4, 8.0, 0.0), (1.5, 16.0, 0.0)];
    assert_eq!(
        estimate_statuses(Thresholds::default(), &poses).0,
        [WarmingUp, Valid, Valid, TeleportDetected]
    );

    let poses = [0.0, 1.0, 2.0, 3.0, 4.0].map(|step| (1.0 + 0.1 * step, 8.0 * step, 0.0));
    let (statuses, _) = estimate_statuses(Thresholds::default(), &poses);
    assert_eq!(
        statuses,
        [WarmingUp, TeleportDetected, WarmingUp, Valid, Valid],
        "80 m/s from the first pose on"
    );
}

#[test]
fn measured_rates_replace_differenced_ones() {
    let measured = MeasuredMotion {
        world_velocity_m_s: Some(DVec3::X * 80.0),
        body_rate_rad_s: Some(DVec3::Z * 0.5),
        gyroscope_rad_s: Some(DVec3::Z * 0.51),
        accelerometer_m_s2: Some(DVec3::new(1.0, 2.0, 9.0)),
        imu_variances: None,
    };
    // The second pose is older than its stamp, so differences would be wrong.
    let poses = [(1.0, 0.0), (1.1, 6.0), (1.2, 16.0)]
        .map(|(seconds, x_m)| StampedPose { measured, ..make_pose(seconds, x_m, 90.0) });
    let (mut odometry_estimator, mut imu_estimator) =
        (MotionEstimator::default(), MotionEstimator::default());
    let [.., (_, odometry)] = poses.map(|pose| odometry_estimator.estimate_odometry(pose));
    let [.., (_, imu)] = poses.map(|pose| imu_estimator.estimate_imu(pose));
    assert!(odometry.linear_velocity_m_s.unwrap().abs_diff_eq(DVec3::NEG_Y * 80.0, 1e-9));
    assert_eq!(odometry.angular_velocity_rad_s, measured.body_rate_rad_s);
    assert_eq!(
        (imu.angular_velocity_rad_s, imu.linear_acceleration_m_s2),
        (measured.gyroscope_rad_s, measured.accelerometer_m_s2)
    );
}
