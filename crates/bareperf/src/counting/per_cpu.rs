//! The same events on every CPU.

use bareperf_linux::MappedVec;

use crate::control::Sealed;
use crate::open::{Plan, Settings};
use crate::{
    Control, Cpu, CpuScope, Descriptor, Dynamic, Error, Event, Events, Group, ReadFormat, Shape,
    Total,
};

/// A [`Group`] on each CPU, for the system, a process or a cgroup.
///
/// An event of a package, such as its energy, opens once for each CPU in its `cpumask`; one of a
/// single kind of core opens on the CPUs of that kind. The groups live in an anonymous mapping, so
/// the stack that this needs does not grow with the machine.
///
/// ```
/// use bareperf::{Event, PerCpu, CpuScope, current_pid};
///
/// let faults = PerCpu::open([Event::PAGE_FAULTS], CpuScope::process(current_pid()))?;
/// faults.start()?;
/// std::hint::black_box(vec![1u8; 1 << 20]);
/// for (cpu, group) in faults.groups() {
///     println!("CPU {cpu}: {}", group.read()?[0]);
/// }
/// let [total] = faults.read_total()?;
/// assert!(total.value().exact() > Some(0));
/// # Ok::<(), bareperf::Error>(())
/// ```
///
/// A CPU that comes online after the open is not counted, even if it was online before.
#[derive(Debug)]
pub struct PerCpu<S: Shape = Dynamic> {
    groups: MappedVec<(Cpu, Group<S>)>,
    events: S::Each<Event>,
}

static_assertions::assert_impl_all!(PerCpu: Send, Sync);

impl<S: Shape> PerCpu<S> {
    /// Opens the events on each CPU, stopped.
    ///
    /// # Errors
    /// If any event cannot be opened on any of the CPUs. Nothing stays open.
    pub fn open(events: impl Events<Shape = S>, scope: CpuScope<'_>) -> Result<Self, Error> {
        let mut plan = Plan::new(events.requests())?;
        let settings = Settings::counting(ReadFormat::TIMES | ReadFormat::GROUP, scope.flags());
        let groups =
            scope.open_each(&mut plan, |plan, target| Group::open_plan(plan, target, &settings))?;
        Ok(Self { groups, events: plan.events::<S>() })
    }

    /// Starts every CPU.
    ///
    /// # Errors
    /// The first of [`Group::start`]'s. The other CPUs are still started.
    pub fn start(&self) -> Result<(), Error> {
        self.groups().map(|(_, group)| group.start()).fold(Ok(()), Result::and)
    }

    /// Stops every CPU.
    ///
    /// # Errors
    /// The first of [`Group::stop`]'s. The other CPUs are still stopped.
    pub fn stop(&self) -> Result<(), Error> {
        self.groups().map(|(_, group)| group.stop()).fold(Ok(()), Result::and)
    }

    /// Sets every CPU's counts and times to zero.
    ///
    /// # Errors
    /// The first of [`Group::reset`]'s. The other CPUs are still reset.
    pub fn reset(&mut self) -> Result<(), Error> {
        self.groups_mut().map(Group::reset).fold(Ok(()), Result::and)
    }

    /// Each CPU's group, in rising order of the CPUs.
    pub fn groups(&self) -> impl ExactSizeIterator<Item = (Cpu, &Group<S>)> {
        self.groups.iter().map(|(cpu, group)| (*cpu, group))
    }

    /// Each event's total: every CPU's count is scaled by its own times, and then they are added.
    ///
    /// # Errors
    /// If any CPU cannot be read.
    pub fn read_total(&self) -> Result<S::Each<Total>, Error> {
        let mut totals = S::map(&self.events, Total::new);
        for (_, group) in self.groups() {
            for (total, count) in totals.as_mut().iter_mut().zip(group.read()?.as_ref()) {
                *total = total.plus(count);
            }
        }
        Ok(totals)
    }

    /// Lends the file descriptors, each of which tells its CPU: the keys and values of a
    /// `BPF_MAP_TYPE_PERF_EVENT_ARRAY`.
    pub fn descriptors(&self) -> impl Iterator<Item = Descriptor<'_>> {
        self.groups().flat_map(|(_, group)| group.descriptors())
    }
}

impl<S: Shape> Control for PerCpu<S> {}
impl<S: Shape> Sealed for PerCpu<S> {
    type Shape = S;

    fn first_group(&self) -> Option<&Group<S>> {
        self.groups.first().map(|(_, group)| group)
    }

    fn groups_mut(&mut self) -> impl Iterator<Item = &mut Group<S>> {
        self.groups.iter_mut().map(|(_, group)| group)
    }
}
