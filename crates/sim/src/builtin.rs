//! The worlds that are compiled in.

use crate::sdf;
use crate::world::{Tour, World};

#[derive(Debug)]
pub struct BuiltinWorld {
    pub name: &'static str,
    pub title: &'static str,
    pub tour: Tour,
    sdf: &'static str,
}

const LAB_TOUR: Tour = Tour { radius_m: 7.0, height_m: 2.5, speed_mps: 1.0 };

pub const BUILTIN_WORLDS: [BuiltinWorld; 5] = [
    BuiltinWorld {
        name: "town",
        title: "Town square",
        tour: Tour { radius_m: 11.0, height_m: 5.0, speed_mps: 2.5 },
        sdf: include_str!("../worlds/town.sdf"),
    },
    BuiltinWorld {
        name: "room",
        title: "Room, 12 by 8 m",
        tour: Tour { radius_m: 1.8, height_m: 1.4, speed_mps: 0.6 },
        sdf: include_str!("../worlds/room.sdf"),
    },
    BuiltinWorld {
        name: "friction",
        title: "Friction lab",
        tour: LAB_TOUR,
        sdf: include_str!("../worlds/friction.sdf"),
    },
    BuiltinWorld {
        name: "torsion",
        title: "Torsion lab",
        tour: LAB_TOUR,
        sdf: include_str!("../worlds/torsion.sdf"),
    },
    BuiltinWorld {
        name: "bitmask",
        title: "Bitmask lab",
        tour: LAB_TOUR,
        sdf: include_str!("../worlds/bitmask.sdf"),
    },
];

impl BuiltinWorld {
    pub fn find(name: &str) -> Option<&'static Self> {
        BUILTIN_WORLDS.iter().find(|world| world.name == name)
    }

    pub fn load(&self) -> World {
        sdf::parse(self.sdf, self.name).expect("a test loads every built-in world")
    }
}
