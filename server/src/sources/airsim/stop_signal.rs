//! Stops a thread that may be blocked in an RPC call.

use std::net::{Shutdown, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering};

use lidarscope_airsim::rpc::{Client, RpcError};
use parking_lot::Mutex;

#[derive(Default)]
pub struct StopSignal {
    is_set: AtomicBool,
    socket: Mutex<Option<TcpStream>>,
}

impl StopSignal {
    /// Runs `work` on a new connection, which [`Self::set`] closes.
    pub fn with_client<T, E: From<RpcError>>(
        &self,
        address: &str,
        work: impl FnOnce(&mut Client) -> Result<T, E>,
    ) -> Result<T, E> {
        let mut client = Client::connect(address)?;
        *self.socket.lock() = Some(client.stream().try_clone().map_err(RpcError::Io)?);
        let result = work(&mut client);
        self.socket.lock().take();
        result
    }

    pub fn set(&self) {
        self.is_set.store(true, Ordering::SeqCst);
        if let Some(socket) = &*self.socket.lock() {
            // This fails only if the peer has closed the connection already.
            socket.shutdown(Shutdown::Both).ok();
        }
    }

    pub fn is_set(&self) -> bool {
        self.is_set.load(Ordering::SeqCst)
    }
}
