//! Routes samples from sources to outputs.
//!
//! A [`Source`] registers sensors through its [`SourceContext`], and passes measurements to their
//! [`SensorPublisher`]s. The [`Hub`] puts each sample in the [`Queue`] of every [`Output`] and [`Subscription`],
//! so a source never waits for a consumer. All time stamps come from the hub's [`Clock`].

mod clock;
mod config;
mod dispatcher;
mod history;
mod hub;
mod output;
mod published;
mod publisher;
mod queue;
mod rate;
mod registry;
mod sensor;
mod sensor_state;
mod service;
mod source;
mod source_state;
mod subscription;
mod sync_requests;

pub use clock::{Clock, ManualClock, SystemClock};
pub use config::{Config, SensorConfig};
pub use history::{History, HistorySnapshot};
pub use hub::Hub;
pub use output::{Item, Output, OutputHandle, OutputOptions};
pub use published::{Encoding, PublishedSample};
pub use publisher::{Measurement, Payload, SensorPublisher};
pub use queue::{Dequeued, Queue, QueueItem, QueuePolicy};
pub use sensor::Sensor;
pub use sensor_state::SensorRegistration;
pub use service::{ServiceHandle, catch_panic};
pub use source::{Source, SourceContext};
pub use source_state::{SourceDescription, SourceOptions};
pub use subscription::{Delivery, LIVE_QUEUE_POLICY, Subscription};
pub use sync_requests::SyncRequests;
