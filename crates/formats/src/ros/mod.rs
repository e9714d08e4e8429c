//! ROS messages, in the encodings of ROS 1 and ROS 2.

mod channel_evidence;
mod convert;
mod definition;
mod encoding;
pub mod fields;
mod livox;
pub mod mapping;
pub mod msg;
mod point_cloud;
mod sample;
mod stamps;
pub mod tf;
mod wire;

pub use channel_evidence::ChannelEvidence;
pub use definition::Spec;
pub use encoding::Encoding;
pub use sample::{CloudData, SampleData, SampleMessage, SampleType};
pub use stamps::StampConverter;
pub use wire::Message;
