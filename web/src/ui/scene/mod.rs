//! The 3D view. It renders only after a change.

mod colour_select;
pub mod context;
mod draw_list;
mod gestures;
mod height_band;
mod notice;
mod overlays;
mod picking;
mod render_loop;
mod renderer;
pub mod scene_view;
mod vehicle_labels;
