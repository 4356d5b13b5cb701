//! A repeated string instruction stops after each of its elements, where a PMU counts it once.

use std::mem::offset_of;
use std::ptr::without_provenance_mut;

use nix::libc::{c_long, user, user_regs_struct};
use nix::sys::ptrace;
use nix::sys::signal::Signal;

use super::{Going, Tracee};

const ADDRESS_REGISTER: usize = offset_of!(user, u_debugreg);
const CONTROL_REGISTER: usize = ADDRESS_REGISTER + 7 * size_of::<c_long>();

#[derive(Default)]
pub(super) struct Watcher {
    last_address: u64,
}

impl Watcher {
    /// Whether the step that was just taken ended an instruction.
    pub(super) fn has_finished_one(&mut self, tracee: &mut Tracee) -> Going<bool> {
        let rip = without_provenance_mut(offset_of!(user_regs_struct, rip));
        let address = ptrace::read_user(tracee.pid, rip)?.cast_unsigned();
        if std::mem::replace(&mut self.last_address, address) != address {
            return Ok(true);
        }
        // Reading on could leave the code's mapping, so the bytes come from whole words.
        let words =
            [address & !7, (address & !7) + 8].map(|word| tracee.peek(word).unwrap_or_default());
        let Some(len) = length_of_a_repeat(&words.as_flattened()[address as usize % 8..]) else {
            return Ok(true);
        };
        // A breakpoint after it saves a step for each element. Without one, the last of those steps counts.
        let set = |register: usize, value: u64| {
            ptrace::write_user(tracee.pid, without_provenance_mut(register), value.cast_signed())
        };
        if set(ADDRESS_REGISTER, address + len).and_then(|()| set(CONTROL_REGISTER, 1)).is_err() {
            return Ok(false);
        }
        while tracee.run()? != Signal::SIGTRAP {}
        ptrace::write_user(tracee.pid, without_provenance_mut(CONTROL_REGISTER), 0)?;
        self.last_address = address + len;
        Ok(true)
    }
}

/// In bytes, if the code begins with a string instruction that has a `rep` prefix.
fn length_of_a_repeat(code: &[u8]) -> Option<u64> {
    let is_prefix = |byte: &u8| {
        matches!(
            byte,
            0xf2 | 0xf3 | 0x66 | 0x67 | 0x26 | 0x2e | 0x36 | 0x3e | 0x64 | 0x65 | 0x40..=0x4f
        )
    };
    let (prefixes, rest) = code.split_at(code.iter().position(|byte| !is_prefix(byte))?);
    let is_string = matches!(rest[0], 0xa4..=0xa7 | 0xaa..=0xaf);
    (is_string && prefixes.iter().any(|prefix| matches!(prefix, 0xf2 | 0xf3)))
        .then_some(prefixes.len() as u64 + 1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_repeated_string_instruction_has_a_length() {
        let (rep_movsb, rep_stosq, repne_scasb) =
            ([0xf3, 0xa4, 0], [0xf3, 0x48, 0xab], [0xf2, 0xae, 0]);
        let (movsb, pause, loop_to_itself) = ([0xa4, 0, 0], [0xf3, 0x90, 0], [0xe2, 0xfe, 0]);
        let lengths = [rep_movsb, rep_stosq, repne_scasb, movsb, pause, loop_to_itself]
            .map(|code| length_of_a_repeat(&code));
        assert_eq!(lengths, [Some(2), Some(3), Some(2), None, None, None]);
    }
}
