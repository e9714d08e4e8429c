//! The address that the node listens on, and the host name that it advertises.

use std::net::{IpAddr, Ipv6Addr, SocketAddr};

use tokio::net::{TcpListener, lookup_host};

pub struct NodeAddress {
    pub listen_ip: IpAddr,
    pub host: String,
}

pub fn read_variable(name: &str) -> Option<String> {
    std::env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}

/// As in ROS, `ROS_HOSTNAME` takes precedence.
pub fn get_configured_host() -> Option<String> {
    read_variable("ROS_HOSTNAME").or_else(|| read_variable("ROS_IP"))
}

impl NodeAddress {
    /// `local_address` is this end of a connection to the master. ROS has no authentication, so the node
    /// listens only there, unless `configured_host` is another local address and the master is not on loopback.
    pub async fn resolve(local_address: SocketAddr, configured_host: Option<String>) -> Self {
        let master_interface = Self { listen_ip: local_address.ip(), host: local_address.ip().to_string() };
        let Some(host) = configured_host else { return master_interface };
        let resolved = lookup_host((host.as_str(), 0)).await.into_iter().flatten();
        let configured_ip = resolved.map(|address| address.ip()).min_by_key(IpAddr::is_ipv6);
        if local_address.ip().is_loopback() && !configured_ip.is_some_and(|ip| ip.is_loopback()) {
            tracing::warn!(
                "the ROS master is on loopback, so lidarscope listens only there and not as {host}; to reach \
                 other machines, give --ros1 the master's network address"
            );
            return master_interface;
        }
        let listen_ip = match configured_ip {
            Some(ip)
                if ip.is_loopback() == local_address.ip().is_loopback()
                    && TcpListener::bind((ip, 0)).await.is_ok() =>
            {
                ip
            }
            // The name is a gateway's, as in a container, or resolves to loopback only on this machine.
            _ => local_address.ip(),
        };
        Self { listen_ip, host }
    }

    pub fn to_uri(&self, port: u16) -> String {
        match self.host.parse::<Ipv6Addr>() {
            Ok(_) => format!("http://[{}]:{port}/", self.host),
            Err(_) => format!("http://{}:{port}/", self.host),
        }
    }
}
