//! What the machine says about itself.

use std::collections::BTreeMap;
use std::fs::read_to_string;

use bareperf::{Root, Sysfs, Tree};
use bareperf_core::sysfs::CorePmus;
use bareperf_vendor::CpuId;

type Facts = Vec<(&'static str, String)>;

const UNKNOWN: &str = "unknown";

fn setting(name: &str) -> String {
    read_to_string(format!("/proc/sys/kernel/{name}"))
        .map_or(UNKNOWN.into(), |text| text.trim().to_owned())
}

/// The first word after `label`, in one of the tables of `/proc`.
fn after(file: &str, label: &str) -> Option<String> {
    read_to_string(file).ok()?.lines().find_map(|line| {
        Some(line.strip_prefix(label)?.trim_start_matches([' ', '\t', ':']).to_owned())
    })
}

pub fn machine() -> Facts {
    let id = CpuId::of_this_machine().map(|id| id.to_string());
    let cpu: Vec<String> =
        [after("/proc/cpuinfo", "model name"), id].into_iter().flatten().collect();
    let (cores, others) = pmus();
    let level = setting("perf_event_paranoid");
    let meaning = match level.parse::<i32>() {
        Ok(3..) => " (ordinary users may count nothing, on Debian and Ubuntu)",
        Ok(2) => " (ordinary users may count their own user space)",
        Ok(1) => " (ordinary users may count their own processes, kernel included)",
        Ok(_) => " (ordinary users may count whole CPUs)",
        Err(_) => "",
    };
    vec![
        ("Linux", setting("osrelease")),
        ("CPU", cpu.join(", ")),
        ("core PMUs", cores),
        ("other PMUs", others),
        ("perf_event_paranoid", level + meaning),
    ]
}

/// The cores' PMUs and the others, with numbered siblings folded into one.
fn pmus() -> (String, String) {
    let mut cores = Vec::new();
    let mut others = BTreeMap::<String, usize>::new();
    let listed = CorePmus::each_name(&Sysfs::new(), &mut |name| cores.push(name.to_owned()))
        .and_then(|()| {
            Sysfs::new().list(Root::Pmus, &[], &mut |name| {
                let family = name
                    .rsplit_once('_')
                    .filter(|(_, index)| index.parse::<u32>().is_ok())
                    .map_or(name, |(family, _)| family);
                if !cores.iter().any(|core| core == name) {
                    *others.entry(family.to_owned()).or_default() += 1;
                }
            })
        });
    let others = others
        .into_iter()
        .map(|(name, boxes)| if boxes > 1 { format!("{name} x{boxes}") } else { name });
    let joined = |names: Vec<String>| match listed {
        Err(why) => format!("{UNKNOWN}; for their directory in /sys, {why}"),
        Ok(()) if names.is_empty() => "none".into(),
        Ok(()) => names.join(", "),
    };
    (joined(cores), joined(others.collect()))
}

pub fn limits() -> Facts {
    let soft = |label: &str| {
        after("/proc/self/limits", label)
            .and_then(|row| row.split(' ').next().map(String::from))
            .unwrap_or(UNKNOWN.into())
    };
    vec![
        ("open files", soft("Max open files")),
        (
            "locked memory",
            format!(
                "{} KiB for each CPU, then {} bytes",
                setting("perf_event_mlock_kb"),
                soft("Max locked memory")
            ),
        ),
        ("samples a second", setting("perf_event_max_sample_rate")),
        ("frames in a call chain", setting("perf_event_max_stack")),
    ]
}
