//! Collects unsupported features into one warning per cause, which lists the affected names.

use std::collections::{BTreeMap, BTreeSet};

const MAX_NAMES_SHOWN: usize = 30;

#[derive(Default)]
pub struct Warnings(BTreeMap<&'static str, BTreeSet<String>>);

impl Warnings {
    pub fn add(&mut self, cause: &'static str, name: &str) {
        self.0.entry(cause).or_default().insert(name.to_owned());
    }

    pub fn into_lines(self) -> Vec<String> {
        let line = |(cause, names): (&str, BTreeSet<String>)| {
            let shown = names.iter().take(MAX_NAMES_SHOWN).cloned().collect::<Vec<_>>().join(", ");
            match names.len().saturating_sub(MAX_NAMES_SHOWN) {
                0 => format!("{cause}: {shown}"),
                more => format!("{cause}: {shown} and {more} more"),
            }
        };
        self.0.into_iter().map(line).collect()
    }
}
