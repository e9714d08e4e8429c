//! Drives a simulation from the system clock and serves it on a TCP port.

use std::io::{self, BufReader, BufWriter, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream, ToSocketAddrs};
use std::sync::{Arc, Weak};
use std::thread;
use std::time::{Duration, Instant};

use parking_lot::{MappedMutexGuard, Mutex, MutexGuard};

use crate::rpc::{Reply, Request, Response};
use crate::simulation::Simulation;

/// The dashboard opens one connection per vehicle and lidar, of which there are at most 256.
const MAX_CLIENTS: usize = 512;
/// A vehicle runs at most one command at a time, so only a client that reads no replies approaches this limit.
const MAX_PENDING_REPLIES: usize = 512;
const WRITE_TIMEOUT: Duration = Duration::from_secs(30);

/// The interval at which the simulation advances between requests. Each request also advances it.
const IDLE_INTERVAL: Duration = Duration::from_millis(20);
/// Lag beyond this, or beyond what can be simulated within `CATCH_UP_BUDGET`, is discarded. On an overloaded
/// machine the clock therefore slows down instead of skipping slices that no client could have read.
const MAX_CATCH_UP: Duration = Duration::from_millis(60);
const CATCH_UP_BUDGET: Duration = Duration::from_millis(20);
const SIMULATED_CHUNK: Duration = Duration::from_millis(10);

/// Runs until it is dropped.
pub struct Runner {
    clocked: Arc<Mutex<ClockedSimulation>>,
    address: SocketAddr,
}

struct ClockedSimulation {
    simulation: Simulation,
    advanced_at: Instant,
}

impl Runner {
    pub fn start(simulation: Simulation, address: impl ToSocketAddrs) -> io::Result<Self> {
        let listener = TcpListener::bind(address)?;
        let mut address = listener.local_addr()?;
        match address {
            SocketAddr::V4(any) if any.ip().is_unspecified() => {
                address.set_ip(std::net::Ipv4Addr::LOCALHOST.into())
            }
            SocketAddr::V6(any) if any.ip().is_unspecified() => {
                address.set_ip(std::net::Ipv6Addr::LOCALHOST.into())
            }
            _ => {}
        }
        let clocked = Arc::new(Mutex::new(ClockedSimulation { simulation, advanced_at: Instant::now() }));
        let (for_clock, for_listener) = (Arc::downgrade(&clocked), Arc::downgrade(&clocked));
        thread::Builder::new().name("sim clock".into()).spawn(move || {
            while for_clock.upgrade().map(|clocked| drop(lock_and_advance(&clocked))).is_some() {
                thread::sleep(IDLE_INTERVAL);
            }
        })?;
        thread::Builder::new()
            .name("sim listener".into())
            .spawn(move || accept_clients(&listener, &for_listener))?;
        Ok(Self { clocked, address })
    }

    /// The address at which a local client can connect.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Locks the simulation and advances it to the current time.
    pub fn simulation(&self) -> MappedMutexGuard<'_, Simulation> {
        lock_and_advance(&self.clocked)
    }
}

fn lock_and_advance(clocked: &Mutex<ClockedSimulation>) -> MappedMutexGuard<'_, Simulation> {
    MutexGuard::map(clocked.lock(), |ClockedSimulation { simulation, advanced_at }| {
        let now = Instant::now();
        let mut lag = (now - std::mem::replace(advanced_at, now)).min(MAX_CATCH_UP);
        let chunk = SIMULATED_CHUNK.div_f64(simulation.clock_speed());
        while !lag.is_zero() && now.elapsed() < CATCH_UP_BUDGET {
            simulation.advance(lag.min(chunk));
            lag = lag.saturating_sub(chunk);
        }
        simulation
    })
}

fn accept_clients(listener: &TcpListener, clocked: &Weak<Mutex<ClockedSimulation>>) {
    let client_permits = Arc::new(());
    for stream in listener.incoming().take_while(|_| clocked.strong_count() > 0) {
        let (client_permit, clocked) = (client_permits.clone(), clocked.clone());
        let started = stream.and_then(|stream| {
            if Arc::strong_count(&client_permit) > MAX_CLIENTS + 1 {
                return Err(io::Error::other(format!("the limit of {MAX_CLIENTS} clients is reached")));
            }
            thread::Builder::new().name("sim client".into()).spawn(move || {
                if let Err(error) = serve_client(&stream, &clocked) {
                    tracing::warn!("the simulator closed a connection: {error}");
                }
                // Otherwise the thread of a pending reply would keep the socket open.
                let _ = stream.shutdown(Shutdown::Both);
                drop(client_permit);
            })
        });
        if let Err(error) = started {
            tracing::warn!("the simulator refused a connection: {error}");
            thread::sleep(IDLE_INTERVAL);
        }
    }
}

fn serve_client(stream: &TcpStream, clocked: &Weak<Mutex<ClockedSimulation>>) -> io::Result<()> {
    stream.set_nodelay(true)?;
    stream.set_write_timeout(Some(WRITE_TIMEOUT))?;
    let writer = Arc::new(Mutex::new(BufWriter::new(stream.try_clone()?)));
    let mut reader = BufReader::new(stream);
    while let Some(request) = Request::read(&mut reader).map_err(io::Error::other)? {
        let Some(clocked) = clocked.upgrade() else { break };
        let mut simulation = lock_and_advance(&clocked);
        let (response, delay) = (simulation.handle_request(&request), simulation.get_link_delay(&request));
        drop(simulation);
        match response {
            Response::Immediate(reply) if send_reply(&reply, delay, &writer).is_err() => break,
            Response::Deferred(_) if Arc::strong_count(&writer) > MAX_PENDING_REPLIES => {
                return Err(io::Error::other(format!(
                    "the client reached the limit of {MAX_PENDING_REPLIES} pending replies"
                )));
            }
            Response::Deferred(pending) => {
                let writer = writer.clone();
                thread::Builder::new()
                    .name("sim move".into())
                    .spawn(move || send_reply(&pending.wait(), delay, &writer))?;
            }
            Response::Immediate(_) | Response::NoReply => {}
        }
    }
    Ok(())
}

fn send_reply(reply: &Reply, delay: Duration, writer: &Mutex<BufWriter<TcpStream>>) -> io::Result<()> {
    thread::sleep(delay);
    let mut writer = writer.lock();
    reply.write_to(&mut *writer)?;
    writer.flush()
}
