//! Paces a replay on its own thread, which takes commands from the API.

use std::ops::RangeInclusive;
use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use anyhow::ensure;
use lidarscope_core::api::files::{PlaybackChange, PlaybackStatus};
use lidarscope_core::{NANOS_PER_SECOND, seconds_from_nanos};
use lidarscope_formats::replay::{GapScanProgress, Player};
use lidarscope_hub::{ServiceHandle, Source, SourceContext, catch_panic};
use parking_lot::Mutex;
use tokio::sync::oneshot;

use super::file_scan::FileScan;
use super::publisher::ReplayPublisher;

const SPEED_RANGE: RangeInclusive<f64> = 0.01..=1000.0;
/// A longer interval without items, as between two recordings opened together, is shortened to this.
const MAX_IDLE_NANOS: u64 = 10_000_000_000;
/// A replay that lags by more than this slows down. It neither skips frames nor speeds up to recover.
const MAX_LAG_NANOS: u64 = 250_000_000;
/// The delay between the last frame and the start of the next loop.
const LOOP_DELAY_NANOS: u64 = 100_000_000;
/// The gap scan checks for due frames and for commands at this interval.
const SCAN_STEP_DURATION: Duration = Duration::from_millis(2);
const STATUS_INTERVAL: Duration = Duration::from_millis(50);

pub fn validate_playback_change(change: &PlaybackChange) -> anyhow::Result<()> {
    let (speed, (min_speed, max_speed)) = (change.speed.unwrap_or(1.0), SPEED_RANGE.into_inner());
    ensure!(SPEED_RANGE.contains(&speed), "speed must be from {min_speed} to {max_speed}, not {speed}");
    Ok(())
}

enum PlaybackCommand {
    Change(PlaybackChange, oneshot::Sender<PlaybackStatus>),
    Stop,
}

#[derive(Clone)]
pub struct PlaybackController {
    command_sender: mpsc::Sender<PlaybackCommand>,
    status: Arc<Mutex<PlaybackStatus>>,
    pub(super) scan: Arc<Mutex<FileScan>>,
}

impl PlaybackController {
    pub fn get_status(&self) -> PlaybackStatus {
        self.status.lock().clone()
    }

    pub fn request_change(&self, change: PlaybackChange) -> oneshot::Receiver<PlaybackStatus> {
        let (sender, receiver) = oneshot::channel();
        self.command_sender.send(PlaybackCommand::Change(change, sender)).ok();
        receiver
    }
}

pub struct ReplaySource {
    player: Player,
    initial_change: PlaybackChange,
    controller: PlaybackController,
    command_receiver: mpsc::Receiver<PlaybackCommand>,
}

impl ReplaySource {
    pub fn with_controller(
        name: &str,
        player: Player,
        initial_change: PlaybackChange,
    ) -> (Self, PlaybackController) {
        let (command_sender, command_receiver) = mpsc::channel();
        let status = Arc::new(Mutex::new(PlaybackStatus { name: name.to_owned(), ..Default::default() }));
        let controller = PlaybackController { command_sender, status, scan: Arc::default() };
        (Self { player, initial_change, controller: controller.clone(), command_receiver }, controller)
    }
}

impl Source for ReplaySource {
    /// Returns once the first frame has been published.
    fn start(self: Box<Self>, context: SourceContext) -> anyhow::Result<ServiceHandle> {
        let Self { mut player, initial_change, controller, command_receiver } = *self;
        controller.status.lock().opened_epoch = context.allocate_sequence_epoch();
        let mut playback = Playback {
            publisher: ReplayPublisher::new(context, std::mem::take(&mut player.warnings)),
            player,
            status: controller.status,
            scan: controller.scan,
            is_playing: false,
            is_looping: false,
            speed: 1.0,
            position_nanos: 0,
            advanced_at: Instant::now(),
            gap_scan_fraction: Some(0.0),
        };
        playback.rewind();
        playback.apply_change(initial_change);
        let request_stop = move || drop(controller.command_sender.send(PlaybackCommand::Stop));
        ServiceHandle::spawn("replay", move || playback.run(&command_receiver), request_stop)
    }
}

struct Playback {
    player: Player,
    publisher: ReplayPublisher,
    status: Arc<Mutex<PlaybackStatus>>,
    scan: Arc<Mutex<FileScan>>,
    is_playing: bool,
    is_looping: bool,
    speed: f64,
    /// All items up to this time have been published.
    position_nanos: u64,
    /// The wall time that corresponds to `position_nanos`.
    advanced_at: Instant,
    /// `None` once the gap scan is complete.
    gap_scan_fraction: Option<f64>,
}

impl Playback {
    fn run(mut self, commands: &mpsc::Receiver<PlaybackCommand>) -> anyhow::Result<()> {
        loop {
            let result = match commands.recv_timeout(self.get_idle_duration()) {
                Ok(PlaybackCommand::Change(change, reply_sender)) => catch_panic(|| {
                    self.apply_change(change);
                    reply_sender.send(self.status.lock().clone()).ok();
                }),
                Err(RecvTimeoutError::Timeout) => catch_panic(|| {
                    if !self.advance() {
                        self.advance_gap_scan();
                    }
                    self.update_status();
                }),
                Ok(PlaybackCommand::Stop) | Err(RecvTimeoutError::Disconnected) => return Ok(()),
            };
            if let Err(panic) = result {
                self.publisher.add_warning(format!("the replay was paused after an {panic}"));
                self.gap_scan_fraction = None;
                self.set_playing(false);
                self.update_status();
            }
        }
    }

    fn get_due_nanos(&self) -> u64 {
        self.player.next_time_nanos().unwrap_or(self.player.duration_nanos().saturating_add(LOOP_DELAY_NANOS))
    }

    fn get_idle_duration(&self) -> Duration {
        let until_due_s =
            seconds_from_nanos(self.get_due_nanos().saturating_sub(self.position_nanos)) / self.speed;
        match (self.gap_scan_fraction, self.is_playing) {
            (Some(_), _) => Duration::ZERO,
            (None, true) => Duration::from_secs_f64(until_due_s)
                .saturating_sub(self.advanced_at.elapsed())
                .min(STATUS_INTERVAL),
            (None, false) => Duration::MAX,
        }
    }

    /// Advances the position by the elapsed time, at most to the next item. Returns whether that item was reached.
    fn advance(&mut self) -> bool {
        if !self.is_playing {
            return false;
        }
        let (now, due_nanos) = (Instant::now(), self.get_due_nanos());
        let elapsed_nanos = ((now - self.advanced_at).as_nanos() as f64 * self.speed) as u64;
        let reached_nanos =
            self.position_nanos.max(due_nanos.saturating_sub(MAX_IDLE_NANOS)).saturating_add(elapsed_nanos);
        let lag_nanos = (reached_nanos.saturating_sub(due_nanos) as f64 / self.speed) as u64;
        self.position_nanos = reached_nanos.min(due_nanos);
        self.advanced_at = now - Duration::from_nanos(lag_nanos.min(MAX_LAG_NANOS));
        if reached_nanos < due_nanos {
            return false;
        }
        match self.player.next_time_nanos() {
            Some(_) => self.play_until(due_nanos),
            None if self.is_looping => self.rewind(),
            None => self.set_playing(false),
        }
        true
    }

    fn advance_gap_scan(&mut self) {
        let deadline = Instant::now() + SCAN_STEP_DURATION;
        while self.gap_scan_fraction.is_some() && Instant::now() < deadline {
            let progress = self.player.advance_gap_scan(&mut self.scan.lock().builder);
            match progress {
                GapScanProgress::Running(fraction) => self.gap_scan_fraction = Some(fraction),
                GapScanProgress::CaughtUp => self.seek(self.position_nanos),
                GapScanProgress::Done => self.gap_scan_fraction = None,
            }
        }
    }

    fn apply_change(&mut self, change: PlaybackChange) {
        self.speed = change.speed.unwrap_or(self.speed);
        self.is_looping = change.looping.unwrap_or(self.is_looping);
        if let Some(seconds) = change.position_seconds {
            self.seek(((seconds * NANOS_PER_SECOND).round() as u64).max(self.get_first_frame_nanos()));
        }
        if let Some(frame_count) = change.step {
            self.step(frame_count);
        }
        let is_playing = change.playing.unwrap_or(self.is_playing && change.step.is_none());
        if is_playing
            && !self.is_playing
            && self.player.next_time_nanos().is_none()
            && self.player.duration_nanos() > 0
        {
            self.rewind();
        }
        self.set_playing(is_playing && (self.is_looping || self.player.next_time_nanos().is_some()));
        self.advanced_at = Instant::now();
        self.update_status();
    }

    fn set_playing(&mut self, is_playing: bool) {
        self.is_playing = is_playing;
        self.publisher.context.set_paused(!is_playing);
    }

    /// Moves to the first lidar frame. Items before it are published and not skipped, so that outputs get them.
    fn rewind(&mut self) {
        self.seek(0);
        self.play_until(self.get_first_frame_nanos());
    }

    fn get_first_frame_nanos(&self) -> u64 {
        self.player.frame_times_nanos().first().copied().unwrap_or(0)
    }

    fn seek(&mut self, nanos: u64) {
        self.position_nanos = nanos.min(self.player.duration_nanos());
        self.publisher.publish_seek_result(self.player.seek(self.position_nanos));
    }

    fn step(&mut self, frame_count: i32) {
        let times_nanos = self.player.frame_times_nanos();
        let played_count = self.count_played_frames().saturating_add_signed(frame_count as isize);
        match times_nanos.get(played_count.min(times_nanos.len()).saturating_sub(1)).copied() {
            // A single forward step does not seek, so that sequences and accumulated maps continue.
            Some(nanos) if frame_count == 1 => self.play_until(nanos),
            Some(nanos) => self.seek(nanos),
            None => {}
        }
    }

    fn play_until(&mut self, nanos: u64) {
        while self.player.next_time_nanos().is_some_and(|next_nanos| next_nanos <= nanos) {
            self.publisher.publish_items(self.player.read_next());
        }
        self.position_nanos = self.position_nanos.max(nanos);
    }

    fn count_played_frames(&self) -> usize {
        self.player.frame_times_nanos().partition_point(|nanos| *nanos <= self.position_nanos)
    }

    fn update_status(&self) {
        let mut scan = self.scan.lock();
        (scan.lidar_ids, scan.is_complete) =
            (self.publisher.list_lidar_ids(), self.gap_scan_fraction.is_none());
        let (duration_nanos, mut status) = (self.player.duration_nanos(), self.status.lock());
        *status = PlaybackStatus {
            name: std::mem::take(&mut status.name),
            opened_epoch: status.opened_epoch,
            lidars: scan.lidar_ids.values().cloned().collect(),
            playing: self.is_playing,
            position_seconds: seconds_from_nanos(self.position_nanos.min(duration_nanos)),
            duration_seconds: seconds_from_nanos(duration_nanos),
            frame: self.count_played_frames(),
            frames: self.player.frame_times_nanos().len(),
            speed: self.speed,
            looping: self.is_looping,
            gap_scan_fraction: self.gap_scan_fraction,
            warnings: self.publisher.warnings.clone(),
        };
    }
}
