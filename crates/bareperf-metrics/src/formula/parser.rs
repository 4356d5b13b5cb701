//! From tokens to steps.

use bareperf_core::names::NamedEvent;
use bareperf_linux::MappedVec;

use super::tokens::{self, Token};
use super::{MAX_HEIGHT, MAX_PARTS, Operator, Step};
use crate::Metrics;
use crate::definition::Origin;
use crate::error::{Fault, Problem, no_memory};

type Name = heapless::String<{ NamedEvent::MAX_NAME }>;

/// What a formula's names mean.
pub(crate) trait Context<'t> {
    /// The number for an event, or for a constant that is not known.
    fn number_of(&mut self, name: &str) -> Result<u16, Fault<'static>>;
    /// The formula of a metric that another names, and where that comes from.
    fn formula_of(&self, metric: &str, within: Origin) -> Option<(&'t str, Origin)>;
    fn constant(&self, name: &str) -> Option<f64>;
    fn has_event(&self, name: &str) -> Option<bool>;
    fn is_cpu(&self, id: &str) -> Option<bool>;
}

struct Parser<'a, 't> {
    context: &'a mut dyn Context<'t>,
    steps: &'a mut MappedVec<Step>,
    rest: &'t str,
    /// The formulas that are being read, of which the last holds `rest`.
    open: heapless::Vec<&'t str, { Metrics::MAX_DEPTH }>,
    origin: Origin,
    depth: usize,
    parts: usize,
}

type Parsed<'t> = Result<(), Fault<'t>>;

/// Appends the formula's steps.
pub(crate) fn parse<'t>(
    formula: &'t str,
    origin: Origin,
    context: &mut dyn Context<'t>,
    steps: &mut MappedVec<Step>,
) -> Parsed<'t> {
    let start = steps.len();
    Parser { context, steps, rest: "", open: heapless::Vec::new(), origin, depth: 0, parts: 0 }
        .whole(formula, origin)?;
    let mut height = 0;
    for step in steps.iter().skip(start) {
        match step {
            Step::Number(_) | Step::Input(_) | Step::Unknown(_) => height += 1,
            Step::Negate | Step::Estimate => {}
            Step::Binary(_) => height -= 1,
            Step::Choose => height -= 2,
        }
        if height > MAX_HEIGHT {
            return Err((Problem::TooDeep, ""));
        }
    }
    Ok(())
}

impl<'t> Parser<'_, 't> {
    fn whole(&mut self, formula: &'t str, origin: Origin) -> Parsed<'t> {
        if formula.len() > Metrics::MAX_FORMULA_BYTES {
            return Err((Problem::TooLong, ""));
        }
        self.open.push(formula).map_err(|_| (Problem::TooDeep, ""))?;
        let outer = core::mem::replace(&mut self.rest, formula);
        let outer_origin = core::mem::replace(&mut self.origin, origin);
        self.choice()?;
        self.origin = outer_origin;
        self.expect(Token::End, "an operator")?;
        self.rest = outer;
        self.open.pop();
        Ok(())
    }

    fn peek(&self) -> Result<Token<'t>, Fault<'t>> {
        tokens::first(self.rest).map(|(token, _)| token)
    }

    fn next(&mut self) -> Result<Token<'t>, Fault<'t>> {
        self.parts += 1;
        if self.parts > MAX_PARTS {
            return Err((Problem::TooLong, ""));
        }
        let (token, rest) = tokens::first(self.rest)?;
        self.rest = rest;
        Ok(token)
    }

    fn expect(&mut self, token: Token<'_>, what: &'static str) -> Parsed<'t> {
        let at = self.rest.trim_start();
        if self.next()? == token { Ok(()) } else { Err((Problem::Expected(what), at)) }
    }

    fn nested(&mut self, parse: fn(&mut Self) -> Parsed<'t>) -> Parsed<'t> {
        if self.depth == Metrics::MAX_DEPTH {
            return Err((Problem::TooDeep, ""));
        }
        self.depth += 1;
        parse(self)?;
        self.depth -= 1;
        Ok(())
    }

    fn push(&mut self, step: Step) -> Parsed<'t> {
        if let (Step::Binary(operator), [.., Step::Number(left), Step::Number(right)]) =
            (step, &**self.steps)
            && let Ok(number) = operator.apply(*left, *right)
        {
            self.steps.truncate(self.steps.len() - 2);
            return self.steps.push(Step::Number(number)).map_err(no_memory);
        }
        self.steps.push(step).map_err(no_memory)
    }

    /// `a if condition else b`, or just `a`.
    fn choice(&mut self) -> Parsed<'t> {
        let if_true = self.steps.len();
        self.operation(0)?;
        if self.peek()? != Token::If {
            return Ok(());
        }
        self.next()?;
        let condition = self.steps.len();
        self.operation(0)?;
        self.expect(Token::Else, "`else`")?;
        match self.steps.get(condition..) {
            Some([Step::Number(0.0)]) => {
                self.steps.truncate(if_true);
                self.nested(Self::choice)
            }
            Some([Step::Number(_)]) => {
                self.nested(Self::choice)?;
                self.steps.truncate(condition);
                Ok(())
            }
            _ => {
                self.nested(Self::choice)?;
                self.push(Step::Choose)
            }
        }
    }

    /// Operands, and the operators between them that bind tighter than this.
    fn operation(&mut self, looser: u8) -> Parsed<'t> {
        self.operand()?;
        while let Token::Operator(operator) = self.peek()?
            && operator.precedence() > looser
        {
            if operator == Operator::Xor && self.origin == Origin::User {
                return Err((Problem::Power, ""));
            }
            self.next()?;
            self.operation(operator.precedence())?;
            self.push(Step::Binary(operator))?;
        }
        Ok(())
    }

    fn operand(&mut self) -> Parsed<'t> {
        let at = self.rest.trim_start();
        match self.next()? {
            Token::Number(number) => self.push(Step::Number(number)),
            Token::Operator(Operator::Subtract) => {
                self.nested(Self::operand)?;
                self.push(Step::Negate)
            }
            Token::Open => {
                self.nested(Self::choice)?;
                self.expect(Token::Close, "`)`")
            }
            Token::Constant(name) => self.constant(name, self.context.constant(name)),
            Token::Quoted(name) => self.event(name, name.trim()),
            Token::Name(name) if self.peek()? == Token::Open => self.call(name),
            Token::Name(name) => {
                // In its own formula, a metric's name is that of an event.
                let is_open =
                    |formula: &str| self.open.iter().any(|open| core::ptr::eq(*open, formula));
                match self.context.formula_of(name, self.origin) {
                    Some((formula, origin)) if !is_open(formula) => self.whole(formula, origin),
                    _ => self.escaped_event(name),
                }
            }
            _ => Err((Problem::Expected("a number, an event or `(`"), at)),
        }
    }

    /// Kept apart, so that the recursion has no room for a name in each of its frames.
    #[inline(never)]
    fn escaped_event(&mut self, name: &'t str) -> Parsed<'t> {
        self.event(name, &unescaped(name)?)
    }

    fn event(&mut self, at: &'t str, name: &str) -> Parsed<'t> {
        if name.is_empty() || name.len() > NamedEvent::MAX_NAME {
            return Err((Problem::Expected("an event's name of 1 to 512 bytes"), at));
        }
        let number = self.context.number_of(name)?;
        self.push(Step::Input(number))
    }

    fn constant(&mut self, name: &str, value: Option<f64>) -> Parsed<'t> {
        let step = match value {
            Some(value) => Step::Number(value),
            None => Step::Unknown(self.context.number_of(name)?),
        };
        self.push(step)
    }

    fn call(&mut self, function: &'t str) -> Parsed<'t> {
        self.next()?;
        let is = |name: &str| function.eq_ignore_ascii_case(name);
        let of_two =
            [("min", Operator::Min), ("max", Operator::Max), ("d_ratio", Operator::Divide)];
        if let Some((_, operator)) = of_two.into_iter().find(|(name, _)| is(name)) {
            self.nested(Self::choice)?;
            self.expect(Token::Comma, "`,`")?;
            self.nested(Self::choice)?;
            self.push(Step::Binary(operator))?;
        } else if is("estimate") {
            self.nested(Self::choice)?;
            self.push(Step::Estimate)?;
        } else {
            self.question(function)?;
        }
        self.expect(Token::Close, "`)`")
    }

    /// The kernel's functions that ask about the machine. Their argument is no formula.
    #[inline(never)]
    fn question(&mut self, function: &'t str) -> Parsed<'t> {
        let (argument, rest) =
            self.rest.split_at_checked(self.rest.find(')').unwrap_or(0)).unwrap_or_default();
        let answer = match function {
            "has_event" => self.context.has_event(&unescaped(argument.trim())?).map(f64::from),
            "strcmp_cpuid_str" => self.context.is_cpu(&unescaped(argument.trim())?).map(f64::from),
            "source_count" => None,
            _ => return Err((Problem::UnknownFunction, function)),
        };
        self.rest = rest;
        self.constant(function, answer.or_else(|| self.context.constant(function)))
    }
}

fn unescaped(name: &str) -> Result<Name, Fault<'_>> {
    let mut plain = Name::new();
    let fits = tokens::unescaped(name).try_for_each(|letter| plain.push(letter));
    fits.map(|()| plain).map_err(|_| (Problem::Expected("an event's name of 1 to 512 bytes"), name))
}
