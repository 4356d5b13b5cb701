//! The first process of a test guest. It carries out `/plan`, reports on the console, and reboots,
//! which ends QEMU.
//!
//! A plan has one step a line, with tabs between the fields:
//! `write PATH TEXT`, `env NAME VALUE`, or `run LABEL UID PROGRAM ARGUMENT...`.

#![allow(unsafe_code, reason = "mount and reboot")]

use std::error::Error;
use std::ffi::CStr;
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode};
use std::{fs, io};

const MOUNTS: [(&CStr, &CStr); 5] = [
    (c"proc", c"/proc"),
    (c"sysfs", c"/sys"),
    (c"devtmpfs", c"/dev"),
    (c"tmpfs", c"/tmp"),
    (c"cgroup2", c"/sys/fs/cgroup"),
];

fn main() -> ExitCode {
    if std::process::id() != 1 {
        eprintln!("this program changes settings and reboots, so it runs only as a guest's init");
        return ExitCode::FAILURE;
    }
    match carry_out_plan() {
        Ok(()) => println!("\n@guest done"),
        Err(error) => println!("\n@guest failed: {error}"),
    }
    // SAFETY: neither call touches memory. The first lets the console finish.
    unsafe { (libc::tcdrain(1), libc::reboot(libc::RB_AUTOBOOT)) };
    ExitCode::FAILURE
}

fn carry_out_plan() -> Result<(), Box<dyn Error>> {
    for (kind, target) in MOUNTS {
        fs::create_dir_all(target.to_str()?)?;
        // SAFETY: every pointer is a C string or null.
        if unsafe {
            libc::mount(kind.as_ptr(), target.as_ptr(), kind.as_ptr(), 0, std::ptr::null())
        } != 0
        {
            return Err(format!("mounting {target:?}: {}", io::Error::last_os_error()).into());
        }
    }
    // SAFETY: the limit is a valid temporary. Should this fail, the tests that need it say so.
    unsafe {
        libc::setrlimit(libc::RLIMIT_NOFILE, &libc::rlimit { rlim_cur: 1024, rlim_max: 65536 })
    };
    let plan = fs::read_to_string("/plan")?;
    let mut environment = vec![("PATH", "/bin")];
    for step in plan.lines() {
        match step.split('\t').collect::<Vec<&str>>()[..] {
            ["write", path, text] => {
                fs::write(path, text).map_err(|error| format!("writing {path}: {error}"))?
            }
            ["env", name, value] => environment.push((name, value)),
            ["run", label, uid, program, ref arguments @ ..] => {
                println!("\n@guest begin {label}");
                let mut command = Command::new(program);
                command.args(arguments).envs(environment.iter().copied()).current_dir("/tmp");
                let status = command.uid(uid.parse()?).gid(uid.parse()?).status()?;
                println!(
                    "\n@guest end {}",
                    if status.success() { "ok".to_owned() } else { status.to_string() }
                );
            }
            _ => return Err(format!("unknown step {step:?}").into()),
        }
    }
    Ok(())
}
