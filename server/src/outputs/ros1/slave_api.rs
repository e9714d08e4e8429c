//! The XML-RPC calls that other nodes and the master make to a node: ROS's "slave API".

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::{DefaultBodyLimit, State};
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::IntoResponse;
use axum::routing::post;
use dxr::{MethodCall, MethodResponse, TryToValue, Value};
use lidarscope_formats::ros::Encoding;
use tokio::net::TcpListener;

use super::master::{SUCCESS, is_nesting_bounded};
use super::node::Node;
use crate::network::serve_http;

/// A call contains a topic name and a short list of protocols.
const MAX_CALL_BYTES: usize = 4096;
const SEND_TIMEOUT: Duration = Duration::from_secs(10);
const FAILURE: i32 = 0;

pub async fn serve(listener: TcpListener, node: Arc<Node>) {
    let app = Router::new()
        .fallback(post(handle_call))
        .layer(DefaultBodyLimit::max(MAX_CALL_BYTES))
        .with_state(node);
    serve_http(listener, app, SEND_TIMEOUT).await;
}

async fn handle_call(
    State(node): State<Arc<Node>>,
    headers: HeaderMap,
    xml: String,
) -> Result<impl IntoResponse, StatusCode> {
    // No node sends an Origin, and every web page that posts does.
    if headers.contains_key(header::ORIGIN) {
        return Err(StatusCode::FORBIDDEN);
    }
    let call = is_nesting_bounded(&xml)
        .then(|| MethodCall::from_xml(&xml).ok())
        .flatten()
        .ok_or(StatusCode::BAD_REQUEST)?;
    let reply = build_reply(&node, &call).and_then(|value| MethodResponse { value }.to_xml());
    let reply = reply.map_err(|_| StatusCode::INTERNAL_SERVER_ERROR)?;
    Ok(([(header::CONTENT_TYPE, "text/xml")], format!("<?xml version=\"1.0\"?>\n{reply}")))
}

fn build_success(value: impl TryToValue) -> Result<Value, dxr::Error> {
    (SUCCESS, "ok", value).try_to_value()
}

fn build_reply(node: &Node, call: &MethodCall) -> Result<Value, dxr::Error> {
    let build_failure = |cause: &str| (FAILURE, cause, 0).try_to_value();
    match (&*call.name, call.params.get(1)) {
        ("requestTopic", Some(Value::String(topic))) if node.bus.find_topic(topic).is_some() => {
            build_success(("TCPROS", node.host.as_str(), i32::from(node.tcpros_port)))
        }
        ("requestTopic", _) => build_failure("this node does not publish that topic"),
        ("getPid", _) => build_success(std::process::id() as i32),
        ("getMasterUri", _) => build_success(node.master.to_string()),
        ("getPublications", _) => {
            let topics = node.bus.watch_topics().borrow().clone();
            build_success(Vec::from_iter(
                topics.iter().map(|topic| (topic.name.clone(), topic.spec.format_type_name(Encoding::Ros1))),
            ))
        }
        ("getSubscriptions" | "getBusInfo", _) => build_success(Vec::<i32>::new()),
        ("shutdown", _) => {
            build_failure("lidarscope is stopped with Ctrl-C, which also closes its recording")
        }
        _ => build_failure("this node only publishes"),
    }
}
