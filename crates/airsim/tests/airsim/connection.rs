//! Address selection, and reply deadlines in virtual time.

use std::assert_matches;
use std::cell::Cell;
use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, Ipv6Addr, TcpListener};
use std::time::{Duration, Instant};

use lidarscope_airsim::rpc::{Client, MIN_REPLY_BYTES_PER_S, RpcError};
use serde_json::json;

use crate::parse_lidar;

thread_local! {
    static NOW: Cell<Instant> = Cell::new(Instant::now());
}

/// Replies to every request with a cloud of 100,000 points. Each read takes one virtual second.
struct SlowStream {
    /// The length of each read, given the offset in the reply.
    get_read_len: Box<dyn Fn(u64) -> usize>,
    reply: io::Cursor<Vec<u8>>,
}

impl Read for SlowStream {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        NOW.set(NOW.get() + Duration::from_secs(1));
        let len = buffer.len().min((self.get_read_len)(self.reply.position()));
        self.reply.read(&mut buffer[..len])
    }
}

impl Write for SlowStream {
    fn write(&mut self, request: &[u8]) -> io::Result<usize> {
        let id = request[2];
        self.reply = io::Cursor::new(rmp_serde::to_vec(&(1, id, (), (7, vec![1.5_f32; 300_000]))).unwrap());
        Ok(request.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn make_client(get_read_len: impl Fn(u64) -> usize + 'static) -> Client<SlowStream> {
    let stream = SlowStream { get_read_len: Box::new(get_read_len), reply: io::Cursor::default() };
    Client::with_clock(stream, || NOW.get())
}

#[test]
fn a_reply_that_slows_to_a_byte_a_second_fails_within_seconds() {
    let lidar = parse_lidar(json!({}));
    for fast_bytes in (0..16).chain([1 << 20]) {
        let mut client = make_client(move |offset| fast_bytes.max(offset + 1) as usize - offset as usize);
        let started_at = NOW.get();
        assert_matches!(client.get_lidar_data(&lidar, "").err(), Some(RpcError::TooSlow), "{fast_bytes}");
        assert!(NOW.get() - started_at <= Duration::from_secs(10), "{fast_bytes}");
    }
}

#[test]
fn a_large_reply_succeeds_at_the_minimum_rate_and_fails_at_half_of_it() {
    let (lidar, min_rate) = (parse_lidar(json!({})), MIN_REPLY_BYTES_PER_S as usize);
    let mut client = make_client(move |_| min_rate);
    for _ in 0..2 {
        assert_eq!(client.get_lidar_data(&lidar, "").unwrap().into_cloud(&lidar).unwrap().len(), 100_000);
        // The time between calls does not count towards a deadline.
        NOW.set(NOW.get() + Duration::from_secs(3600));
    }
    let error = make_client(move |_| min_rate / 2).get_lidar_data(&lidar, "").err().unwrap();
    assert_eq!(error.to_string(), "the reply is too slow: it fell 5 s behind the minimum rate of 16 KB/s");
}

#[test]
fn ipv4_is_tried_before_ipv6() {
    let ipv4 = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
    // A host without IPv6 has no order to test.
    let Ok(ipv6) = TcpListener::bind((Ipv6Addr::LOCALHOST, 0)) else { return };
    let addresses = [&ipv6, &ipv4].map(|listener| listener.local_addr().unwrap());
    let _client = Client::connect(&addresses[..]).unwrap();
    ipv6.set_nonblocking(true).unwrap();
    assert_eq!(ipv6.accept().unwrap_err().kind(), io::ErrorKind::WouldBlock);
    ipv4.accept().unwrap();
}
