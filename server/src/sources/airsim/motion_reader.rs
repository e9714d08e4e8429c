//! Reads a vehicle's ground truth, with the best stamp and the best rates that the simulator offers.

use std::io::{Read, Write};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use glam::DVec3;
use lidarscope_airsim::axes::{Pose, Vector3r, enu_from_ned, flu_from_frd};
use lidarscope_airsim::imu_noise::compute_imu_variances;
use lidarscope_airsim::rpc::{Client, ImuData, Kinematics, RpcError, StateCall, VehicleState};
use lidarscope_airsim::settings::{Settings, SimMode, Vehicle};
use lidarscope_core::frames::{Body, Transform, World};
use lidarscope_core::motion::{ImuVariances, MeasuredMotion, REST_ACCELERATION_M_S2, StampedPose};

/// A link is slow if a call takes longer than this, in which a vehicle at 10 m/s moves 5 cm.
const MAX_CALL_DURATION: Duration = Duration::from_millis(5);

/// The state of these vehicle types is the estimate of an autopilot, and not a copy of the ground truth.
const AUTOPILOT_TYPE_PREFIXES: [&str; 2] = ["px4", "ardu"];

pub struct MotionReader {
    vehicle: String,
    spawn_ned_m: DVec3,
    /// The state calls to try, in order. An unknown SimMode may implement either.
    state_calls: Vec<StateCall>,
    imu_name: String,
    imu_variances: Option<ImuVariances>,
    /// Each is cleared when the simulator turns out to lack the call.
    has_imu: AtomicBool,
    has_ground_truth: AtomicBool,
    /// In all modes but Multirotor, a frame stamps the state and fires the lidars before it moves the vehicle.
    is_frame_driven: bool,
    has_external_estimator: bool,
    is_link_slow: AtomicBool,
    /// Replies from a paused simulator agree however slow the link is, so the choice of calls then ignores timing.
    pub is_paused: AtomicBool,
}

struct Replies {
    stamp_nanos: u64,
    kinematics: Kinematics,
    imu: Option<ImuData>,
    /// The pose in the state reply of a frame-driven vehicle, if `kinematics` is from another reply.
    frame_pose: Option<Pose>,
    call_count: u32,
}

pub struct MotionReading {
    pub ground_truth: StampedPose,
    /// The pose from which lidars cast their rays in the update with this stamp.
    pub casting_pose: Transform<World, Body>,
    /// Whether the state reply has another pose than the ground truth. `None` at rest, and without both replies.
    pub is_estimate_behind: Option<bool>,
}

impl MotionReader {
    pub fn new(settings: &Settings, vehicle: &Vehicle) -> Self {
        let fallback_call = (settings.mode == SimMode::Other).then_some(StateCall::Multirotor);
        let imu_name = vehicle.imu_name.clone().unwrap_or_default();
        Self {
            vehicle: vehicle.name.clone(),
            spawn_ned_m: vehicle.spawn.xyz_m,
            state_calls: [StateCall::from(settings.mode)].into_iter().chain(fallback_call).collect(),
            imu_variances: compute_imu_variances(settings, vehicle, &imu_name),
            imu_name,
            has_imu: AtomicBool::new(vehicle.imu_name.is_some()),
            has_ground_truth: AtomicBool::new(true),
            has_external_estimator: settings.mode == SimMode::Multirotor
                && AUTOPILOT_TYPE_PREFIXES.iter().any(|prefix| vehicle.vehicle_type.starts_with(prefix)),
            is_link_slow: AtomicBool::new(false),
            is_paused: AtomicBool::new(false),
            is_frame_driven: settings.mode != SimMode::Multirotor,
        }
    }

    pub fn read_motion<S: Read + Write>(&self, client: &mut Client<S>) -> Result<MotionReading, RpcError> {
        let started_at = Instant::now();
        let is_running = !self.is_paused.load(Ordering::Relaxed);
        let was_link_slow = is_running && self.is_link_slow.load(Ordering::Relaxed);
        let mut replies =
            if was_link_slow { self.read_on_slow_link(client)? } else { self.read_on_fast_link(client)? };
        let is_link_slow = is_running && started_at.elapsed() > MAX_CALL_DURATION * replies.call_count;
        self.is_link_slow.store(is_link_slow, Ordering::Relaxed);
        if is_link_slow && !was_link_slow && replies.call_count > 1 {
            replies = self.read_on_slow_link(client)?;
        }

        let Replies { stamp_nanos, kinematics, imu, frame_pose, .. } = replies;
        let world_from_body = self.to_world_pose(kinematics.pose)?;
        let measured = self.to_measured_motion(&world_from_body, kinematics, imu);
        let is_moving = measured.world_velocity_m_s.is_some_and(|velocity| velocity != DVec3::ZERO);
        Ok(MotionReading {
            ground_truth: StampedPose { stamp_nanos, world_from_body, measured },
            casting_pose: frame_pose.map_or(Ok(world_from_body), |pose| self.to_world_pose(pose))?,
            is_estimate_behind: frame_pose.filter(|_| is_moving).map(|pose| pose != kinematics.pose),
        })
    }

    /// If the orientations of the IMU and the ground truth differ, a physics step fell between the two calls. The IMU's
    /// next reply then has the ground truth's stamp.
    fn read_on_fast_link<S: Read + Write>(&self, client: &mut Client<S>) -> Result<Replies, RpcError> {
        let mut replies = self.read_ground_truth(client)?;
        let true_orientation = replies.kinematics.pose.orientation;
        let imu_orientation = replies.imu.and_then(|imu| imu.orientation);
        if !self.is_frame_driven && imu_orientation.is_some_and(|orientation| orientation != true_orientation)
        {
            replies.call_count += 1;
            if let Some(imu) = self.read_imu(client)?.filter(|imu| imu.orientation == Some(true_orientation))
            {
                (replies.stamp_nanos, replies.imu) = (imu.stamp_nanos, Some(imu));
            }
        }
        Ok(replies)
    }

    /// Ground truth has no stamp, so it takes that of the preceding call: the IMU's or, failing that, the state's.
    fn read_ground_truth<S: Read + Write>(&self, client: &mut Client<S>) -> Result<Replies, RpcError> {
        if !self.has_ground_truth.load(Ordering::Relaxed) {
            return self.read_estimate(client);
        }
        let imu = self.read_imu(client)?;
        let state = (imu.is_none() || self.is_frame_driven).then(|| self.read_state(client)).transpose()?;
        let Some(kinematics) =
            call_if_available(&self.has_ground_truth, || client.get_ground_truth(&self.vehicle))?
        else {
            return self.read_estimate(client);
        };
        Ok(Replies {
            stamp_nanos: state
                .map(|state| state.stamp_nanos)
                .or(imu.map(|imu| imu.stamp_nanos))
                .unwrap_or_default(),
            kinematics,
            imu,
            frame_pose: state.filter(|_| self.is_frame_driven).map(|state| state.estimate.pose),
            call_count: 1 + u32::from(imu.is_some()) + u32::from(state.is_some()),
        })
    }

    /// On a slow link, the vehicle moves noticeably between two calls. The state is then more exact, if it is a copy of
    /// the ground truth. Otherwise the ground truth is stamped midway between the calls before and after it.
    fn read_on_slow_link<S: Read + Write>(&self, client: &mut Client<S>) -> Result<Replies, RpcError> {
        if !self.has_external_estimator || !self.has_ground_truth.load(Ordering::Relaxed) {
            return self.read_estimate(client);
        }
        let before = self.read_ground_truth(client)?;
        let imu = self.read_imu(client)?;
        let after_nanos = imu.map_or_else(
            || self.read_state(client).map(|state| state.stamp_nanos),
            |imu| Ok(imu.stamp_nanos),
        )?;
        // Neither IMU reading has the midway stamp, so the rates of the ground truth are used.
        Ok(Replies {
            stamp_nanos: before.stamp_nanos.midpoint(after_nanos),
            imu: None,
            call_count: before.call_count + 1,
            ..before
        })
    }

    fn read_estimate<S: Read + Write>(&self, client: &mut Client<S>) -> Result<Replies, RpcError> {
        let VehicleState { stamp_nanos, estimate } = self.read_state(client)?;
        Ok(Replies { stamp_nanos, kinematics: estimate, imu: None, frame_pose: None, call_count: 1 })
    }

    fn read_imu<S: Read + Write>(&self, client: &mut Client<S>) -> Result<Option<ImuData>, RpcError> {
        call_if_available(&self.has_imu, || client.get_imu_data(&self.imu_name, &self.vehicle))
    }

    fn read_state<S: Read + Write>(&self, client: &mut Client<S>) -> Result<VehicleState, RpcError> {
        match (client.get_vehicle_state(self.state_calls[0], &self.vehicle), self.state_calls.get(1)) {
            (Err(RpcError::Remote(_)), Some(&fallback_call)) => {
                client.get_vehicle_state(fallback_call, &self.vehicle)
            }
            (result, _) => result,
        }
    }

    /// Returns the current pose, without a stamp. Every mode implements this call.
    pub fn read_unstamped_pose<S: Read + Write>(
        &self,
        client: &mut Client<S>,
    ) -> Result<Transform<World, Body>, RpcError> {
        self.to_world_pose(client.get_vehicle_pose(&self.vehicle)?)
    }

    fn to_world_pose(&self, pose: Pose) -> Result<Transform<World, Body>, RpcError> {
        let make_error = || RpcError::Remote("the vehicle's pose is not finite".to_owned());
        pose.is_valid().then(|| pose.to_world(self.spawn_ned_m)).ok_or_else(make_error)
    }

    fn to_measured_motion(
        &self,
        world_from_body: &Transform<World, Body>,
        kinematics: Kinematics,
        imu: Option<ImuData>,
    ) -> MeasuredMotion {
        let convert = |vector: Option<Vector3r>, change_axes: fn(DVec3) -> DVec3| {
            vector.map(DVec3::from).filter(|vector| vector.is_finite()).map(change_axes)
        };
        let body_rate_rad_s = convert(kinematics.angular_velocity, flu_from_frd);
        let true_specific_force_m_s2 = convert(kinematics.linear_acceleration, enu_from_ned)
            .map(|world_m_s2| world_from_body.rotation.conjugate() * (world_m_s2 + REST_ACCELERATION_M_S2));
        MeasuredMotion {
            world_velocity_m_s: convert(kinematics.linear_velocity, enu_from_ned),
            body_rate_rad_s,
            gyroscope_rad_s: imu.map_or(body_rate_rad_s, |imu| convert(imu.angular_velocity, flu_from_frd)),
            accelerometer_m_s2: imu
                .map_or(true_specific_force_m_s2, |imu| convert(imu.linear_acceleration, flu_from_frd)),
            imu_variances: imu.and(self.imu_variances),
        }
    }
}

/// Returns `None`, and clears `is_available`, if the simulator lacks the method or the IMU. Any other error may be
/// temporary, so it does not cause a fallback to less accurate data.
fn call_if_available<T>(
    is_available: &AtomicBool,
    call: impl FnOnce() -> Result<T, RpcError>,
) -> Result<Option<T>, RpcError> {
    match is_available.load(Ordering::Relaxed).then(call).transpose() {
        Err(error) if error.is_unknown_method() || error.to_string().contains("No IMU with name") => {
            is_available.store(false, Ordering::Relaxed);
            Ok(None)
        }
        result => result,
    }
}
