//! The serialisation formats of ROS messages.

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Encoding {
    Ros1,
    /// The Common Data Representation of ROS 2.
    Cdr,
}
