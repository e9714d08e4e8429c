//! 2D plots of the scan. They share their scale, and share the hovered beam with the scene.

mod canvas;
mod plot;
pub mod polar;
pub mod ranges;
