//! The emulator has only seven of the 32 registers. With user access off every `mrs` traps, so a
//! handler can tell which register the jump table really reached.

#![allow(unsafe_code, reason = "runs and decodes a trapping instruction")]

use bareperf::Event;
use bareperf_linux::arch::Register;
use bareperf_rig::{os, tests};

use crate::support::*;

extern "C" fn answer_with_the_register_name(
    _: i32,
    _: *mut libc::siginfo_t,
    context: *mut libc::c_void,
) {
    // SAFETY: the kernel passes the interrupted context, whose pc is the trapping instruction.
    let (context, instruction) = unsafe {
        let context = &mut (*context.cast::<libc::ucontext_t>()).uc_mcontext;
        let instruction = *(context.pc as *const u32);
        (context, instruction)
    };
    context.regs[instruction as usize & 31] = (instruction >> 5 & 0xffff).into();
    context.pc += 4;
}

/// op0, op1, CRn, CRm and op2, as the architecture manual lists them.
fn system_register(crn: u64, crm: u64, op2: u64) -> u64 {
    3 << 14 | 3 << 11 | crn << 7 | crm << 3 | op2
}

tests! {
    #[needs(Pmu)]
    fn every_index_reaches_its_own_register() {
        // The kernel leaves access on after another task's events, until it schedules ours.
        let _switches_access_off = started(Event::CYCLES.user(), ME);
        os::on_signal(libc::SIGILL, answer_with_the_register_name);
        for index in 1..=32 {
            let n = u64::from(index) - 1;
            let expected = if n == 31 { system_register(9, 13, 0) } else { system_register(14, 8 + n / 8, n % 8) };
            // SAFETY: the handler steps over the trap.
            assert_eq!(unsafe { Register::from_index(index).unwrap().read() }, expected, "index {index}");
        }
        assert_eq!([0, 33, u32::MAX].map(Register::from_index), [None; 3]);
    }
}
