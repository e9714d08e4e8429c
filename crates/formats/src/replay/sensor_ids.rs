//! Allocates distinct sensor ids to the inputs that are opened together.

use std::collections::HashSet;

use lidarscope_core::names::make_unique;

#[derive(Default)]
pub(super) struct SensorIds(HashSet<String>);

impl SensorIds {
    /// Marks an id that cannot be changed as taken.
    pub fn reserve(&mut self, id: &str) {
        self.0.insert(id.to_owned());
    }

    /// Returns `name`, with a numeric suffix if another sensor already has that id.
    pub fn allocate(&mut self, name: &str) -> String {
        let id = make_unique(name, '-', |id| self.0.contains(id));
        self.reserve(&id);
        id
    }
}
