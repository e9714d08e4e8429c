//! The geometry and colours of the 3D view.

pub mod colour;
pub mod colour_choice;
pub mod drawing;
pub mod frame_budget;
pub mod guides;
pub mod height_band;
pub mod occlusion_culling;
pub mod pane;
pub mod picking;
pub mod point_batch;
pub mod projection;
