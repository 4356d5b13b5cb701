//! Counting events by name, and skipping those that do not open.

mod error;
mod index;
mod metrics;
mod outcome;
#[cfg(feature = "serde")]
mod serialize;

use core::time::Duration;

use bareperf_core::abi::{AttrFlags, Times};
use bareperf_core::names::modifiers_of;
use bareperf_linux::MappedVec;
use bareperf_linux::process::{CLOCK_MONOTONIC, clock_time};
use bareperf_metrics::__private::Plan;
pub use error::SessionError;
use index::NameIndex;
pub use metrics::plan_for_this_machine;
pub use outcome::Outcome;

use crate::error::Cause;
use crate::target::Opener;
use crate::{
    Count, Derived, Error, Event, EventList, Group, NameErrorKind, NamedEvent, Names, Operation,
    Ratio, Target, names,
};

/// Independent named events, started and stopped together.
///
/// An event that cannot open does not stop the others: its [`Outcome`] carries the reason.
///
/// ```
/// use bareperf::{Derived, Session, Target};
///
/// let mut session = Session::with_defaults(Target::calling_thread())?;
/// session.add("page-faults")?;
/// session.start();
/// std::hint::black_box(vec![1u8; 1 << 20]);
/// session.stop();
///
/// for outcome in session.outcomes() {
///     println!("{outcome}");
/// }
/// assert!(session.by_name("page-faults").unwrap().count()?.raw() > 0);
/// if let Some(ipc) = session.derived(Derived::InstructionsPerCycle) {
///     println!("{ipc:.2} instructions per cycle in {:?}", session.elapsed());
/// }
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
pub struct Session {
    target: Target,
    opener: Option<Opener>,
    outcomes: MappedVec<Outcome>,
    names: NameIndex,
    members: MappedVec<Member>,
    started_at: Option<Duration>,
    elapsed: Duration,
    /// Its events are the first of the outcomes.
    plan: Plan,
}

static_assertions::assert_impl_all!(Session: Send, Sync);

/// One event, or those that stood in braces.
#[derive(Debug)]
struct Member {
    first_outcome: usize,
    group: Group,
    /// Whether it joined the interval in progress, or why not.
    started: Option<Result<(), Error>>,
}

impl Session {
    /// The events of [`with_defaults`](Self::with_defaults).
    pub const DEFAULT_EVENTS: &str =
        "cycles,instructions,cache-references,cache-misses,cpu-clock,task-clock";

    /// A session with no events yet.
    #[must_use]
    pub const fn new(target: Target) -> Self {
        Self {
            target,
            opener: None,
            outcomes: MappedVec::new(),
            names: NameIndex::new(),
            members: MappedVec::new(),
            started_at: None,
            elapsed: Duration::ZERO,
            plan: Plan::EMPTY,
        }
    }

    /// A session with the [`DEFAULT_EVENTS`](Self::DEFAULT_EVENTS).
    ///
    /// # Errors
    /// If there is no memory for the list.
    pub fn with_defaults(target: Target) -> Result<Self, SessionError> {
        let mut session = Self::new(target);
        session.add(Self::DEFAULT_EVENTS)?;
        Ok(session)
    }

    /// Opens the events of a list in perf's grammar; see [`Names`].
    ///
    /// # Errors
    /// If the list is malformed or has an unknown name, and as for [`add_events`](Self::add_events).
    /// A tracepoint that cannot be looked up for want of tracefs is no error, but an outcome.
    pub fn add(&mut self, list: &str) -> Result<(), SessionError> {
        match Names::new().list(list) {
            Err(error) if error.kind() == NameErrorKind::Unreadable => {
                self.all_or_nothing(|session| {
                    let mut added = Ok(());
                    bareperf_core::names::split(list, &mut |entry| {
                        added = added.clone().and_then(|()| session.add_entry(entry))
                    })?;
                    added
                })
            }
            resolved => self.add_events(&resolved?),
        }
    }

    fn add_entry(&mut self, entry: &str) -> Result<(), SessionError> {
        match (Names::new().list(entry), NamedEvent::new(entry, Event::DUMMY)) {
            (Err(error), Some(unresolved)) if error.kind() == NameErrorKind::Unreadable => self
                .add_group(&[unresolved], |_| Err(Error::new(Operation::Open, Cause::NoTracefs))),
            (resolved, _) => self.add_events(&resolved?),
        }
    }

    /// Opens more events, which count from the next start. One that the session already has under
    /// the same name is left out. Events in braces open as a group, and fail together; they may repeat
    /// a name, which then finds the first.
    ///
    /// # Errors
    /// If a name is taken by another event, or there would be more than [`EventList::MAX_LEN`].
    /// Nothing is added then.
    pub fn add_events(&mut self, events: &[NamedEvent]) -> Result<(), SessionError> {
        let target = self.meant_target();
        self.all_or_nothing(|session| {
            names::groups(events)
                .try_for_each(|group| session.add_group(group, |group| Group::open(group, target?)))
        })
    }

    fn meant_target(&mut self) -> Result<Target, Error> {
        let opener = match self.opener {
            Some(opener) if !self.members.is_empty() => opener,
            _ => *self.opener.insert(Opener::current()),
        };
        opener.meaning_of(self.target)
    }

    fn all_or_nothing(
        &mut self,
        add: impl FnOnce(&mut Self) -> Result<(), SessionError>,
    ) -> Result<(), SessionError> {
        let before = (self.outcomes.len(), self.members.len());
        let added = add(self);
        if added.is_err() {
            self.outcomes.truncate(before.0);
            self.names.truncate(before.0);
            self.members.truncate(before.1);
        }
        added
    }

    fn add_group(
        &mut self,
        events: &[NamedEvent],
        open: impl FnOnce(&[NamedEvent]) -> Result<Group, Error>,
    ) -> Result<(), SessionError> {
        if matches!(events, [event] if self.has(event)) {
            return Ok(());
        }
        self.push_group(events, open)
    }

    fn push_group(
        &mut self,
        events: &[NamedEvent],
        open: impl FnOnce(&[NamedEvent]) -> Result<Group, Error>,
    ) -> Result<(), SessionError> {
        let no_memory = |errno| SessionError::Memory(Error::os(Operation::Map, errno));
        let first_outcome = self.outcomes.len();
        let group = open(events);
        for (index, named) in events.iter().enumerate() {
            if let Some(taken) = self.position(named.name())
                && !self.has(named)
            {
                return Err(SessionError::NameTaken { index: taken });
            } else if self.outcomes.len() == EventList::MAX_LEN {
                return Err(SessionError::TooMany);
            }
            let event = group
                .as_ref()
                .ok()
                .and_then(|group| group.events().get(index))
                .unwrap_or(named.event());
            let count =
                group.as_ref().map(|_| Count::new(event, 0, Times::ZERO)).map_err(|error| *error);
            self.names.push(named.name()).map_err(no_memory)?;
            self.outcomes
                .push(Outcome { named: named.clone(), event: *event, count, index_in_group: index })
                .map_err(no_memory)?;
        }
        group.map_or(Ok(()), |group| {
            self.members.push(Member { first_outcome, group, started: None }).map_err(no_memory)
        })
    }

    fn has(&self, event: &NamedEvent) -> bool {
        self.by_name(event.name()).is_some_and(|known| known.is_of(event))
    }

    /// Begins an interval, from zero. If one is in progress, it is given up. A target that is
    /// enabled on `exec` is left for that to start.
    pub fn start(&mut self) {
        self.start_members(|_, _| true);
    }

    fn start_members(&mut self, is_wanted: impl Fn(usize, &Member) -> bool) {
        for (position, member) in self.members.iter_mut().enumerate() {
            member.started = is_wanted(position, member).then(|| member.group.reset());
        }
        self.started_at = Some(clock_time(CLOCK_MONOTONIC));
        if !self.target.flags.contains(AttrFlags::ENABLE_ON_EXEC) {
            for member in self.members.iter_mut() {
                member.started =
                    member.started.map(|reset| reset.and_then(|()| member.group.start()));
            }
        }
    }

    /// Runs `work` between a start and a stop, once for each hardware event or group of them. So none is multiplexed, however short the
    /// work is, but it should do the same each time. All other events, and the time, are those of the first run.
    ///
    /// It returns what the last run did.
    pub fn measure_each_group<R>(&mut self, mut work: impl FnMut() -> R) -> R {
        self.stop();
        let needs_a_counter =
            |member: &Member| member.group.events().iter().any(Event::is_counted_by_hardware);
        let next_after = |members: &[Member], skipped: usize| {
            members.iter().skip(skipped).position(needs_a_counter).map(|found| skipped + found)
        };
        let mut turn = next_after(&self.members, 0);
        let mut elapsed = None;
        loop {
            self.start_members(|position, member| {
                Some(position) == turn || elapsed.is_none() && !needs_a_counter(member)
            });
            let result = core::hint::black_box(work());
            self.stop();
            self.elapsed = *elapsed.get_or_insert(self.elapsed);
            turn = turn.and_then(|last| next_after(&self.members, last + 1));
            if turn.is_none() {
                return result;
            }
        }
    }

    /// Ends the interval, whose results replace those of the last. With none in progress, it does
    /// nothing.
    pub fn stop(&mut self) {
        let Some(started_at) = self.started_at.take() else { return };
        for member in self.members.iter_mut() {
            member.started = member.started.map(|started| started.and(member.group.stop()));
        }
        self.elapsed = clock_time(CLOCK_MONOTONIC).saturating_sub(started_at);
        for member in self.members.iter_mut() {
            let Some(stopped) = member.started.take() else { continue };
            let counts = stopped.and_then(|()| member.group.read());
            let outcomes = self
                .outcomes
                .iter_mut()
                .skip(member.first_outcome)
                .take(member.group.events().len());
            for (index, outcome) in outcomes.enumerate() {
                let uncounted = Count::new(&outcome.event, 0, Times::ZERO);
                outcome.count = counts
                    .as_ref()
                    .map(|counts| counts.get(index).copied().unwrap_or(uncounted))
                    .map_err(|error| *error);
            }
        }
    }

    /// The results of the last finished interval, in the order of adding. Before the first, they are
    /// not counted.
    #[must_use]
    pub fn outcomes(&self) -> &[Outcome] {
        &self.outcomes
    }

    /// The result of the event with this name. The letter case of modifiers matters; that of the
    /// rest does not.
    #[must_use]
    pub fn by_name(&self, name: &str) -> Option<&Outcome> {
        self.outcomes.get(self.position(name)?)
    }

    /// The results as a map from each name.
    #[cfg(feature = "std")]
    #[must_use]
    pub fn to_map(&self) -> std::collections::BTreeMap<std::string::String, Result<Count, Error>> {
        self.first_of_each_name().map(|outcome| (outcome.name().into(), outcome.count)).collect()
    }

    #[cfg(any(feature = "std", feature = "serde"))]
    fn first_of_each_name(&self) -> impl Iterator<Item = &Outcome> {
        let outcomes = self.outcomes.iter().enumerate();
        outcomes
            .filter(|(index, outcome)| self.position(outcome.name()) == Some(*index))
            .map(|(_, outcome)| outcome)
    }

    /// See [`Group::may_miss_threads`].
    #[must_use]
    pub fn may_miss_threads(&self) -> bool {
        self.members.iter().any(|member| member.group.may_miss_threads())
    }

    /// The wall-clock length of the last finished interval.
    #[must_use]
    pub fn elapsed(&self) -> Duration {
        self.elapsed
    }

    /// A derived figure, if the session has both its events and they were counted. Its status is
    /// the worse of theirs.
    #[must_use]
    pub fn derived(&self, figure: Derived) -> Option<Ratio> {
        figure.among(self.outcomes.iter().filter_map(|outcome| -> Option<(Event, Count)> {
            Some((outcome.event, outcome.count.ok()?))
        }))
    }

    fn position(&self, name: &str) -> Option<usize> {
        let has_the_name = |known: &Outcome| {
            // `:h` and `:H` are different modifiers, and so are `:p` and `:P`.
            let modifiers = modifiers_of(known.name()).unwrap_or_default();
            known.name().eq_ignore_ascii_case(name) && name.ends_with(modifiers)
        };
        self.names
            .candidates(name)
            .filter(|position| self.outcomes.get(*position).is_some_and(has_the_name))
            .last()
    }
}
