//! The value of `--merge-scans`.

use std::str::FromStr;

#[derive(Clone, Debug)]
pub struct MergeSpec {
    pub name: String,
    /// At least two, all different.
    pub lidar_ids: Vec<String>,
}

impl FromStr for MergeSpec {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (name, ids) = text.split_once('=').unwrap_or_default();
        let lidar_ids = Vec::from_iter(ids.split(',').map(|id| id.trim().to_owned()));
        if name.is_empty() || lidar_ids.len() < 2 || lidar_ids.iter().any(String::is_empty) {
            return Err("write NAME=ID,ID with at least two sensor ids".to_owned());
        }
        match lidar_ids.iter().enumerate().find(|(index, id)| *id == name || lidar_ids[..*index].contains(id))
        {
            Some((_, id)) => Err(format!("{id} occurs twice")),
            None => Ok(Self { name: name.to_owned(), lidar_ids }),
        }
    }
}
