//! Is set up by its environment, without the `std` feature.

use bareperf_probe::{Probes, Recorder, scope};

fn main() {
    Probes::from_env().unwrap();
    let recorder = Recorder::attach().unwrap();
    scope!(in recorder.handle(), "written at exit");
}
