//! Booting a guest, and judging what its console showed.

use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use anyhow::{Result, bail};

use super::machines::{ALWAYS_OFFERED, Qemu};
use super::{Guest, Plan};
use crate::arch::Arch;
use crate::shell::{Run, Transcript, cache};
use crate::{build, provision};

const TIME_LIMIT: Duration = Duration::from_secs(1800);
const KERNEL_TROUBLE: [&str; 4] = ["Kernel panic", "Internal error: Oops", "Oops: ", "BUG: "];

/// A guest whose emulator and kernel are at hand.
#[derive(Debug)]
pub struct Boot {
    guest: Guest,
    qemu: PathBuf,
    kernel: PathBuf,
}

/// What happened in a guest.
#[derive(Debug)]
pub struct Session {
    /// Each step of the plan by its label. One that never ended has failed.
    pub steps: Vec<(String, Transcript)>,
    /// A hang, a kernel panic, or any other end than an orderly one.
    pub trouble: Option<String>,
}

impl Boot {
    /// Fetches what is missing. An error names the command that would fix it.
    pub fn prepare(guest: Guest) -> Result<Self> {
        // A missing cross toolchain is a guest that cannot be set up, and not a failed build.
        build::static_cargo(guest.arch)?;
        Ok(Self {
            guest,
            qemu: match guest.qemu {
                Qemu::Packaged => provision::qemu(guest.arch)?,
                Qemu::WithX86Pmu => provision::qemu_with_x86_pmu()?,
            },
            kernel: provision::kernel(guest.kernel, guest.arch)?,
        })
    }

    pub fn run(&self, plan: Plan) -> Result<Session> {
        let Guest { name, arch, .. } = self.guest;
        let mut setup = Plan::default();
        setup.copy(&build::guest_init(arch)?, "init");
        // Debian's default of 3 would refuse ordinary users everything.
        setup.write("/proc/sys/kernel/perf_event_paranoid", "2");
        if self.guest.user_access {
            setup.write("/proc/sys/kernel/perf_user_access", "1");
        }
        let plan = plan.after(setup);
        let directory = cache("guests")?;
        let image = directory.join(format!("{name}.cpio"));
        let log = directory.join(format!("{name}.log"));
        plan.write_image(&image)?;
        let console = self.command().arg("-initrd").arg(&image).transcript(TIME_LIMIT)?;
        std::fs::write(&log, &console.text)?;
        let mut session = Session::of(&console, plan.labels());
        session.trouble = session
            .trouble
            .map(|trouble| format!("{trouble}\nthe whole console is in {}", log.display()));
        Ok(session)
    }

    /// Fetches `perf` and adds it, if this guest offers it.
    pub fn add_perf(&self, plan: &mut Plan) -> Result<()> {
        if !self.guest.offers.ends_with(" Perf") {
            return Ok(());
        }
        let root = provision::perf(self.guest.arch)?;
        for directory in ["bin", "lib", "lib64"].map(|name| root.join(name)) {
            for file in std::fs::read_dir(&directory).into_iter().flatten() {
                let file = file?.path();
                plan.copy(&file, file.strip_prefix(&root)?);
            }
        }
        Ok(())
    }

    /// Makes the test harness check that the guest offers what it declares.
    pub fn promise(&self, plan: &mut Plan, as_root: bool) {
        let offers = format!("{ALWAYS_OFFERED} {}", self.guest.offers);
        let needs_root =
            |offer: &&str| ["KernelCounts", "Root", "Guest", "Tracepoints", "Bpf"].contains(offer);
        let offers: Vec<&str> =
            offers.split(' ').filter(|offer| as_root || !needs_root(offer)).collect();
        plan.env("BAREPERF_GUEST_OFFERS", &offers.join(" "));
    }

    fn command(&self) -> Command {
        let Guest { arch, cpu, cpus, icount_shift, .. } = self.guest;
        let (machine, options) = match (arch, self.guest.qemu) {
            (Arch::Aarch64, _) => ("virt", "console=ttyAMA0"),
            (Arch::X86_64, Qemu::Packaged) => ("q35", "console=ttyS0 reboot=t tsc=reliable"),
            // With -icount the TSC runs at exactly 1 GHz. The watchdog would hold a counter.
            (Arch::X86_64, Qemu::WithX86Pmu) => (
                "microvm,rtc=on",
                "console=ttyS0 reboot=t tsc=reliable tsc_early_khz=1000000 mitigations=off nmi_watchdog=0",
            ),
        };
        let mut qemu = Command::new(&self.qemu);
        qemu.args(["-machine", machine, "-accel", "tcg", "-cpu", cpu, "-m", "1024"]);
        qemu.args(["-smp", &cpus.to_string(), "-nodefaults", "-nic", "none", "-display", "none"]);
        qemu.args(["-serial", "stdio", "-no-reboot"]);
        if let Some(shift) = icount_shift {
            qemu.args(["-icount", &format!("shift={shift},sleep=off")]);
        }
        let options = format!("{options} quiet loglevel=3 panic=-1 oops=panic cryptomgr.notests");
        qemu.args(["-append", &options, "-kernel"]).arg(&self.kernel);
        qemu
    }
}

impl Session {
    fn of<'a>(console: &Transcript, labels: impl Iterator<Item = &'a str>) -> Self {
        let step = |label: &str| {
            let (_, rest) = console.text.split_once(&format!("@guest begin {label}\n"))?;
            let (text, verdict) = rest.split_once("\n@guest end ").unwrap_or((rest, "never"));
            Some(Transcript { text: text.to_owned(), success: verdict.starts_with("ok\n") })
        };
        let steps =
            labels.map(|label| (label.to_owned(), step(label).unwrap_or_default())).collect();
        let orderly = console.success
            && console.text.contains("\n@guest done\n")
            && !KERNEL_TROUBLE.iter().any(|sign| console.text.contains(sign));
        let last_lines = || {
            console
                .text
                .lines()
                .skip(console.text.lines().count().saturating_sub(25))
                .collect::<Vec<_>>()
        };
        Self {
            steps,
            trouble: (!orderly)
                .then(|| format!("the guest hung or crashed:\n{}", last_lines().join("\n"))),
        }
    }

    /// Everything that the steps printed, if all went well.
    pub fn output(self) -> Result<String> {
        let text: String = self.steps.iter().map(|(_, step)| step.text.as_str()).collect();
        match (self.trouble, self.steps.iter().find(|(_, step)| !step.success)) {
            (Some(trouble), _) => bail!(trouble),
            (None, Some((label, _))) => bail!("{label} failed in the guest:\n{text}"),
            (None, None) => Ok(text),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const GOOD: &str = "boot\n\n@guest begin a\nhello\n\n@guest end ok\n\n@guest done\n";

    fn output(text: &str, success: bool) -> Result<String> {
        Session::of(&Transcript { text: text.into(), success }, ["a"].into_iter()).output()
    }

    #[test]
    fn only_an_orderly_run_passes() {
        assert_eq!(output(GOOD, true).unwrap(), "hello\n");
        assert!(output(GOOD, false).is_err());
        for (from, to) in [
            ("@guest done\n", ""),
            ("end ok", "end exit status: 1"),
            ("begin a", "begin b"),
            ("hello", "Kernel panic - not syncing"),
        ] {
            assert!(output(&GOOD.replace(from, to), true).is_err(), "{to}");
        }
    }

    #[test]
    fn a_hang_is_cut_short() {
        let hung = Command::new("sleep").arg("60").transcript(Duration::from_millis(50)).unwrap();
        assert!(!hung.success && hung.text.contains("hung"));
    }
}
