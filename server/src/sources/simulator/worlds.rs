//! Resolves a world by its built-in name or its path.

use std::path::Path;

use lidarscope_core::api::simulator::WorldEntry;
use lidarscope_sim::EditError;
use lidarscope_sim::builtin::{BUILTIN_WORLDS, BuiltinWorld};
use lidarscope_sim::sdf::{self, SearchPath};
use lidarscope_sim::world::{Tour, World};

/// The name under which the catalog lists the user's world file.
const USER_WORLD_NAME: &str = "file";

/// The worlds that the API can select. Only the command line can name a file.
pub struct WorldCatalog {
    pub initial_name: String,
    /// The file name and its contents.
    user_world: Option<(String, World)>,
    includes_tours: bool,
}

/// A file of the same name takes precedence over a built-in world.
fn find_builtin(path: &Path) -> Option<&'static BuiltinWorld> {
    BuiltinWorld::find(path.to_str()?).filter(|_| !path.is_file())
}

pub fn load_world(path: &Path) -> anyhow::Result<World> {
    match find_builtin(path) {
        Some(builtin) => Ok(builtin.load()),
        None if !path.exists() && path.extension().is_none() => {
            let names = BUILTIN_WORLDS.map(|world| world.name).join(", ");
            anyhow::bail!("{} is neither a file nor one of the built-in worlds: {names}", path.display())
        }
        None => Ok(sdf::load(path, &SearchPath::from_environment())?),
    }
}

impl WorldCatalog {
    pub fn new(initial_path: &Path, includes_tours: bool) -> anyhow::Result<Self> {
        let title = initial_path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let (initial_name, user_world) = match find_builtin(initial_path) {
            Some(builtin) => (builtin.name, None),
            None => (USER_WORLD_NAME, Some((title, load_world(initial_path)?))),
        };
        Ok(Self { initial_name: initial_name.to_owned(), user_world, includes_tours })
    }

    pub fn get_world(&self, name: &str) -> Result<(World, Option<Tour>), EditError> {
        match (BuiltinWorld::find(name), &self.user_world) {
            (Some(builtin), _) => Ok((builtin.load(), self.includes_tours.then_some(builtin.tour))),
            (None, Some((_, world))) if name == USER_WORLD_NAME => Ok((world.clone(), None)),
            _ => Err(EditError::Unknown { kind: "world", name: name.to_owned() }),
        }
    }

    pub fn list_entries(&self) -> Vec<WorldEntry> {
        let user_entry = self.user_world.iter().map(|(title, _)| (USER_WORLD_NAME, title.as_str()));
        let entries = user_entry.chain(BUILTIN_WORLDS.iter().map(|world| (world.name, world.title)));
        entries.map(|(name, title)| WorldEntry { name: name.to_owned(), title: title.to_owned() }).collect()
    }
}
