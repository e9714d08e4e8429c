//! The identity and the topics of the node, shared by its servers and its output.

use std::sync::atomic::AtomicBool;

use super::master::Master;
use crate::outputs::topic_bus::TopicBus;

pub struct Node {
    pub name: String,
    /// The URI of the node's XML-RPC server.
    pub uri: String,
    pub host: String,
    pub tcpros_port: u16,
    pub master: Master,
    pub bus: TopicBus,
    pub uses_sim_time: AtomicBool,
}
