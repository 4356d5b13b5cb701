//! Running a formula's steps.

use bareperf_core::Status;

use super::{MAX_HEIGHT, Step};

/// Why there is no value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Flaw {
    Missing(u16),
    Unknown(u16),
    DivisionByZero,
    Overflow,
}

/// A value, with the worst status of the counts that went into it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Operand {
    pub(crate) value: Result<f64, Flaw>,
    pub(crate) status: Status,
}

impl Operand {
    /// The parser lets no formula take an operand that is not there.
    const NONE: Self = Self { value: Err(Flaw::Overflow), status: Status::Failed };

    fn exact(value: Result<f64, Flaw>) -> Self {
        Self { value, status: Status::Exact }
    }
}

pub(crate) fn run(steps: &[Step], input: &mut dyn FnMut(u16) -> Operand) -> Operand {
    let mut stack = heapless::Vec::<Operand, MAX_HEIGHT>::new();
    for step in steps {
        let mut pop = || stack.pop().unwrap_or(Operand::NONE);
        let result = match *step {
            Step::Number(number) => Operand::exact(Ok(number)),
            Step::Input(number) => input(number),
            Step::Unknown(name) => Operand::exact(Err(Flaw::Unknown(name))),
            Step::Negate => {
                let operand = pop();
                Operand { value: operand.value.map(|value| 0.0 - value), ..operand }
            }
            Step::Estimate => {
                let operand = pop();
                Operand { status: operand.status.and(Status::Scaled), ..operand }
            }
            Step::Binary(operator) => {
                let right = pop();
                let left = pop();
                let value = match (left.value, right.value) {
                    (Ok(left), Ok(right)) => operator.apply(left, right),
                    // The worse status goes with its own reason.
                    (Err(_), Err(flaw)) if left.status.and(right.status) != left.status => {
                        Err(flaw)
                    }
                    (Err(flaw), _) | (_, Err(flaw)) => Err(flaw),
                };
                Operand { value, status: left.status.and(right.status) }
            }
            // What is wrong with the side that is not taken does no harm.
            Step::Choose => {
                let if_false = pop();
                let condition = pop();
                let if_true = pop();
                let chosen = match condition.value {
                    Ok(0.0) => if_false,
                    Ok(_) => if_true,
                    Err(_) => condition,
                };
                Operand { status: chosen.status.and(condition.status), ..chosen }
            }
        };
        if stack.push(result).is_err() {
            return Operand::NONE;
        }
    }
    stack.pop().unwrap_or(Operand::NONE)
}
