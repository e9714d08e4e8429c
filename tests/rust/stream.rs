//! The binary stream of the real binary, read by an independent WebSocket client.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use futures_util::{SinkExt, StreamExt};
use glam::Vec3;
use lidarscope_core::sample::Sample;
use lidarscope_core::wire::{ClientMessage, ServerMessage, WireFrame};
use tokio::net::TcpStream;
use tokio_tungstenite::tungstenite::Message;
use tokio_tungstenite::{MaybeTlsStream, WebSocketStream};

const LIDAR: &str = "Drone1.Lidar1";
const TIMEOUT: Duration = Duration::from_secs(40);

struct Demo {
    process: Child,
    address: String,
}

struct Socket(WebSocketStream<MaybeTlsStream<TcpStream>>);

impl Demo {
    fn start() -> Self {
        let mut command = Command::new(env!("CARGO_BIN_EXE_lidarscope"));
        let mut process =
            command.args(["--listen", "127.0.0.1:0", "--no-open"]).stdout(Stdio::piped()).spawn().unwrap();
        let first_line = BufReader::new(process.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        Self { process, address: first_line.split_once("http://").unwrap().1.to_owned() }
    }

    async fn open(&self, query: &str) -> Socket {
        Socket(
            tokio_tungstenite::connect_async(format!("ws://{}ws?sensor={LIDAR}&{query}", self.address))
                .await
                .unwrap()
                .0,
        )
    }
}

impl Drop for Demo {
    fn drop(&mut self) {
        self.process.kill().unwrap();
        self.process.wait().unwrap();
    }
}

impl Socket {
    async fn receive_bytes(&mut self) -> bytes::Bytes {
        loop {
            let message = tokio::time::timeout(TIMEOUT, self.0.next()).await.unwrap().unwrap().unwrap();
            if !message.is_ping() {
                return message.into_data();
            }
        }
    }

    async fn receive_message(&mut self) -> ServerMessage {
        ServerMessage::decode(&self.receive_bytes().await).unwrap()
    }

    async fn receive_sample(&mut self) -> Box<Sample<WireFrame>> {
        loop {
            if let ServerMessage::Sample(sample) = self.receive_message().await {
                return sample;
            }
        }
    }

    async fn send(&mut self, message: ClientMessage) {
        self.0.send(Message::text(serde_json::to_string(&message).unwrap())).await.unwrap();
    }
}

#[tokio::test]
async fn binary_points_are_within_half_a_millimetre_of_the_exact_ones_in_json() {
    let demo = Demo::start();
    let (mut binary, mut json) = (demo.open("").await, demo.open("format=json&points=1").await);
    let (mut sample, mut text) = (binary.receive_sample().await, serde_json::Value::Null);
    while text["header"]["sequence"] != sample.header.sequence {
        if text["header"]["sequence"].as_u64() > Some(sample.header.sequence) {
            sample = binary.receive_sample().await;
        } else {
            text = serde_json::from_slice(&json.receive_bytes().await).unwrap();
        }
    }
    let exact: Vec<f32> = serde_json::from_value(text["points"].take()).unwrap();
    let (exact, rounded) =
        (bytemuck::cast_slice::<f32, Vec3>(&exact), sample.lidar().unwrap().newest.cloud.unpack().unwrap());
    assert!(exact.len() > 10_000 && exact.len() == rounded.len());
    // The demo's lidar sends ring by ring, an order that the stream keeps.
    assert!(exact.iter().zip(&rounded.points_m).all(|(exact, rounded)| exact.abs_diff_eq(*rounded, 0.0005)));
}

#[tokio::test]
async fn a_viewer_that_does_not_acknowledge_gets_two_deliveries_and_then_the_newest() {
    let demo = Demo::start();
    let mut viewer = demo.open("ack=1").await;
    let (mut received, mut sensors, mut server_sequence) = (Vec::new(), Vec::new(), 0);
    while received.last().is_none_or(|last| server_sequence < last + 15) {
        match viewer.receive_message().await {
            ServerMessage::Sample(sample) => received.push(sample.header.sequence),
            ServerMessage::State(state) => {
                state.sensor_changes.apply(&mut sensors);
                server_sequence = sensors.first().map_or(0, |lidar| lidar.header.sequence)
            }
            ServerMessage::Recalled(_) => panic!("no recall was requested"),
        }
    }
    assert!((2..=4).contains(&received.len()), "two deliveries of a slice or two, not {received:?}");
    for _ in &received {
        viewer.send(ClientMessage::Ack(LIDAR.to_owned())).await;
    }
    assert!(viewer.receive_sample().await.header.sequence >= server_sequence - 1);
}

#[tokio::test]
async fn a_retained_frame_is_recalled_by_its_time() {
    let demo = Demo::start();
    let mut viewer = demo.open("history=1").await;
    let [expected, ..] =
        [viewer.receive_sample().await, viewer.receive_sample().await, viewer.receive_sample().await];
    viewer.send(ClientMessage::Recall { unix_ms: expected.arrived_unix_ms }).await;
    let recalled = loop {
        if let ServerMessage::Recalled(recalled) = viewer.receive_message().await {
            break recalled;
        }
    };
    assert_eq!(recalled.samples[0].header, expected.header);
}
