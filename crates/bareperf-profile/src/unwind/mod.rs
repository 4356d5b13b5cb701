//! From a sample to its stack.
//!
//! The kernel walks its own frames. For user space it follows frame pointers, and if asked also copies
//! the registers and the top of the stack. From those, each caller is found in the first of these ways
//! that applies:
//!
//! 1. By the function's unwind table.
//! 2. With no table, by the return address of a function that has no frame, or by the frame pointer.
//! 3. Past the end of the copy, from the kernel's walk, if that passed through the frame reached.
//!
//! A stack counts as whole only if it ends where a thread is known to begin. Any other is marked.

mod registers;
mod rows;
mod tables;
mod untabled;
mod walk;

use std::fmt;

use bareperf::record::{CpuMode, Sample};
pub(crate) use registers::SAMPLED_REGISTERS;
use registers::{Registers, StackCopy};
use tables::AllTables;

use crate::code::{Location, View};

#[derive(Debug, Default)]
pub(crate) struct Stack {
    /// The innermost first.
    pub(crate) locations: Vec<Location>,
    /// The addresses of its part in user space, if that was unwound here.
    pub(crate) user_addresses: Vec<u64>,
}

impl Stack {
    pub(crate) fn reaches_user_space(&self) -> bool {
        !matches!(self.locations.last(), Some(Location::Kernel(_)))
    }
}

#[derive(Default)]
pub(crate) struct Unwinder {
    tables: AllTables,
}

impl Unwinder {
    /// `stack_bytes` is how much of the stack the sample was to copy.
    pub(crate) fn stack(
        &mut self,
        view: &mut View<'_>,
        sample: &Sample<'_>,
        mode: CpuMode,
        stack_bytes: u32,
    ) -> Stack {
        let registers = sample.user_registers().as_ref().and_then(Registers::of_sample);
        let chain = sample.callchain().into_iter().flat_map(|chain| chain.frames());
        let mut frames = chain.map(|frame| (frame.address, frame.mode)).peekable();
        // Only the IP is precise. The chain starts where the interrupt came, which may be later.
        let innermost = sample.ip().map(|ip| (ip, mode));
        frames.next_if(|(_, first_mode)| *first_mode == mode && innermost.is_some());

        let mut stack = Stack::default();
        let mut last_mode = None;
        for (address, mode) in innermost.into_iter().chain(frames) {
            if let (CpuMode::User, Some(registers)) = (mode, registers) {
                let copy = StackCopy::of_sample(sample, registers.sp, stack_bytes);
                let walk = walk::Walk { tables: &mut self.tables, view, sample, copy };
                walk.run(address, registers, &mut stack);
                break;
            }
            // A return address may lie in the next function; the byte before it is in the call.
            let is_caller = last_mode.replace(mode) == Some(mode);
            let address = address.wrapping_sub(is_caller.into());
            stack.locations.push(match mode {
                CpuMode::Kernel => Location::Kernel(address),
                CpuMode::User => match view.locate(address) {
                    Some(location) => location,
                    // It is no code, so the walk has left the chain of frame pointers.
                    None if is_caller => break,
                    None => Location::Unknown,
                },
                _ => Location::Unknown,
            });
        }
        stack
    }
}

impl fmt::Debug for Unwinder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Unwinder").finish_non_exhaustive()
    }
}
