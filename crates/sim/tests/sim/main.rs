mod lidar;
mod support;
