//! Callers of code that has no unwind table: generated code, most assembly, and some linkers' stubs.

use super::registers::{Registers, unsigned};
use super::tables::Rule;
use super::walk::Walk;
use crate::code::Location;

impl Walk<'_, '_> {
    /// The frame pointer leads to two words: the caller's frame pointer, and the return address.
    pub(super) fn caller_by_frame_pointer(&self, registers: Registers) -> Option<Registers> {
        let Registers { sp, fp, .. } = registers;
        if fp < sp {
            return None;
        }
        let address = self.copy.word(fp.checked_add(8)?)?;
        Some(Registers::returning_to(address, fp + 16, self.copy.word(fp)?))
    }

    /// If the interrupted function has no frame, the frame pointer would skip its caller.
    pub(super) fn caller_of_frameless(&mut self, registers: Registers) -> Option<Registers> {
        if cfg!(target_arch = "aarch64") {
            self.caller_by_link_register(registers)
        } else {
            self.caller_by_top_of_stack(registers)
        }
    }

    /// A function that has made a call has left an address of its own there. One that has only set
    /// up its frame has stored the register in it.
    fn caller_by_link_register(&mut self, registers: Registers) -> Option<Registers> {
        let caller = Registers::returning_to(registers.link, registers.sp, registers.fp);
        let location = self.view.locate(caller.ip.checked_sub(1)?)?;
        let stored = self.copy.word(registers.fp.wrapping_add(8)).map(unsigned);
        (self.site(location).rule != Rule::Untabled && stored != Some(caller.ip)).then_some(caller)
    }

    /// That word may also be left over from an earlier call, so it must follow a call that can have
    /// led here.
    fn caller_by_top_of_stack(&mut self, registers: Registers) -> Option<Registers> {
        const LARGE_FUNCTION: u64 = 16 << 10;
        const DIRECT_CALL: u8 = 0xe8;
        let address = self.copy.word(registers.sp)?;
        let location @ Location::User(module, _) = self.view.locate(address.checked_sub(1)?)?
        else {
            return None;
        };
        let site = self.site(location);
        let code: [u8; 7] = self.tables.code_up_to(module, site)?;
        let [_, _, opcode, distance @ ..] = code;
        let target = address.wrapping_add_signed(i32::from_le_bytes(distance).into());
        let is_indirect_call = |bytes: &[u8]| bytes[0] == 0xff && bytes[1] & 0x38 == 0x10;

        let calls_here =
            opcode == DIRECT_CALL && registers.ip.wrapping_sub(target) < LARGE_FUNCTION;
        let may_call_anywhere = opcode == DIRECT_CALL || code.windows(2).any(is_indirect_call);
        // A call leaves the stack 8 bytes off the alignment that a frame restores.
        let is_as_called = registers.sp % 16 == 8;
        let is_likely = calls_here || may_call_anywhere && site.rule != Rule::Untabled;
        (is_as_called && is_likely)
            .then(|| Registers::returning_to(address, registers.sp + 8, registers.fp))
    }
}
