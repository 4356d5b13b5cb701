//! Has no site at all, so that the linker's section is empty.

use bareperf_probe::{Format, Recorder, Report, Site, set_up};

fn main() {
    set_up(&[]).unwrap();
    let _recorder = Recorder::attach().unwrap();
    assert!(Site::all().is_empty());
    assert_eq!(Report::take().unwrap().display(Format::Table).to_string(), "");
}
