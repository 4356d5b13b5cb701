//! The signal handlers through which the emulated machine takes over.

#![allow(unsafe_code, reason = "edits the interrupted context")]

use std::cell::RefCell;

use libc::{REG_R10, REG_RAX, REG_RCX, REG_RDI, REG_RDX, REG_RIP, REG_RSI};

use super::config::Config;
use super::model::Machine;
use super::{stepper, syscalls, sysfs};
use crate::os;

/// The interrupted code's registers.
pub(super) type Registers = [libc::greg_t; 23];

thread_local! {
    static MACHINE: RefCell<Option<Machine>> = const { RefCell::new(None) };
}

/// Replaces the calling thread's PMU with an emulated one, for good.
pub fn install(config: Config) {
    MACHINE.set(Some(Machine::new(config)));
    for signal in [libc::SIGSEGV, libc::SIGSYS, libc::SIGTRAP] {
        os::on_signal(signal, handle);
    }
    sysfs::write(&config).expect("writing the emulated sysfs");
    syscalls::intercept();
    if config.clock {
        // SAFETY: from now on `rdtsc` faults, and the handler is in place.
        os::check(unsafe { libc::prctl(libc::PR_SET_TSC, libc::PR_TSC_SIGSEGV) });
    }
}

/// Looks at the emulated machine, or acts on it.
pub fn machine<R>(act: impl FnOnce(&mut Machine) -> R) -> R {
    MACHINE.with_borrow_mut(|machine| act(machine.as_mut().expect("the emulator is installed")))
}

/// False where the kernel allows `rdpmc` to everyone, so that it cannot be emulated.
pub(crate) fn rdpmc_faults() -> bool {
    let child = os::Child::fork(|| {
        os::set_limit(libc::RLIMIT_CORE, 0);
        // SAFETY: at worst the child dies, which is the point.
        unsafe { std::arch::asm!("rdpmc", in("ecx") 0, out("eax") _, out("edx") _) };
    });
    child.wait() == os::Outcome::Killed(libc::SIGSEGV)
}

extern "C" fn handle(signal: i32, _: *mut libc::siginfo_t, context: *mut libc::c_void) {
    // SAFETY: the kernel passes the interrupted context, and restores it from there.
    let registers = unsafe { &mut (*context.cast::<libc::ucontext_t>()).uc_mcontext.gregs };
    stepper::around_handler(signal == libc::SIGTRAP, registers, |registers| match signal {
        libc::SIGSEGV => emulate_instruction(registers),
        libc::SIGSYS => {
            let arguments = [REG_RDI, REG_RSI, REG_RDX, REG_R10]
                .map(|register| registers[register as usize] as u64);
            let number = registers[REG_RAX as usize];
            // SAFETY: these are the arguments of a call that was about to be made.
            registers[REG_RAX as usize] =
                machine(|machine| unsafe { syscalls::serve(machine, number, arguments) });
        }
        _ => {}
    });
}

fn emulate_instruction(registers: &mut Registers) {
    // SAFETY: the address is that of code, of which at least the faulting instruction is mapped.
    let (value, len) = match unsafe { (registers[REG_RIP as usize] as *const [u8; 3]).read() } {
        [0x0f, 0x33, _] => {
            (machine(|machine| machine.rdpmc(registers[REG_RCX as usize] as u32)), 2)
        }
        [0x0f, 0x31, _] => (machine(|machine| machine.tsc), 2),
        [0x0f, 0x01, 0xf9] => (machine(|machine| machine.tsc), 3),
        _ => {
            // SAFETY: a real crash. With the default action restored, returning repeats it.
            unsafe { libc::signal(libc::SIGSEGV, libc::SIG_DFL) };
            return;
        }
    };
    registers[REG_RAX as usize] = (value & 0xffff_ffff) as i64;
    registers[REG_RDX as usize] = (value >> 32) as i64;
    registers[REG_RIP as usize] += len;
}
