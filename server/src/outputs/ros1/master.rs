//! Calls to the ROS master, which speaks XML-RPC over HTTP.

use std::time::Duration;

use anyhow::{Context, bail, ensure};
use axum::body::Body;
use axum::http::{Request, Uri, header};
use dxr::{MethodCall, MethodResponse, Value};
use hyper_util::rt::TokioIo;
use tokio::net::{TcpStream, lookup_host};
use tokio_util::task::AbortOnDropHandle;

const DEFAULT_PORT: u16 = 11311;
const CALL_TIMEOUT: Duration = Duration::from_secs(5);
const MAX_REPLY_BYTES: usize = 1 << 20;
/// No call or reply that the node handles has more than a few arrays.
const MAX_CONTAINERS: usize = 16;
pub const SUCCESS: i32 = 1;

/// The XML-RPC parser recurses, so the nesting of its input must be bounded.
pub fn is_nesting_bounded(xml: &str) -> bool {
    xml.matches("<array").count() + xml.matches("<struct").count() <= MAX_CONTAINERS
}

#[derive(Clone)]
pub struct Master {
    /// `host:port`
    authority: String,
}

impl std::fmt::Display for Master {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(formatter, "http://{}/", self.authority)
    }
}

impl Master {
    /// The scheme and the port are optional.
    pub fn new(text: &str) -> anyhow::Result<Self> {
        let describe_error =
            || format!("{text:?} is not a ROS master's address, such as http://localhost:11311");
        let uri: Uri = if text.contains("://") { text.parse() } else { format!("http://{text}").parse() }
            .with_context(describe_error)?;
        let authority =
            uri.authority().filter(|_| uri.scheme_str() == Some("http")).with_context(describe_error)?;
        ensure!(authority.port_u16().is_some() || authority.as_str() == authority.host(), describe_error());
        Ok(Self {
            authority: format!("{}:{}", authority.host(), authority.port_u16().unwrap_or(DEFAULT_PORT)),
        })
    }

    pub async fn connect(&self) -> anyhow::Result<TcpStream> {
        let mut addresses: Vec<_> = lookup_host(&self.authority).await?.collect();
        // ROS is IPv4 by default, and Windows takes seconds to refuse a connection to ::1.
        addresses.sort_by_key(|address| address.is_ipv6());
        Ok(tokio::time::timeout(CALL_TIMEOUT, TcpStream::connect(&*addresses))
            .await
            .context("the call timed out")??)
    }

    /// The outer error is a transport error. The inner one is the master's, such as for an unknown name.
    pub async fn call(&self, method: &str, arguments: &[&str]) -> anyhow::Result<Result<Value, String>> {
        let params = arguments.iter().map(|&argument| Value::String(argument.to_owned())).collect();
        let request = MethodCall { name: method.into(), params }.to_xml()?;
        let reply =
            tokio::time::timeout(CALL_TIMEOUT, self.post(request)).await.context("the call timed out")??;
        let reply = is_nesting_bounded(&reply)
            .then(|| MethodResponse::from_xml(&reply).ok())
            .flatten()
            .and_then(|reply| dxr::TryFromValue::try_from_value(&reply.value).ok());
        let Some((code, text, value)): Option<(i32, String, Value)> = reply else {
            bail!("the server is not a ROS master");
        };
        Ok(if code == SUCCESS { Ok(value) } else { Err(text) })
    }

    pub async fn uses_sim_time(&self, caller: &str) -> anyhow::Result<bool> {
        let value = self.call("getParam", &[caller, "/use_sim_time"]).await?;
        Ok(matches!(value, Ok(Value::Boolean(true) | Value::Integer(1))))
    }

    async fn post(&self, xml: String) -> anyhow::Result<String> {
        let (mut sender, connection) =
            hyper::client::conn::http1::handshake(TokioIo::new(self.connect().await?)).await?;
        let _connection = AbortOnDropHandle::new(tokio::spawn(connection));
        let request =
            Request::post("/").header(header::HOST, &self.authority).header(header::CONTENT_TYPE, "text/xml");
        let response = sender.send_request(request.body(xml)?).await?;
        let body = axum::body::to_bytes(Body::new(response.into_body()), MAX_REPLY_BYTES).await?;
        Ok(encoding_rs::UTF_8.decode(&body).0.into_owned())
    }
}
