//! The forks of AirSim, which differ in their RPC encoding and their lidar model.

use std::str::FromStr;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Dialect {
    /// Microsoft's AirSim, and Colosseum up to 2.2: structs are maps.
    #[default]
    AirSim,
    /// Colosseum from 2.3: structs are arrays.
    Colosseum,
    /// Cosys-AirSim: structs are maps, and the lidar has a different sensor model.
    Cosys,
}

impl Dialect {
    pub fn name(self) -> &'static str {
        match self {
            Self::AirSim => "airsim",
            Self::Colosseum => "colosseum",
            Self::Cosys => "cosys",
        }
    }
}

impl FromStr for Dialect {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let mut dialects = [Self::AirSim, Self::Colosseum, Self::Cosys].into_iter();
        dialects
            .find(|dialect| dialect.name().eq_ignore_ascii_case(name))
            .ok_or_else(|| "expected airsim, colosseum or cosys".to_owned())
    }
}
