//! The limits of the physics, and the errors that report them.

/// Far above any physical speed, in m/s or rad/s. Reaching it means that the input is extreme or the solver diverged.
pub const MAX_SPEED: f64 = 1e9;

/// The most pairs of collisions whose bounding boxes overlap. A pair in contact takes a few kilobytes.
pub const MAX_PAIRS: usize = 100_000;

/// The most vertices in all the convex hulls of dynamic meshes. A vertex takes a few hundred bytes.
pub const MAX_HULL_VERTICES: usize = 1_000_000;

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum PhysicsError {
    #[error(
        "model {model:?} exceeded the speed limit of {MAX_SPEED:e} m/s or rad/s at {seconds:.3} s; \
         check its force, torque, initial velocity, mass and inertia"
    )]
    SpeedLimit { model: String, seconds: f64 },
    #[error(
        "overlapping collisions exceed the limit of {MAX_PAIRS} pairs: {collision} overlaps or nearly touches \
         at least {overlap_count} others, such as {other}; check that movable models do not share a pose"
    )]
    TooManyOverlaps { collision: String, other: String, overlap_count: usize },
    #[error(
        "the convex hulls of movable meshes exceed the limit of {MAX_HULL_VERTICES} vertices at {collision}; \
         make the models static, or use simpler meshes or fewer distinct scales"
    )]
    TooManyHullVertices { collision: String },
}
