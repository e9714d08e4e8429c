//! Requests to a running dashboard, given by the URL that it printed.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use axum::body::{Body, Bytes};
use axum::http::header::{AUTHORIZATION, HOST};
use axum::http::{HeaderMap, Request, StatusCode, Uri};
use hyper_util::rt::TokioIo;
use tokio::net::TcpStream;
use tokio_util::task::AbortOnDropHandle;

/// A dashboard sends its state about three times a second, and answers a request at once.
pub const RECEIVE_TIMEOUT: Duration = Duration::from_secs(10);

const MAX_RESPONSE_BYTES: usize = 256 << 20;

#[derive(clap::Args, Debug)]
pub struct TokenOption {
    /// The dashboard's token, unless the URL contains it
    #[arg(long, env = "LIDARSCOPE_TOKEN", hide_env_values = true)]
    token: Option<String>,
}

pub struct DashboardClient {
    url: Uri,
    /// The host and the port.
    pub authority: String,
    pub headers: HeaderMap,
}

impl DashboardClient {
    pub fn new(url: &str, TokenOption { token }: &TokenOption) -> Result<Self> {
        let url: Uri = url.parse().context("the dashboard's address is not a URL")?;
        ensure!(
            url.scheme_str() != Some("https"),
            "only plain HTTP is supported; give the address behind the proxy"
        );
        let authority = url.authority().context("the dashboard's address has no host")?;
        let authority = format!("{}:{}", authority.host(), authority.port_u16().unwrap_or(80));
        let url_token = form_urlencoded::parse(url.query().unwrap_or_default().as_bytes())
            .find(|(key, _)| key == "token");
        let mut headers = HeaderMap::new();
        if let Some(token) = token.as_deref().or(url_token.as_ref().map(|(_, token)| &**token)) {
            headers.insert(AUTHORIZATION, format!("Bearer {token}").parse()?);
        }
        Ok(Self { url, authority, headers })
    }

    /// Returns the absolute path of `route`, which is below the URL's own path behind a proxy.
    pub fn resolve_path(&self, route: &str) -> String {
        format!("{}/{route}", self.url.path().trim_end_matches('/'))
    }

    pub fn check_status(&self, status: StatusCode) -> Result<()> {
        ensure!(
            status.is_success(),
            "{} refused with {status}; check the address and --token",
            self.authority
        );
        Ok(())
    }

    pub fn describe_unreachable(&self) -> String {
        format!("cannot reach a dashboard at {}", self.authority)
    }

    pub async fn get(&self, route: &str) -> Result<Bytes> {
        let send = async {
            let stream =
                TcpStream::connect(&self.authority).await.with_context(|| self.describe_unreachable())?;
            let (mut sender, connection) =
                hyper::client::conn::http1::handshake(TokioIo::new(stream)).await?;
            let _connection = AbortOnDropHandle::new(tokio::spawn(connection));
            let mut request =
                Request::get(self.resolve_path(route)).header(HOST, &self.authority).body(String::new())?;
            request.headers_mut().extend(self.headers.clone());
            let response = sender.send_request(request).await?;
            self.check_status(response.status())?;
            Ok(axum::body::to_bytes(Body::new(response.into_body()), MAX_RESPONSE_BYTES).await?)
        };
        tokio::time::timeout(RECEIVE_TIMEOUT, send).await.with_context(|| self.describe_unreachable())?
    }
}
