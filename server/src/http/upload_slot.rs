//! Admits one upload at a time, and holds its progress.

use std::sync::Arc;

use lidarscope_core::api::files::Progress;
use parking_lot::Mutex;

#[derive(Default)]
pub struct UploadSlot(Arc<Mutex<Option<Progress>>>);

/// Dropping it frees the slot, also when the request is abandoned.
pub struct UploadPermit(Arc<Mutex<Option<Progress>>>);

impl UploadSlot {
    /// Returns `None` while another upload is in progress.
    pub fn try_acquire(&self, label: String) -> Option<UploadPermit> {
        let mut progress = self.0.lock();
        progress.is_none().then(|| {
            *progress = Some(Progress { label, fraction: 0.0 });
            UploadPermit(Arc::clone(&self.0))
        })
    }

    pub fn get_progress(&self) -> Option<Progress> {
        self.0.lock().clone()
    }
}

impl UploadPermit {
    pub fn set_fraction(&self, fraction: f64) {
        self.0.lock().iter_mut().for_each(|progress| progress.fraction = fraction);
    }
}

impl Drop for UploadPermit {
    fn drop(&mut self) {
        self.0.lock().take();
    }
}
