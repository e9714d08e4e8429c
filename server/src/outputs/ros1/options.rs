//! The flags of the ROS 1 output.

use lidarscope_formats::ros::mapping::TfRoot;

#[derive(clap::Args, Clone, Debug)]
#[command(next_help_heading = "ROS 1", about = None, long_about = None)]
pub struct Ros1Options {
    /// Publish to a ROS 1 master [default: ROS_MASTER_URI, else http://localhost:11311]
    #[arg(long = "ros1", value_name = "MASTER_URI", num_args = 0..=1, default_missing_value = "")]
    pub master_uri: Option<String>,
    /// Rename a topic (/scan:=/base_scan) or a frame (Drone1/base_link:=base_link)
    #[arg(long = "ros1-remap", value_name = "FROM:=TO", value_parser = parse_remapping)]
    pub remappings: Vec<(String, String)>,
    /// The root of the published transforms: odom leaves map to your localiser, base-link leaves odom to you as well
    #[arg(long = "ros1-tf", value_name = "FRAME", default_value = "map")]
    pub tf_root: TfRootArg,
}

#[derive(clap::ValueEnum, Clone, Copy, Debug)]
pub enum TfRootArg {
    Map,
    Odom,
    BaseLink,
    Off,
}

impl From<TfRootArg> for TfRoot {
    fn from(root: TfRootArg) -> Self {
        match root {
            TfRootArg::Map => Self::Map,
            TfRootArg::Odom => Self::Odom,
            TfRootArg::BaseLink => Self::BaseLink,
            TfRootArg::Off => Self::Disabled,
        }
    }
}

fn parse_remapping(text: &str) -> Result<(String, String), &'static str> {
    let pair = text.split_once(":=").or(text.split_once('='));
    let (from, to) = pair.filter(|(from, to)| !from.is_empty() && !to.is_empty()).ok_or("write FROM:=TO")?;
    if !from.starts_with('/') {
        return Ok((from.to_owned(), to.to_owned()));
    }
    let to = to.trim_start_matches('/');
    let is_legal = to.starts_with(|first: char| first.is_ascii_alphabetic())
        && to.chars().all(|character| character.is_ascii_alphanumeric() || "_/".contains(character));
    is_legal
        .then(|| (from.to_owned(), format!("/{to}")))
        .ok_or("a topic starts with a letter, and has only letters, digits, _ and /")
}
