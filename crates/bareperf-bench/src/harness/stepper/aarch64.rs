//! A step between an exclusive load and its store makes the store fail, so such a loop would never end.

use nix::sys::ptrace;

use super::{Going, Refusal, Stop, Tracee};

#[derive(Default)]
pub(super) struct Watcher {}

impl Watcher {
    /// Whether the step that was just taken ended an instruction.
    pub(super) fn has_finished_one(&mut self, tracee: &mut Tracee) -> Going<bool> {
        let address = ptrace::getregs(tracee.pid)?.pc;
        // Reading on could leave the code's mapping, so it comes from a whole word.
        let next = (u64::from_ne_bytes(tracee.peek(address & !7)?) >> (8 * (address & 7))) as u32;
        let stores_one = next & 0x3fe0_0000 == 0x0800_0000;
        let stores_a_pair = next & 0xbfe0_0000 == 0x8820_0000;
        if stores_one || stores_a_pair {
            Err(Stop::Refused(Refusal::ExclusiveStore))
        } else {
            Ok(true)
        }
    }
}
