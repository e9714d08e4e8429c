//! `?after=` and `?sequence=`: the sample that a route describes or exports.

use std::sync::Arc;
use std::time::Duration;

use axum::http::StatusCode;
use lidarscope_core::lidar::LidarFrame;
use lidarscope_hub::{PublishedSample, Sensor};
use serde::Deserialize;

use crate::http::error::ApiError;
use crate::http::state::AppState;

const WAIT_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
pub struct SampleSelector {
    /// Waits up to 10 s until the latest sample has a higher sequence than this.
    after: Option<u64>,
    /// The sample with this sequence, while it is held: in the current revolution, or in an open page's history.
    sequence: Option<u64>,
    /// With `sequence`, the page's way to tell apart equal sequences from before and after a seek.
    epoch: Option<u32>,
}

impl SampleSelector {
    /// Whether the request names a sample, and so may not be the latest.
    pub fn is_specific(self) -> bool {
        self.after.is_some() || self.sequence.is_some()
    }

    /// Returns `None` only if the latest sample is requested and there is none yet.
    pub async fn select_sample(
        self,
        state: &AppState,
        sensor: &Sensor,
    ) -> Result<Option<Arc<PublishedSample>>, ApiError> {
        let id = sensor.id();
        match (self.after, self.sequence) {
            (None, None) => Ok(sensor.get_latest()),
            (Some(after), None) => {
                let result = tokio::time::timeout(WAIT_TIMEOUT, sensor.wait_for_sample_after(after)).await;
                let message =
                    format!("{id} gave no sample after {after} within {} s", WAIT_TIMEOUT.as_secs());
                result.map(Some).map_err(|_| ApiError::new(StatusCode::GATEWAY_TIMEOUT, message))
            }
            (None, Some(sequence)) => match state.hub.find_sample(sensor, sequence, self.epoch) {
                None if self.epoch.is_none()
                    && !(1..=sensor.get_info().header.sequence).contains(&sequence) =>
                {
                    Err(ApiError::not_found(format!("{id} has no sample {sequence}")))
                }
                None => Err(ApiError::new(
                    StatusCode::GONE,
                    format!("sample {sequence} of {id} is no longer held"),
                )),
                found => Ok(found),
            },
            (Some(_), Some(_)) => Err(ApiError::bad_request("give either after or sequence")),
        }
    }

    /// Like [`Self::select_sample`], for a sample that must have a cloud.
    pub async fn select_frame(
        self,
        state: &AppState,
        sensor: &Sensor,
    ) -> Result<(Arc<PublishedSample>, LidarFrame), ApiError> {
        let published = self.select_sample(state, sensor).await?;
        let frame = published.as_ref().and_then(|published| published.sample.lidar().cloned());
        let subject = if self.is_specific() { "that sample" } else { "the latest sample" };
        published
            .zip(frame)
            .ok_or_else(|| ApiError::not_found(format!("{subject} of {} has no cloud", sensor.id())))
    }
}
