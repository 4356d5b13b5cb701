//! What a formula can ask about the machine.

use core::fmt::Write;

use bareperf_core::{Cpu, CpuSet};
use bareperf_linux::{arch, file};

use super::{Core, Machine, Purpose, first_number};
use crate::definition::is_same_name;

const CPUS: &str = "/sys/devices/system/cpu";

impl Machine<'_> {
    pub(crate) fn constant(&self, name: &str, core: &Core) -> Option<f64> {
        let given = |name: &str| {
            self.constants
                .iter()
                .rfind(|(known, _)| is_same_name(known.trim_start_matches('#'), name))
                .map(|(_, value)| *value)
        };
        let is = |known: &str| is_same_name(name, known);
        if let Some(value) = given(name) {
            return Some(value);
        } else if is("slots") {
            let told =
                first_number(self.pmus, &[&core.pmu, "caps", "slots"]).filter(|slots| *slots != 0);
            return core.design.map(|design| design.width.into()).or(told).map(f64::from);
        } else if is("threads_per_core") {
            // Intel's formulas ask, and its cores have two at most.
            return self.constant("smt_on", core).map(|is_on| 1.0 + is_on);
        } else if self.purpose == Purpose::Elsewhere {
            return None;
        }
        let number = match () {
            () if is("smt_on") => usize::from(
                file::read(CPUS, &["smt", "active"], &mut [0; 8]).ok()?.starts_with(b"1"),
            ),
            // Whoever counts every CPU says so.
            () if is("core_wide") => 0,
            () if is("has_pmem") => {
                file::open("/sys/firmware/acpi/tables/NFIT", &[]).is_ok().into()
            }
            () if is("system_tsc_freq") => {
                return arch::timestamp_frequency().map(|hertz| hertz as f64);
            }
            () if is("num_cpus") => cpus_in(&["present"])?.len(),
            () if is("num_cpus_online") => cpus_in(&["online"])?.len(),
            () if is("num_cores") => count_sets("thread_siblings_list")?,
            () if is("num_dies") => count_sets("die_cpus_list")?,
            () if is("num_packages") => count_sets("package_cpus_list")?,
            () => return None,
        };
        Some(number as f64)
    }
}

fn cpus_in(path: &[&str]) -> Option<CpuSet> {
    str::from_utf8(file::read(CPUS, path, &mut [0; 1024]).ok()?).ok()?.trim().parse().ok()
}

/// Each set is counted at its first CPU.
fn count_sets(list: &str) -> Option<usize> {
    let is_first = |cpu: Cpu| {
        let mut folder = heapless::String::<16>::new();
        write!(folder, "cpu{cpu}").ok()?;
        Some(usize::from(cpus_in(&[&folder, "topology", list])?.iter().next()? == cpu))
    };
    cpus_in(&["online"])?.iter().map(is_first).sum()
}
