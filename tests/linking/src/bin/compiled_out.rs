//! Uses every kind of probe with the feature off. None may leave state, or text in the program.

use std::time::Duration;

use bareperf_probe::*;

static TALLIES: Tallies<64> = Tallies::new();
static HISTORY: History<64, 8> = History::new();
static WATCHDOG: Watchdog = Watchdog::new();

fn main() -> Result<(), ProbeError> {
    set_up(&[])?;
    let recorder = Recorder::attach()?;
    scope!("VANISHES");
    scope!(in recorder.handle(), "VANISHES");
    scope!(["VANISHES", "too"][std::env::args().len()], one_in = 10, tag = 1);
    let mut region = region!(site = Site::register("VANISHES")?);
    region.tag(1);
    assert_eq!(size_of_val(&region), 0);
    Probes::from_env()?;
    let fiber = Fiber::new(Site::register("VANISHES")?)?;
    recorder.handle().switch_to(&fiber);
    let task = scoped!("VANISHES", std::future::pending::<()>());
    assert!(size_of_val(&fiber) == 0 && size_of_val(&task) <= 1);
    let mut arguments = std::env::args();
    let has_name = branch!(arguments.next().is_some(), "VANISHES");
    assert!(has_name);
    assert!(!branch!(in recorder.handle(), arguments.next().is_some()));
    TALLIES.create("VANISHES")?.increment();
    assert!(TALLIES.by_index(0).is_some() && TALLIES.by_index(64).is_none());
    HISTORY.record(format_args!("VANISHES {}", arguments.len()))?;
    WATCHDOG.set_status("VANISHES");
    assert_eq!([size_of_val(&TALLIES), size_of_val(&HISTORY), size_of_val(&WATCHDOG)], [0; 3]);
    assert!(Site::all().is_empty() && WATCHDOG.poll(Duration::MAX).is_none());
    assert_eq!(Report::take()?.display(Format::Table).to_string(), "");
    Ok(())
}
