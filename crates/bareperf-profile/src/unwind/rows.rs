//! The rows of unwind tables that framehop cannot follow.
//!
//! It takes a frame's address only from the stack or frame pointer, and does not know signed return
//! addresses. Assembly and functions that realign the stack need more, and so do whole distributions
//! on aarch64. Given such a row, framehop would try the frame pointer without saying so.

use addr2line::gimli::{
    CfaRule, EvaluationResult, Location, Register, RegisterRule, UnwindExpression, Value,
};
use bareperf::record;

use super::registers::{FP, RETURN_ADDRESS, Registers, SP, StackCopy, sampled};
use crate::elf::{FrameEntry, Row};

const MAX_OPERATIONS: u32 = 100;

pub(super) fn suits_framehop(row: &Row) -> bool {
    let is_plain =
        |register: Register| matches!(row.register(register), None | Some(RegisterRule::Offset(_)));
    matches!(row.cfa(), CfaRule::RegisterAndOffset { register: SP | FP, offset: 0..0x4_0000 })
        && is_plain(FP)
        && is_plain(RETURN_ADDRESS)
}

/// A function that has no caller says so in this way.
pub(super) fn is_outermost(row: &Row) -> bool {
    row.register(RETURN_ADDRESS) == Some(RegisterRule::Undefined)
}

/// All that is known in one frame.
pub(super) struct FrameState<'a> {
    pub(super) registers: Registers,
    /// Only the innermost frame has them all.
    pub(super) all_registers: Option<record::Registers<'a>>,
    pub(super) stack: &'a StackCopy<'a>,
}

impl FrameState<'_> {
    pub(super) fn caller(&self, entry: &FrameEntry<'_>, row: &Row) -> Option<Registers> {
        let frame = match row.cfa() {
            CfaRule::RegisterAndOffset { register, offset } => {
                self.register(*register)?.checked_add_signed(*offset)?
            }
            CfaRule::Expression(expression) => self.evaluate(entry, expression, None)?,
        };
        let restored = |register: Register| {
            let slot = match row.register(register) {
                None | Some(RegisterRule::SameValue) => return self.register(register),
                Some(RegisterRule::Register(other)) => return self.register(other),
                Some(RegisterRule::Offset(offset)) => frame.checked_add_signed(offset)?,
                Some(RegisterRule::Expression(place)) => {
                    self.evaluate(entry, &place, Some(frame))?
                }
                Some(_) => return None,
            };
            // An epilogue has already taken it off the stack.
            if slot < self.registers.sp && register == FP {
                return Some(self.registers.fp);
            }
            self.stack.word(slot)
        };
        Some(Registers::returning_to(restored(RETURN_ADDRESS)?, frame, restored(FP)?))
    }

    fn register(&self, register: Register) -> Option<u64> {
        self.registers.get(register).or_else(|| sampled(self.all_registers.as_ref()?, register))
    }

    fn evaluate(
        &self,
        entry: &FrameEntry<'_>,
        expression: &UnwindExpression<usize>,
        frame: Option<u64>,
    ) -> Option<u64> {
        let mut evaluation = entry.evaluation(expression)?;
        evaluation.set_max_iterations(MAX_OPERATIONS);
        if let Some(frame) = frame {
            evaluation.set_initial_value(frame);
        }
        let mut step = evaluation.evaluate();
        loop {
            step = match step.ok()? {
                EvaluationResult::Complete => break,
                EvaluationResult::RequiresRegister { register, .. } => {
                    evaluation.resume_with_register(Value::Generic(self.register(register)?))
                }
                EvaluationResult::RequiresMemory { address, size: 8, .. } => {
                    evaluation.resume_with_memory(Value::Generic(self.stack.word(address)?))
                }
                _ => return None,
            };
        }
        match evaluation.as_result().last()?.location {
            Location::Address { address } => Some(address),
            _ => None,
        }
    }
}
