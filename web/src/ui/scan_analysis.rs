//! The selected lidar's scan, compared with its cloud. Each memo is computed only while it has a subscriber.

use std::sync::Arc;
use std::time::Duration;

use glam::Vec3;
use gloo_net::http::Method;
use leptos::prelude::*;
use lidarscope_core::api::sensors::SensorChange;
use lidarscope_core::cloud::Cloud;
use lidarscope_core::comparison::Comparison;
use lidarscope_core::lidar_geometry::LidarGeometry;
use lidarscope_core::sample::Sample;
use lidarscope_core::scan::{Scan, ScanLayout, ScanSettings};
use lidarscope_core::wire::ClientMessage;

use crate::model::json::to_json_object;
use crate::ui::api::{self, build_sensor_path, encode_path_segment, to_body};
use crate::ui::app::{App, SocketState};

/// How long a draft is retained after it is sent, so that the next state message includes its settings.
const DRAFT_RETENTION: Duration = Duration::from_millis(800);

#[derive(Clone, Copy)]
pub struct ScanAnalysis {
    app: App,
    /// A sensor id and its edited settings, until the server reports them.
    draft: RwSignal<Option<(String, ScanSettings)>>,
    is_sending: StoredValue<bool>,
    /// The settings that were edited on this page during the pause. Nothing else changes a paused frame's scan.
    paused_edit: RwSignal<Option<(String, ScanSettings)>>,
    /// The lidar's current settings. The displayed frame may have been binned with others.
    pub settings: Memo<ScanSettings>,
    /// The settings of scan B when it was last switched off.
    pub last_settings_b: StoredValue<Option<ScanSettings>>,
    pub layout: Memo<Option<ScanLayout>>,
    pub sample: Memo<Option<Arc<Sample>>>,
    pub scan: Memo<Option<Arc<Scan>>>,
    pub scan_b: Memo<Option<Arc<Scan>>>,
    pub comparison: Memo<Option<Arc<Comparison>>>,
    /// The points that were binned into a beam.
    pub accepted_points: Memo<Option<Arc<Cloud>>>,
    /// The index of the hovered beam.
    pub hovered_beam: RwSignal<Option<usize>>,
    pub hovered_points_m: Memo<Option<Arc<Vec<Vec3>>>>,
}

pub fn use_scan_analysis() -> ScanAnalysis {
    expect_context()
}

/// Creates a memo that compares by pointer, for values that are too large to compare by content.
fn create_arc_memo<T: Send + Sync + 'static>(
    compute: impl Fn() -> Option<Arc<T>> + Send + Sync + 'static,
) -> Memo<Option<Arc<T>>> {
    fn get_address<T>(value: Option<&Option<Arc<T>>>) -> Option<Option<*const T>> {
        value.map(|value| value.as_ref().map(Arc::as_ptr))
    }
    Memo::new_with_compare(move |_| compute(), |before, after| get_address(before) != get_address(after))
}

/// Returns the settings in `edit` if they are those of the selected lidar.
fn filter_selected(app: App, edit: RwSignal<Option<(String, ScanSettings)>>) -> Option<ScanSettings> {
    edit.get().filter(|(id, _)| app.selected_id.read().as_ref() == Some(id)).map(|(_, settings)| settings)
}

/// Asks for the selected lidar's exact points while the page bins them, because a rounded point can be in another bin.
fn request_exact_points(app: App, hovered_beam: RwSignal<Option<usize>>, is_paused: Memo<bool>) {
    let exact_id = Memo::new(move |_| {
        let is_binning = app
            .view
            .with(|view| view.show_comparison || view.show_height_band || view.scan_b_settings.is_some());
        let is_needed = (is_binning || hovered_beam.read().is_some()) && !is_paused.get();
        app.selected_id.get().filter(|_| is_needed && app.socket_state.get() == SocketState::Open)
    });
    Effect::new(move || app.send_message(&ClientMessage::Exact(exact_id.get())));
}

impl ScanAnalysis {
    pub fn new(app: App) -> Self {
        let (draft, hovered_beam) = (RwSignal::new(None::<(String, ScanSettings)>), RwSignal::new(None));
        let settings = Memo::new(move |_| {
            filter_selected(app, draft)
                .or_else(|| Some(app.selected.read().as_ref()?.lidar.as_ref()?.scan))
                .unwrap_or_default()
        });
        let paused_edit = RwSignal::new(None::<(String, ScanSettings)>);
        let (is_paused, settings_b) = (
            Memo::new(move |_| app.pause.read().is_some()),
            Memo::new(move |_| app.view.read().scan_b_settings),
        );
        Effect::watch(move || is_paused.get(), move |_, _, _| paused_edit.set(None), false);
        Effect::watch(move || app.selected_id.get(), move |_, _, _| hovered_beam.set(None), false);

        let sample = create_arc_memo(move || app.read_lidar(|lidar| Arc::clone(&lidar.sample)));
        let frame = create_arc_memo(move || {
            let sample = sample.get()?;
            let edited = filter_selected(app, paused_edit)
                .and_then(|settings| sample.lidar()?.with_settings(settings).ok());
            edited.or_else(|| sample.lidar().cloned()).map(Arc::new)
        });
        let cloud = create_arc_memo(move || Some(sample.get()?.lidar()?.revolution.merge_slices()));
        let exact_cloud = move || app.read_lidar(|lidar| lidar.is_exact)?.then(|| cloud.get())?;
        request_exact_points(app, hovered_beam, is_paused);
        Self {
            app,
            draft,
            paused_edit,
            is_sending: StoredValue::new(false),
            settings,
            last_settings_b: StoredValue::new(None),
            layout: Memo::new(move |_| {
                let frame = frame.get()?;
                // The band follows a drag at once, before a sample with the new settings arrives.
                let settings = filter_selected(app, draft).unwrap_or(frame.settings);
                Some(frame.revolution.orient_layout(ScanLayout::new(&settings, &frame.geometry).ok()?))
            }),
            sample,
            scan: create_arc_memo(move || Some(Arc::new(frame.get()?.scan.clone()))),
            scan_b: create_arc_memo(move || {
                let settings = settings_b.get()?;
                Some(Arc::new(frame.get()?.with_settings(settings).ok()?.scan))
            }),
            comparison: create_arc_memo(move || {
                Some(Arc::new(Comparison::new(&*frame.get()?, &*exact_cloud()?)))
            }),
            accepted_points: create_arc_memo(move || {
                let (cloud, mut indices) = (cloud.get()?, Vec::new());
                frame.get()?.visit_beam_points(&cloud, |index, _, _| indices.push(index as u32));
                Some(Arc::new(cloud.select(&indices)))
            }),
            hovered_beam,
            hovered_points_m: create_arc_memo(move || {
                let (hovered, cloud, mut points_m) = (hovered_beam.get()?, exact_cloud()?, Vec::new());
                frame.get()?.visit_beam_points(&cloud, |index, beam, _| {
                    points_m.extend((beam == hovered).then(|| cloud.points_m[index]))
                });
                Some(Arc::new(points_m))
            }),
        }
    }

    /// Returns the query parameters with which an export gives the paused frame, or none while the view is live.
    pub fn list_export_parameters(self) -> Vec<String> {
        let Some(sample) = self.app.pause.get().and_then(|_| self.sample.get()) else { return Vec::new() };
        let settings = filter_selected(self.app, self.paused_edit).and_then(|settings| to_body(&settings));
        let settings =
            settings.map(|settings| format!("settings={}", encode_path_segment(&settings.to_string())));
        [format!("sequence={}&epoch={}", sample.header.sequence, sample.sequence_epoch)]
            .into_iter()
            .chain(settings)
            .collect()
    }

    /// The selected lidar's current geometry, to which edited settings apply.
    pub fn get_geometry(self) -> LidarGeometry {
        self.app
            .selected
            .read()
            .as_ref()
            .and_then(|sensor| sensor.lidar.as_ref())
            .map_or_default(|lidar| lidar.geometry)
    }

    /// Returns whether `settings` are valid for the selected lidar, and shows a toast if they are not.
    pub fn validate_settings(self, settings: &ScanSettings) -> bool {
        let layout = ScanLayout::new(settings, &untrack(|| self.get_geometry()));
        layout.inspect_err(|error| self.app.show_toast(error.to_string())).is_ok()
    }

    /// Applies `settings` to this page immediately, and sends them to the server for all clients.
    pub fn set_scan_settings(self, settings: ScanSettings) {
        let Some(id) = self.app.selected_id.get_untracked().filter(|_| self.validate_settings(&settings))
        else {
            return;
        };
        self.paused_edit.set(self.app.pause.get_untracked().map(|_| (id.clone(), settings)));
        self.draft.set(Some((id, settings)));
        if !std::mem::replace(&mut *self.is_sending.write_value(), true) {
            leptos::task::spawn_local(self.send_drafts());
        }
    }

    /// Sends one request at a time, so that the requests of a drag cannot be reordered.
    async fn send_drafts(self) {
        let mut sent = None;
        while let Some((id, settings)) =
            self.draft.get_untracked().filter(|draft| sent.as_ref() != Some(draft))
        {
            let change = SensorChange { scan: Some(to_json_object(&settings)), ..Default::default() };
            if let Err(error) =
                api::send_request(Method::PATCH, &build_sensor_path(&id), to_body(&change)).await
            {
                self.app.show_toast(error);
            }
            sent = Some((id, settings));
        }
        self.is_sending.set_value(false);
        let clear_draft = move || self.draft.maybe_update(|draft| *draft == sent && draft.take().is_some());
        set_timeout(clear_draft, DRAFT_RETENTION);
    }
}
