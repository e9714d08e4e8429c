//! Passes each request in the input to the built-in simulator, which is advanced after each.
#![no_main]

use std::time::Duration;

use lidarscope_sim::rpc::{Request, Response};
use lidarscope_sim::{Setup, Simulation, sdf};

const WORLD: &str = "<sdf version='1.11'><model name='box'><pose>3 0 0.5 0 0 0</pose><link name='link'>\
    <collision name='box'><geometry><box><size>1 1 1</size></box></geometry></collision></link></model></sdf>";

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let world = sdf::parse(WORLD, "box.sdf").unwrap();
    let mut simulation = Simulation::new(Setup::new(lidarscope_fuzz::small_settings(), world)).unwrap();
    let mut stream = bytes;
    while let Ok(Some(request)) = Request::read(&mut stream) {
        let response = simulation.handle_request(&request);
        simulation.advance(Duration::from_millis(40));
        let reply = match response {
            Response::Immediate(reply) => Some(reply),
            Response::Deferred(pending) => pending.poll(),
            Response::NoReply => None,
        };
        if let Some(reply) = reply {
            reply.write_to(&mut std::io::sink()).unwrap();
        }
    }
});
