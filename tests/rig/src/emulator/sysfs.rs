//! The files that describe the emulated machine.

use std::ffi::{CStr, CString};
use std::sync::OnceLock;
use std::{fs, io};

use super::config::{Config, Cores};
use crate::os;

const PMUS: &str = "/sys/bus/event_source/devices";
const CLOCK_SOURCE: &str = "/sys/devices/system/clocksource/clocksource0/current_clocksource";

static ROOT: OnceLock<String> = OnceLock::new();

pub(super) fn write(&Config { cores, clock_source, .. }: &Config) -> io::Result<()> {
    // It is the same for every run, so it can be shared and left in place.
    let name = format!("bareperf-sysfs-{cores:?}-{clock_source}-{}", os::user_id());
    let root = ROOT.get_or_init(|| std::env::temp_dir().join(name).display().to_string());
    let write = |path: &str, text: &str| {
        let path = std::path::PathBuf::from(format!("{root}{path}"));
        fs::create_dir_all(path.parent().expect("a directory"))?;
        if path.exists() { Ok(()) } else { fs::write(path, format!("{text}\n")) }
    };
    write(CLOCK_SOURCE, clock_source)?;
    write(&format!("{PMUS}/software/type"), "1")?;
    for (cpu, (name, pmu)) in cores.pmus().iter().enumerate() {
        write(&format!("{PMUS}/{name}/type"), &pmu.to_string())?;
        if cores != Cores::Uniform {
            let cpus = if cores.include(*pmu) { cpu.to_string() } else { String::new() };
            write(&format!("{PMUS}/{name}/cpus"), &cpus)?;
        }
    }
    Ok(())
}

/// The file to open in place of `path`, if it is one of these.
pub(super) fn stand_in(path: &CStr) -> Option<CString> {
    let path = path.to_str().ok().filter(|path| path.starts_with(PMUS) || *path == CLOCK_SOURCE)?;
    CString::new(format!("{}{path}", ROOT.get()?)).ok()
}
