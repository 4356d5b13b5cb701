//! Linked against its library as a Rust dylib, so that the two have different sections of sites.

use bareperf_linking::bareperf_probe::{Recorder, Report, Site, branch, scope, set_up};

fn main() {
    set_up(&[]).unwrap();
    let recorder = Recorder::attach().unwrap();
    for key in 0..3 {
        scope!(in recorder.handle(), "in the program", keys = ["first"], key = key);
        branch!(true, "unattached");
        bareperf_linking::hit_here(recorder.handle());
    }
    let labels = Vec::from_iter(Site::all().iter().filter_map(Site::label));
    assert!(labels.contains(&"in the library") != labels.contains(&"in the program"), "{labels:?}");
    let report = Report::take().unwrap();
    let names = ["in the library", "in the program[first]", "in the program[other]"];
    assert_eq!(names.map(|name| report.scope(name).unwrap().calls), [3, 1, 2]);
    let branch = report.branch("unattached").unwrap();
    assert_eq!(
        (branch.taken, branch.site.function(), branch.site.file()),
        (3, "with_dylib::main", file!())
    );
}
