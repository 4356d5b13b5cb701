//! Running a function under control: instruction by instruction, or up to a chosen one.
//!
//! A step costs microseconds, so stepping through every pair of instructions would take minutes.
//! One stepped run records the addresses, and later runs reach any of them with a breakpoint.

#![allow(unsafe_code, reason = "the trap flag, and breakpoints patched into code")]

use std::arch::asm;
use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::ptr::NonNull;

use libc::{REG_EFL, REG_RIP, REG_RSP};

use super::traps::Registers;
use crate::os;

const TRAP_FLAG: i64 = 0x100;
const INT3: u8 = 0xcc;

/// How to go on from a pause.
#[derive(Clone, Copy, Debug)]
pub(super) enum Resume {
    /// Pause again before the next instruction.
    Step,
    /// Pause when this instruction is next reached, which is not now.
    RunTo(usize),
    /// Do not pause again.
    Finish,
}

/// Called at each pause, with the address of the next instruction and the stack pointer.
type Hook<'a> = dyn FnMut(usize, i64) -> Resume + 'a;

#[derive(Clone, Copy)]
struct Run {
    hook: NonNull<Hook<'static>>,
    resume: Resume,
    /// The stack pointer on entry. A higher one means that the function has returned.
    entry_stack: Option<i64>,
    /// The byte that a breakpoint now replaces.
    patched: Option<u8>,
}

thread_local! {
    static RUN: Cell<Option<Run>> = const { Cell::new(None) };
    static WRITABLE_PAGES: RefCell<BTreeSet<usize>> = const { RefCell::new(BTreeSet::new()) };
}

/// Calls `function`, pausing before its first instruction and then as `hook` says.
pub(super) fn run<A, B>(
    function: extern "C" fn(&A, &mut B),
    first: &A,
    second: &mut B,
    hook: &mut Hook<'_>,
) {
    // SAFETY: only the lifetime changes, and the hook is forgotten before this function returns.
    let hook =
        unsafe { std::mem::transmute::<NonNull<Hook<'_>>, NonNull<Hook<'static>>>(hook.into()) };
    RUN.set(Some(Run { hook, resume: Resume::Step, entry_stack: None, patched: None }));
    // SAFETY: an ordinary call with the trap flag set, which the handler clears by the return. The
    // `int3` gives it the chance to lift a breakpoint that was never reached.
    unsafe {
        asm!("pushfq", "or qword ptr [rsp], 0x100", "popfq", "call rax", "int3",
            in("rax") function, in("rdi") first, in("rsi") second, clobber_abi("C"));
    }
}

/// The instructions that a call runs, from its entry to its `ret`.
pub fn count_instructions<A, R>(function: fn(&A) -> R, argument: &A) -> usize {
    extern "C" fn call<A, R>(argument: &A, function: &mut fn(&A) -> R) {
        std::hint::black_box(function(argument));
    }
    let mut instructions = 0;
    let mut entry_stack = None;
    run(call, argument, &mut { function }, &mut |address, stack| {
        entry_stack = entry_stack.or((address == function as usize).then_some(stack));
        match entry_stack {
            Some(entry) if stack > entry => return Resume::Finish,
            Some(_) => instructions += 1,
            None => {}
        }
        Resume::Step
    });
    instructions
}

/// Runs a signal's `handler` on unpatched code, and then the hook if a pause is due. Meanwhile no
/// run is in progress, so the hook may itself run code that traps.
pub(super) fn around_handler(
    is_trap: bool,
    registers: &mut Registers,
    handler: impl FnOnce(&mut Registers),
) {
    let Some(mut run) = RUN.take() else { return handler(registers) };
    if let (Resume::RunTo(address), Some(original)) = (run.resume, run.patched.take()) {
        // SAFETY: the page was made writable for the breakpoint.
        unsafe { (address as *mut u8).write_volatile(original) };
        if is_trap && registers[REG_RIP as usize] as usize == address + 1 {
            registers[REG_RIP as usize] -= 1;
        }
    }
    // An emulated instruction raises no trap of its own, so its handler stands in for one.
    handler(registers);
    let next = registers[REG_RIP as usize] as usize;
    let stack = registers[REG_RSP as usize];
    registers[REG_EFL as usize] &= !TRAP_FLAG;
    if stack > *run.entry_stack.get_or_insert(stack) {
        return;
    }
    if matches!(run.resume, Resume::Step)
        || matches!(run.resume, Resume::RunTo(address) if address == next)
    {
        // SAFETY: `run` keeps the hook alive, and nothing else calls it meanwhile.
        run.resume = unsafe { run.hook.as_mut() }(next, stack);
    }
    match run.resume {
        Resume::RunTo(address) if address != next => run.patched = Some(patch(address)),
        // A breakpoint here would fire at once, so take one step first.
        Resume::Step | Resume::RunTo(_) => registers[REG_EFL as usize] |= TRAP_FLAG,
        Resume::Finish => {}
    }
    RUN.set(Some(run));
}

fn patch(address: usize) -> u8 {
    let page = address & !4095;
    // SAFETY: the address is an instruction of this process, restored before any handler runs.
    unsafe {
        if WRITABLE_PAGES.with_borrow_mut(|pages| pages.insert(page)) {
            os::check(libc::mprotect(
                page as *mut _,
                4096,
                libc::PROT_READ | libc::PROT_WRITE | libc::PROT_EXEC,
            ));
        }
        (address as *mut u8).replace(INT3)
    }
}
