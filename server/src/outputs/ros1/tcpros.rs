//! TCPROS: a subscriber connects, both sides send a header, and messages follow, each after its length.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, ensure};
use bytes::Buf;
use lidarscope_formats::ros::Encoding;
use lidarscope_formats::ros::fields::Fields;
use tokio::io::{AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio::time::timeout;

use super::node::Node;
use crate::network::accept_connection;
use crate::outputs::topic_bus::TopicInfo;

const MAX_SUBSCRIBERS: usize = 512;
/// rospy sends the message's whole definition, including its comments.
const MAX_HEADER_BYTES: u32 = 64 << 10;
const HEADER_TIMEOUT: Duration = Duration::from_secs(10);

pub async fn serve(listener: TcpListener, node: Arc<Node>) {
    let mut subscribers = JoinSet::new();
    loop {
        let socket = accept_connection(&listener).await;
        while subscribers.try_join_next().is_some() {}
        if subscribers.len() >= MAX_SUBSCRIBERS {
            tracing::warn!("a ROS subscriber was refused: the limit is {MAX_SUBSCRIBERS}");
            continue;
        }
        let node = Arc::clone(&node);
        subscribers.spawn(async move {
            if let Err(error) = serve_subscriber(socket, &node).await {
                tracing::debug!("a ROS subscriber disconnected: {error}");
            }
        });
    }
}

async fn serve_subscriber(mut socket: TcpStream, node: &Node) -> anyhow::Result<()> {
    let topic = match timeout(HEADER_TIMEOUT, read_requested_topic(&mut socket, node)).await? {
        Ok(topic) => topic,
        Err(error) => {
            return send_frame(&mut socket, &Fields::encode(&[("error", &error.to_string())])).await;
        }
    };
    let header = Fields::encode::<&str>(&[
        ("callerid", &node.name),
        ("topic", &topic.name),
        ("type", &topic.spec.format_type_name(Encoding::Ros1)),
        ("md5sum", &topic.spec.compute_md5sum()),
        ("message_definition", &topic.spec.format_definition(Encoding::Ros1)),
        ("latching", if topic.is_latched { "1" } else { "0" }),
    ]);
    send_frame(&mut socket, &header).await?;

    let queue = node.bus.create_queue();
    node.bus.subscribe(&topic.name, &queue, 0);
    loop {
        tokio::select! {
            message = queue.receive() => send_frame(&mut socket, &message.encode().await).await?,
            // A subscriber sends nothing more, so this means that it has disconnected.
            _ = socket.read_u8() => return Ok(()),
        }
    }
}

async fn read_requested_topic(socket: &mut TcpStream, node: &Node) -> anyhow::Result<TopicInfo> {
    let length = socket.read_u32_le().await?;
    ensure!(length <= MAX_HEADER_BYTES, "the header is {length} bytes long; the limit is {MAX_HEADER_BYTES}");
    let mut header = vec![0; length as usize];
    socket.read_exact(&mut header).await?;
    let header = Fields::parse(&header)?;
    let (name, md5sum) = (header.get_text("topic")?, header.get_text("md5sum")?);
    let topic = node.bus.find_topic(&name).with_context(|| format!("{name} is not published here"))?;
    ensure!(
        md5sum == "*" || md5sum == topic.spec.compute_md5sum(),
        "{name} is a {}, not the requested type",
        topic.spec.format_type_name(Encoding::Ros1)
    );
    Ok(topic)
}

async fn send_frame(socket: &mut (impl AsyncWrite + Unpin), bytes: &[u8]) -> anyhow::Result<()> {
    let length = u32::try_from(bytes.len())?.to_le_bytes();
    Ok(socket.write_all_buf(&mut Buf::chain(&length[..], bytes)).await?)
}
