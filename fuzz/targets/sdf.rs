//! Parses an SDF world and runs one physics step, since the physics relies on the parser's validation.
#![no_main]

use lidarscope_sim::physics::Physics;
use lidarscope_sim::sdf;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok(world) = sdf::parse(&String::from_utf8_lossy(bytes), "world.sdf") else { return };
    let step_s = world.solver.step_s;
    let _ = Physics::new(world.into()).and_then(|mut physics| physics.run_until(step_s));
});
