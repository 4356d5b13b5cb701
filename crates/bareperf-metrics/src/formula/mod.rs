//! The language of formulas, which takes in those of Intel, Arm and the kernel.
//!
//! The parser turns a formula into steps for a stack, with each operator after its operands. What does not depend on a count is worked
//! out at once. So a condition on the machine, as in `a if #smt_on else b`, leaves only one side, and the other's events are not needed.

mod evaluate;
mod parser;
mod tokens;

pub(crate) use evaluate::{Flaw, Operand, run};
pub(crate) use parser::{Context, parse};

/// In one formula, with those of the metrics that it names.
pub(crate) const MAX_PARTS: usize = 100_000;
/// The most operands that wait at once.
const MAX_HEIGHT: usize = 128;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Step {
    Number(f64),
    /// The count of an event, by its number.
    Input(u16),
    /// A constant that is not known, by the number of its name.
    Unknown(u16),
    Negate,
    /// Marks its operand as an estimate.
    Estimate,
    Binary(Operator),
    /// Takes the value for true, the condition and the value for false.
    Choose,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Operator {
    Or,
    Xor,
    And,
    Less,
    Greater,
    AtMost,
    AtLeast,
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
    Min,
    Max,
}

impl Operator {
    /// The higher, the tighter it binds.
    fn precedence(self) -> u8 {
        match self {
            Self::Or => 1,
            Self::Xor => 2,
            Self::And => 3,
            Self::Less | Self::Greater | Self::AtMost | Self::AtLeast => 4,
            Self::Add | Self::Subtract => 5,
            Self::Multiply | Self::Divide | Self::Remainder | Self::Min | Self::Max => 6,
        }
    }

    fn apply(self, left: f64, right: f64) -> Result<f64, Flaw> {
        let truth = |is_true: bool| f64::from(u8::from(is_true));
        let result = match self {
            Self::Divide | Self::Remainder if right == 0.0 => return Err(Flaw::DivisionByZero),
            Self::Or => truth(left != 0.0 || right != 0.0),
            Self::Xor => truth((left != 0.0) != (right != 0.0)),
            Self::And => truth(left != 0.0 && right != 0.0),
            Self::Less => truth(left < right),
            Self::Greater => truth(left > right),
            Self::AtMost => truth(left <= right),
            Self::AtLeast => truth(left >= right),
            Self::Add => left + right,
            Self::Subtract => left - right,
            Self::Multiply => left * right,
            Self::Divide => left / right,
            // Of whole numbers, as in perf.
            Self::Remainder => {
                (left as i64).checked_rem(right as i64).ok_or(Flaw::DivisionByZero)? as f64
            }
            Self::Min if left < right => left,
            Self::Max if left > right => left,
            Self::Min | Self::Max => right,
        };
        if result.is_finite() { Ok(result) } else { Err(Flaw::Overflow) }
    }
}
