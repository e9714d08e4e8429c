//! A loaded world: its models, their initial poses and their surface parameters.
//!
//! All coordinates are ENU. The world is immutable during a simulation, so a reset rebuilds the state from it.

mod inertial;
mod mesh;
mod shape;
mod solid;
mod surface;

use glam::DVec3;
pub use parry3d_f64::math::Pose;

pub use inertial::Inertial;
pub use mesh::ScaledMesh;
pub use shape::Shape;
pub use solid::Solid;
pub use surface::Surface;

#[derive(Clone, Debug)]
pub struct World {
    pub name: String,
    pub gravity_mps2: DVec3,
    pub solver: SolverSettings,
    /// Includes nested models, each after its parent.
    pub models: Vec<Model>,
    pub links: Vec<Link>,
    pub collisions: Vec<Part>,
    /// Loaded only if the world has a GPU lidar.
    pub visuals: Vec<Part>,
    pub sensors: Vec<RaySensor>,
    pub warnings: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct SolverSettings {
    pub step_s: f64,
    pub iterations: u32,
    pub friction: FrictionModel,
    pub max_correcting_speed_mps: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FrictionModel {
    /// Each tangent direction has its own limit, so friction along a diagonal is stronger by √2.
    Pyramid,
    Cone,
}

#[derive(Clone, Debug)]
pub struct Model {
    /// Scoped, as `outer::inner`.
    pub name: String,
    /// The index of the top-level model that contains this one, which may be itself.
    pub top_level: usize,
    pub world_from_model: Pose,
    /// The link that the model's frame moves with.
    pub canonical_link: Option<usize>,
    pub segmentation_id: i32,
}

#[derive(Clone, Debug)]
pub struct Link {
    pub name: String,
    /// The index of the top-level model that contains the link.
    pub model: usize,
    pub world_from_link: Pose,
    /// The lowest index among the links that joints weld this one to, itself included.
    pub weld_root: usize,
    pub inertial: Inertial,
    /// The initial velocity of the link's origin, in world axes.
    pub velocity: Twist,
    pub is_static: bool,
    pub has_gravity: bool,
    pub self_collide: bool,
    pub can_sleep: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Twist {
    pub linear_mps: DVec3,
    pub angular_radps: DVec3,
}

/// A collision or a visual.
#[derive(Clone, Debug)]
pub struct Part {
    /// Scoped, as `model::link::part`.
    pub name: String,
    pub link: usize,
    pub link_from_part: Pose,
    pub shape: Shape,
    pub surface: Surface,
    /// SDF's `laser_retro`.
    pub intensity: f32,
    pub visibility_flags: u32,
}

/// An SDF `ray` or `lidar` sensor.
#[derive(Clone, Debug)]
pub struct RaySensor {
    pub name: String,
    pub link: usize,
    pub link_from_sensor: Pose,
    pub sensed_geometry: SensedGeometry,
    pub horizontal: AngleRange,
    pub vertical: AngleRange,
    pub range_min_m: f64,
    pub range_max_m: f64,
    pub rate_hz: f64,
    pub noise_mean_m: f64,
    pub noise_stddev_m: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SensedGeometry {
    Collisions,
    Visuals { mask: u32 },
}

/// Evenly spaced angles that include both ends.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct AngleRange {
    pub rays: u32,
    pub min_rad: f64,
    pub max_rad: f64,
}

impl AngleRange {
    pub fn angle_rad(&self, ray: u32) -> f64 {
        self.min_rad + f64::from(ray) * (self.max_rad - self.min_rad) / f64::from(self.rays.max(2) - 1)
    }

    pub fn angles_rad(&self) -> Vec<f64> {
        (0..self.rays).map(|ray| self.angle_rad(ray)).collect()
    }
}

/// A horizontal, obstacle-free circle around the origin.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Tour {
    pub radius_m: f64,
    pub height_m: f64,
    pub speed_mps: f64,
}

impl World {
    pub fn find_model(&self, name: &str) -> Option<usize> {
        self.models.iter().position(|model| model.name == name)
    }

    /// Returns the initial pose of a collision or a visual.
    pub fn world_from_part(&self, part: &Part) -> Pose {
        self.links[part.link].world_from_link * part.link_from_part
    }
}

/// Hashes an object's name to its id in a lidar's `segmentation`. Only letters are hashed, so `tree_1` and
/// `tree_2` share an id.
pub fn segmentation_id(name: &str) -> i32 {
    let letters = name.chars().filter(|c| c.is_alphabetic()).flat_map(char::to_lowercase);
    letters.fold(0, |id, letter| (id * 31 + letter as i32) % 255) + 1
}
