//! A thread and a connection for one poller, so that a slow or failing sensor does not affect the others.

use std::io::{ErrorKind, Read, Write};
use std::net::TcpStream;
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use lidarscope_airsim::rpc::{Client, RpcError};
use lidarscope_core::timeline::Event;
use lidarscope_hub::{SensorPublisher, catch_panic};
use parking_lot::Mutex;

use super::stop_signal::StopSignal;

/// The longest delay before a manual request or a stop request is noticed.
const MAX_SLEEP_S: f64 = 0.1;

/// The interval at which a sync request is retried while the simulator runs.
const SYNC_RETRY_INTERVAL_S: f64 = 0.002;

/// For this long after a sync request, the thread waits in a way that the next request interrupts.
const STEPPING_TIMEOUT_S: f64 = 2.0;

/// Reads sensors one step at a time. The time is a parameter, so that a test can drive it in virtual time.
pub trait Poller<S: Read + Write = TcpStream>: Send {
    fn list_publishers(&self) -> Vec<Arc<SensorPublisher>>;

    /// Returns the time of the next poll. After an error, the connection is unusable.
    fn poll(&mut self, client: &mut Client<S>, now_s: f64) -> Result<f64, RpcError>;

    /// Reads the sensors if the simulator is paused, and returns whether it is.
    fn sync(&mut self, client: &mut Client<S>, now_s: f64) -> Result<bool, RpcError>;
}

/// Whether the connection hangs, as opposed to being closed or refused. The simulator may be running on, so the
/// samples that it produces meanwhile are lost in transport.
pub fn is_hang(error: &RpcError) -> bool {
    match error {
        RpcError::TimedOut | RpcError::TooSlow => true,
        RpcError::Io(error) => error.kind() == ErrorKind::TimedOut,
        _ => false,
    }
}

/// Dropping it joins its thread.
pub struct Worker {
    thread_name: &'static str,
    task: Arc<Task>,
    thread: Option<JoinHandle<()>>,
}

struct Task {
    publishers: Vec<Arc<SensorPublisher>>,
    /// Locked for the duration of each poll.
    poller: Mutex<Box<dyn Poller>>,
    stop_signal: StopSignal,
    created_at: Instant,
}

impl Worker {
    pub fn new(thread_name: &'static str, poller: impl Poller + 'static) -> Self {
        let task = Task {
            publishers: poller.list_publishers(),
            poller: Mutex::new(Box::new(poller)),
            stop_signal: StopSignal::default(),
            created_at: Instant::now(),
        };
        Self { thread_name, task: Arc::new(task), thread: None }
    }

    /// Starts the thread, unless it is running.
    pub fn ensure_running(&mut self, address: &str) {
        if self.thread.as_ref().is_some_and(|thread| !thread.is_finished()) {
            return;
        }
        let (task, address) = (Arc::clone(&self.task), address.to_owned());
        let thread =
            std::thread::Builder::new().name(self.thread_name.to_owned()).spawn(move || task.run(&address));
        self.thread = thread.inspect_err(|error| self.task.publish_errors(&error.to_string())).ok();
    }

    /// Aborts the current poll. Once this returns, the worker publishes nothing more, though its thread may still
    /// be sleeping.
    pub fn stop(&self) {
        self.task.stop_signal.set();
        drop(self.task.poller.lock());
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        self.stop();
        drop(self.thread.take().map(JoinHandle::join));
    }
}

impl Task {
    fn run(&self, address: &str) {
        let list_sequences =
            || Vec::from_iter(self.publishers.iter().map(|publisher| publisher.get_sequence()));
        let initial_sequences = list_sequences();
        let result =
            catch_panic(|| self.stop_signal.with_client(address, |client| self.poll_until_stopped(client)));
        let _poller = self.poller.lock();
        match result {
            _ if self.stop_signal.is_set() => {}
            Ok(Ok(())) => {}
            Ok(Err(error)) if is_hang(&error) => {
                self.publishers.iter().for_each(|publisher| publisher.publish_timeout(&error.to_string()));
            }
            // A lost connection is an event. A connection that never gave a sample is this sensor's error.
            Ok(Err(error @ (RpcError::Closed | RpcError::Io(_))))
                if list_sequences() != initial_sequences =>
            {
                for publisher in &self.publishers {
                    publisher.mark_discontinuity();
                    publisher.record_event(Event::Disconnected, &error.to_string());
                }
            }
            Ok(Err(error)) => self.publish_errors(&error.to_string()),
            Err(panic) => self.publish_errors(&format!("the sensor was restarted after an {panic}")),
        }
    }

    fn poll_until_stopped(&self, client: &mut Client) -> Result<(), RpcError> {
        let (mut due_s, mut stepping_until_s, mut sync_requests) = (0.0, 0.0, Vec::new());
        loop {
            let mut poller = self.poller.lock();
            if self.stop_signal.is_set() {
                return Ok(());
            }
            let now_s = self.created_at.elapsed().as_secs_f64();
            sync_requests.extend(
                self.publishers.iter().flat_map(|publisher| publisher.get_sync_requests().take_requests()),
            );
            sync_requests.retain(|request| !request.is_closed());
            if !sync_requests.is_empty() {
                stepping_until_s = now_s + STEPPING_TIMEOUT_S;
                if poller.sync(client, now_s)? {
                    // A receiver may have timed out.
                    sync_requests.drain(..).for_each(|request| request.send(()).unwrap_or_default());
                    continue;
                }
            }
            if now_s >= due_s || self.publishers.iter().any(|publisher| publisher.has_manual_request()) {
                due_s = poller.poll(client, now_s)?;
            } else {
                drop(poller);
                let max_wait_s = if sync_requests.is_empty() { MAX_SLEEP_S } else { SYNC_RETRY_INTERVAL_S };
                // Unlike a wait that can be interrupted, a sleep is precise on Windows too.
                let wait =
                    if now_s < stepping_until_s { std::thread::park_timeout } else { std::thread::sleep };
                wait(Duration::from_secs_f64((due_s - now_s).min(max_wait_s)));
            }
        }
    }

    fn publish_errors(&self, cause: &str) {
        self.publishers.iter().for_each(|publisher| publisher.publish_error(cause));
    }
}

#[cfg(test)]
mod tests {
    use lidarscope_core::frames::Transform;
    use lidarscope_core::info::{SensorKind, SourceKind};
    use lidarscope_hub::{Config, Hub, Measurement, Payload, SensorRegistration, SourceOptions, SystemClock};

    use super::*;

    struct PanicsOnce(Arc<SensorPublisher>);

    impl Poller for PanicsOnce {
        fn list_publishers(&self) -> Vec<Arc<SensorPublisher>> {
            vec![Arc::clone(&self.0)]
        }

        fn poll(&mut self, _: &mut Client, _: f64) -> Result<f64, RpcError> {
            assert!(self.0.get_sequence() > 0, "injected panic");
            let payload = Payload::Cloud { world_from_sensor: Transform::IDENTITY, cloud: Arc::default() };
            self.0.publish(Measurement { stamp_nanos: 1, payload });
            Ok(f64::INFINITY)
        }

        fn sync(&mut self, _: &mut Client, _: f64) -> Result<bool, RpcError> {
            Ok(false)
        }
    }

    #[test]
    fn panic_becomes_an_error_sample_and_the_worker_restarts() {
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let hub = Hub::new(Config::default(), Arc::new(SystemClock));
        let context = hub.add_source(SourceOptions::new("test", SourceKind::Live, "test"));
        let publisher =
            Arc::new(context.register_sensor(SensorRegistration::new("lidar", SensorKind::Lidar)));
        let (mut worker, started_at) = (Worker::new("test", PanicsOnce(publisher)), Instant::now());
        while !hub.list_sensor_infos()[0].header.valid && started_at.elapsed() < Duration::from_secs(60) {
            worker.ensure_running(&listener.local_addr().unwrap().to_string());
            std::thread::yield_now();
        }
        let causes: Vec<String> =
            hub.lock_timeline().changed_since(0).map(|entry| entry.cause.clone()).collect();
        assert_eq!(
            causes,
            ["the sensor was restarted after an internal error in lidarscope: injected panic", ""]
        );
    }
}
