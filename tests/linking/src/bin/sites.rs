//! Has sites of its own and of a dependency, hit and not.

use bareperf_probe::{Recorder, Report, Site, branch, scope, set_up};

fn main() {
    set_up(&[]).unwrap();
    let recorder = Recorder::attach().unwrap();
    {
        scope!(in recorder.handle(), "hit");
        bareperf_linking::hit(1u8);
        bareperf_linking::hit("another type");
    }
    if false {
        branch!(true, "optimised away");
    }
    let mut labels: Vec<String> = Site::all().iter().map(Site::to_string).collect();
    labels.sort();
    assert_eq!(
        labels,
        [
            "generic in a dependency",
            "hit",
            "in the library",
            "optimised away",
            "unused in a dependency"
        ]
    );
    let report = Report::take().unwrap();
    let mut hits: Vec<_> = report
        .scopes()
        .iter()
        .map(|scope| (scope.site.label(), scope.calls, scope.unattached))
        .collect();
    hits.sort();
    assert_eq!(
        hits,
        [
            (Some("generic in a dependency"), 0, 2),
            (Some("hit"), 1, 0),
            (Some("in the library"), 0, 0)
        ]
    );
}
