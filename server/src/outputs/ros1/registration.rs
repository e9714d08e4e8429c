//! Starts the node, and keeps it registered with the master.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use anyhow::Context;
use lidarscope_formats::ros::Encoding;
use lidarscope_hub::{Hub, OutputHandle, ServiceHandle};
use tokio::net::TcpListener;
use tokio::sync::oneshot;
use tokio_util::task::AbortOnDropHandle;

use super::address::{NodeAddress, get_configured_host, read_variable};
use super::master::Master;
use super::node::Node;
use super::options::Ros1Options;
use super::output::{OUTPUT_NAME, Ros1Output};
use super::{slave_api, tcpros};
use crate::outputs::topic_bus::TopicBus;

const POLL_INTERVAL: Duration = Duration::from_millis(500);
/// Bounds the shutdown if the master does not answer.
const UNREGISTER_TIMEOUT: Duration = Duration::from_secs(2);
/// Holds several large clouds, so that `rosbag record` loses none during a slow write.
const MAX_BACKLOG_BYTES: usize = 32 << 20;

/// Returns `None` without `--ros1`. Stopping the service unregisters the node. Requires a tokio runtime.
pub fn start_node(hub: &Arc<Hub>, options: &Ros1Options) -> anyhow::Result<Option<ServiceHandle>> {
    let Some(given_uri) = options.master_uri.clone() else { return Ok(None) };
    let uri = Some(given_uri).filter(|uri| !uri.is_empty()).or_else(|| read_variable("ROS_MASTER_URI"));
    let master = Master::new(uri.as_deref().unwrap_or("localhost"))?;
    let (stop_sender, stop_receiver) = oneshot::channel::<()>();
    let (hub, options, runtime) = (Arc::clone(hub), options.clone(), tokio::runtime::Handle::current());
    let run = async move {
        let mut node = None;
        tokio::select! {
            _ = stop_receiver => {}
            () = maintain_registration(&hub, &options, master, &mut node) => {}
        }
        if let Some(node) = node {
            tokio::time::timeout(UNREGISTER_TIMEOUT, node.unregister()).await.ok();
        }
        Ok(())
    };
    ServiceHandle::spawn("ros1 node", move || runtime.block_on(run), move || drop(stop_sender)).map(Some)
}

/// Waits for a master that starts late, and registers again with one that has restarted. Never returns.
async fn maintain_registration(
    hub: &Arc<Hub>,
    options: &Ros1Options,
    master: Master,
    node: &mut Option<RegisteredNode>,
) {
    let mut last_message = String::new();
    loop {
        let result = match node {
            Some(node) => node.register_topics().await,
            None => {
                RegisteredNode::start(hub, options, master.clone()).await.map(|started| *node = Some(started))
            }
        };
        let message = match &result {
            Ok(()) => format!("publishing to the ROS master at {master}"),
            Err(error) => format!("waiting for the ROS master at {master}: {error:#}"),
        };
        match (message != last_message, result.is_ok()) {
            (true, true) => tracing::info!("{message}"),
            (true, false) => tracing::warn!("{message}"),
            (false, _) => {}
        }
        last_message = message;
        tokio::time::sleep(POLL_INTERVAL).await;
    }
}

struct RegisteredNode {
    node: Arc<Node>,
    /// The number of the bus's topics that the master knows.
    registered_count: usize,
    _servers: [AbortOnDropHandle<()>; 2],
    _output: OutputHandle,
}

impl RegisteredNode {
    async fn start(hub: &Arc<Hub>, options: &Ros1Options, master: Master) -> anyhow::Result<Self> {
        // No message is stamped before it is known which clock ROS uses.
        let uses_sim_time = master.uses_sim_time("/lidarscope").await?.into();
        let address =
            NodeAddress::resolve(master.connect().await?.local_addr()?, get_configured_host()).await;
        let listen = async || TcpListener::bind((address.listen_ip, 0)).await.context("cannot listen");
        let (xmlrpc_listener, tcpros_listener) = (listen().await?, listen().await?);
        let port = xmlrpc_listener.local_addr()?.port();
        let node = Arc::new(Node {
            // The master evicts a node when another takes its name, and two dashboards may run at once.
            name: format!("/lidarscope_{port}"),
            uri: address.to_uri(port),
            host: address.host,
            tcpros_port: tcpros_listener.local_addr()?.port(),
            master,
            bus: TopicBus::new(Encoding::Ros1, MAX_BACKLOG_BYTES, hub.get_loss_counter(OUTPUT_NAME)),
            uses_sim_time,
        });
        let output = hub.start_output(Ros1Output::new(hub, &node, options))?;
        let servers = [
            tokio::spawn(slave_api::serve(xmlrpc_listener, Arc::clone(&node))),
            tokio::spawn(tcpros::serve(tcpros_listener, Arc::clone(&node))),
        ];
        Ok(Self { node, registered_count: 0, _servers: servers.map(AbortOnDropHandle::new), _output: output })
    }

    async fn register_topics(&mut self) -> anyhow::Result<()> {
        let Node { name, uri, master, bus, uses_sim_time, .. } = &*self.node;
        uses_sim_time.store(master.uses_sim_time(name).await?, Ordering::Relaxed);
        if master.call("lookupNode", &[name, name]).await?.is_err() {
            self.registered_count = 0;
        }
        let topics = bus.watch_topics().borrow()[self.registered_count..].to_vec();
        for topic in topics {
            let type_name = topic.spec.format_type_name(Encoding::Ros1);
            let arguments = [name, &topic.name, &type_name, uri].map(String::as_str);
            master.call("registerPublisher", &arguments).await?.map_err(anyhow::Error::msg)?;
            self.registered_count += 1;
        }
        Ok(())
    }

    async fn unregister(self) {
        let Node { name, uri, master, bus, .. } = &*self.node;
        let topics = bus.watch_topics().borrow().clone();
        for topic in topics {
            if master.call("unregisterPublisher", &[name, &topic.name, uri]).await.is_err() {
                return;
            }
        }
    }
}
