//! The page's state and calculations. They use no browser API, so they also compile and are tested natively.

pub mod format;
pub mod health;
pub mod json;
pub mod lidar_view;
pub mod motion_curve;
pub mod notice;
pub mod numeric;
pub mod scan_plot;
pub mod scene;
pub mod sources;
pub mod store;
#[cfg(test)]
mod test_data;
pub mod timeline;
pub mod url_parameters;
pub mod view;
