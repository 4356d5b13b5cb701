//! Interrupting a read at every instruction, and at every pair of them.

use std::cell::Cell;
use std::mem::MaybeUninit;

use super::model::{Machine, Moment};
use super::stepper::{self, Resume};
use super::traps::machine;

/// What can happen between two instructions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Interruption {
    /// A context switch, to the other kind of core if there is one.
    Reschedule,
    /// One register overflows.
    Wrap,
    /// A signal handler does the same read.
    NestedRead,
}

const INTERRUPTIONS: [Interruption; 3] =
    [Interruption::Reschedule, Interruption::Wrap, Interruption::NestedRead];

thread_local!(static IS_INTERRUPTING: Cell<bool> = const { Cell::new(false) });

/// Whether the read that is running is a [nested](Interruption::NestedRead) one.
pub fn is_interrupting() -> bool {
    IS_INTERRUPTING.get()
}

/// An interruption before the instruction at this position in the run.
type Stop = (usize, Interruption);

/// The outcome of [`explore`].
#[derive(Debug, Default)]
pub struct Exploration {
    /// The instructions of an undisturbed read.
    pub instructions: usize,
    /// How many schedules ran.
    pub schedules: usize,
    /// Those in which a read was wrong or would have crashed.
    pub wrong: Vec<Vec<Stop>>,
}

struct Explorer<'a, T, R> {
    open: &'a dyn Fn() -> T,
    is_right: &'a dyn Fn(&R, &[Moment]) -> bool,
    entry: extern "C" fn(&T, &mut MaybeUninit<R>),
    /// Counters that every schedule shares, with the machine's state to start from.
    shared: Option<(T, Machine)>,
    pristine: Machine,
}

/// Runs `read` under every schedule of one or two interruptions. `is_right` judges a result by the
/// moments that passed during its read. With `first_reads`, each schedule opens anew.
pub fn explore<T, R, F: Fn(&T) -> R + Copy>(
    first_reads: bool,
    open: impl Fn() -> T,
    read: F,
    is_right: impl Fn(&R, &[Moment]) -> bool,
) -> Exploration {
    explore_with(true, first_reads, open, read, is_right)
}

/// The same with one interruption in each schedule, for code that is too long for every pair.
pub fn explore_singly<T, R, F: Fn(&T) -> R + Copy>(
    open: impl Fn() -> T,
    read: F,
    is_right: impl Fn(&R, &[Moment]) -> bool,
) -> Exploration {
    explore_with(false, false, open, read, is_right)
}

fn explore_with<T, R, F: Fn(&T) -> R + Copy>(
    pairs: bool,
    first_reads: bool,
    open: impl Fn() -> T,
    read: F,
    is_right: impl Fn(&R, &[Moment]) -> bool,
) -> Exploration {
    extern "C" fn entry<T, R, F: Fn(&T) -> R>(
        (counters, read): &(T, F),
        result: &mut MaybeUninit<R>,
    ) {
        result.write(read(counters));
    }
    let open = || {
        let opened = (open(), read);
        machine(|machine| machine.work(100_000));
        opened
    };
    let pristine = machine(|machine| machine.clone());
    let shared = (!first_reads).then(|| (open(), machine(|machine| machine.clone())));
    let explorer =
        Explorer { open: &open, is_right: &is_right, entry: entry::<T, R, F>, shared, pristine };

    let mut outcome = Exploration::default();
    let undisturbed = explorer.run(&[], &[], true, &mut outcome);
    outcome.instructions = undisturbed.len();
    for first in stops(0..undisturbed.len()) {
        let disturbed = explorer.run(&[first], &undisturbed, pairs, &mut outcome);
        for second in stops(first.0..disturbed.len()).filter(|_| pairs) {
            explorer.run(&[first, second], &disturbed, false, &mut outcome);
        }
    }
    outcome
}

fn stops(positions: std::ops::Range<usize>) -> impl Iterator<Item = Stop> {
    positions.flat_map(|position| INTERRUPTIONS.map(|interruption| (position, interruption)))
}

impl<T, R> Explorer<'_, T, R> {
    /// Runs one schedule, whose instructions up to the last stop are `path`. With `record`, steps
    /// on to the end, and returns all the instructions.
    fn run(
        &self,
        schedule: &[Stop],
        path: &[usize],
        record: bool,
        outcome: &mut Exploration,
    ) -> Vec<usize> {
        let start = self.shared.as_ref().map_or(&self.pristine, |(_, start)| start);
        machine(|machine| machine.rewind(start));
        let fresh = self.shared.is_none().then(self.open);
        let counters = fresh
            .as_ref()
            .or(self.shared.as_ref().map(|(counters, _)| counters))
            .expect("one of the two");

        let mut moments = vec![machine(|machine| machine.now())];
        let mut recorded = Vec::new();
        let mut pending = schedule;
        let mut position = 0;
        let mut right = true;
        let mut result = MaybeUninit::uninit();
        stepper::run(self.entry, counters, &mut result, &mut |address, _| {
            while let [(stop, interruption), later @ ..] = pending
                && *stop == position
            {
                right &= self.interrupt(*interruption, counters, &mut moments);
                pending = later;
            }
            let Some(&(stop, _)) = pending.first() else {
                recorded.push(address);
                return if record { Resume::Step } else { Resume::Finish };
            };
            // In a loop, the instruction may come up several times before the stop.
            position = (position + 1..=stop)
                .find(|later| path[*later] == path[stop])
                .expect("the stop itself");
            Resume::RunTo(path[stop])
        });
        assert!(pending.is_empty(), "the read took another path than before: {schedule:?}");

        outcome.schedules += 1;
        if !(right && self.judge(result, &moments)) {
            outcome.wrong.push(schedule.to_vec());
        }
        [&path[..position], &recorded].concat()
    }

    fn interrupt(
        &self,
        interruption: Interruption,
        counters: &T,
        moments: &mut Vec<Moment>,
    ) -> bool {
        let mut happen = |change: fn(&mut Machine)| {
            moments.push(machine(|machine| {
                change(machine);
                machine.now()
            }));
        };
        happen(|machine| machine.work(1000));
        match interruption {
            Interruption::Reschedule => happen(Machine::migrate),
            Interruption::Wrap => happen(Machine::wrap),
            Interruption::NestedRead => {
                let mut result = MaybeUninit::uninit();
                IS_INTERRUPTING.set(true);
                (self.entry)(counters, &mut result);
                IS_INTERRUPTING.set(false);
                return self.judge(result, &moments[moments.len() - 1..]);
            }
        }
        happen(|machine| machine.work(10));
        true
    }

    #[allow(unsafe_code, reason = "the result comes back through memory")]
    fn judge(&self, result: MaybeUninit<R>, moments: &[Moment]) -> bool {
        // SAFETY: the entry function has written it.
        (self.is_right)(&unsafe { result.assume_init() }, moments)
            && machine(|machine| machine.faults == 0)
    }
}
