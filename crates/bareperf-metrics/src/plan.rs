//! Which events to count together.
//!
//! Groups take turns on the PMU, so two counts of different groups come from different moments, and their quotient is an estimate.
//! Each metric therefore gets all its events from one group, if they fit into one. It joins a group that has some of them already,
//! or else the newest one, or else it starts its own. An event may so be counted in several groups. The metrics with the most
//! events go first, since the smaller ones often find theirs among those.

#![allow(missing_docs, reason = "internal")]

use core::fmt::Display;
use core::time::Duration;

use bareperf_core::names::NamedEvent;
use bareperf_core::{Event, Status, Value};
use bareperf_linux::{Errno, MappedVec};

use crate::figure::{Amount, Reason};
use crate::formula::Step;
use crate::metrics::{Home, Resolved, Role};
use crate::{Figure, Metric, Metrics};

/// That of `bareperf`.
const MAX_GROUP: usize = 16;

/// Inputs, by their numbers.
type Group = heapless::Vec<u16, MAX_GROUP>;

/// Tells whether these events can be counted together.
pub type Fits<'a> = &'a mut dyn FnMut(&[&NamedEvent]) -> bool;

/// Some metrics, with the events to count for them.
#[derive(Debug, Default)]
pub struct Plan {
    metrics: Metrics,
    events: MappedVec<NamedEvent>,
    /// For each of the metrics' needs, the position of its event.
    positions: MappedVec<Option<usize>>,
}

struct Planner<'a> {
    metrics: &'a Metrics,
    fits: Option<Fits<'a>>,
    groups: MappedVec<Group>,
    /// For each of the metrics' needs, its group.
    homes: MappedVec<Option<usize>>,
}

impl Plan {
    pub const EMPTY: Self =
        Self { metrics: Metrics::new(), events: MappedVec::new(), positions: MappedVec::new() };

    /// Without `fits`, it goes by what the core's design is known to have.
    ///
    /// # Errors
    /// If there is no memory.
    pub fn new(metrics: Metrics, fits: Option<Fits<'_>>) -> Result<Self, Errno> {
        let fits = fits.map(|fits| fits as Fits<'_>);
        let mut planner =
            Planner { metrics: &metrics, fits, groups: MappedVec::new(), homes: MappedVec::new() };
        planner.homes.extend(metrics.needs.iter().map(|_| None))?;
        let mut size = usize::MAX;
        while let Some(next) =
            metrics.iter().map(|metric| metric.entry.needs.len()).filter(|len| *len < size).max()
        {
            size = next;
            for metric in metrics.iter().filter(|metric| metric.entry.needs.len() == size) {
                planner.place(metric)?;
            }
        }
        let (events, positions) = planner.laid_out()?;
        Ok(Self { metrics, events, positions })
    }

    /// For probes, which read one list of events. That begins with `slots` if it is needed, and then has `others`.
    ///
    /// # Errors
    /// If there is no memory.
    pub fn in_one_list(
        metrics: Metrics,
        others: impl Iterator<Item = NamedEvent>,
    ) -> Result<Self, Errno> {
        let mut plan = Self::EMPTY;
        let counted = || Self::columns(&metrics);
        let needed = || {
            counted()
                .flat_map(|metric| metric.inputs())
                .filter_map(|(number, _)| resolved(&metrics, number))
        };
        if let Some(leader) = needed().find(|event| event.role != Role::Plain) {
            plan.events.push(slots_for(leader))?;
        }
        plan.events.extend(others)?;
        for event in needed() {
            if !plan.events.iter().any(|known| is_same(known, &event.event)) {
                plan.events.push(event.event.clone())?;
            }
        }
        for number in metrics.needs.iter() {
            let event = resolved(&metrics, *number);
            plan.positions.push(event.and_then(|event| {
                plan.events.iter().position(|known| is_same(known, &event.event))
            }))?;
        }
        Ok(Self { metrics, ..plan })
    }

    /// The metrics that one list can serve. Events of two kinds of core cannot be in one group, so the big cores' hold.
    pub fn columns(metrics: &Metrics) -> impl Iterator<Item = Metric<'_>> + Clone {
        let first_kind = metrics.iter().find_map(|metric| metric.core());
        metrics.iter().filter(move |metric| metric.core().is_none() || metric.core() == first_kind)
    }

    #[must_use]
    pub fn metrics(&self) -> &Metrics {
        &self.metrics
    }

    /// Each tells whether it joins the group of the one before.
    #[must_use]
    pub fn events(&self) -> &[NamedEvent] {
        &self.events
    }

    /// Each event of a metric as its formula spells it, with its position among the [`events`](Self::events).
    pub fn events_of<'a>(
        &'a self,
        metric: Metric<'a>,
    ) -> impl Iterator<Item = (&'a str, Option<usize>)> {
        metric.events().zip(self.positions.iter().skip(metric.entry.needs.start).copied())
    }

    /// Why a metric may get no value, whatever is counted.
    pub fn obstacle_to<'a>(&'a self, metric: Metric<'a>) -> Option<impl Display + use<'a>> {
        let unresolved = || {
            metric
                .inputs()
                .find_map(|(_, input)| input.event.as_ref()?.as_ref().err())
                .map(Reason::Unresolved)
        };
        let unknown = || {
            let mut steps = self.metrics.steps.get(metric.entry.steps.clone())?.iter();
            steps.find_map(|step| {
                if let Step::Unknown(name) = step {
                    Some(Reason::Unknown(self.metrics.name_of(*name)))
                } else {
                    None
                }
            })
        };
        metric.entry.obstacle.map(Reason::Obstacle).or_else(unresolved).or_else(unknown)
    }

    /// `amount` gets an event's position.
    pub fn evaluate<'a>(
        &'a self,
        metric: Metric<'a>,
        elapsed: Option<(Duration, Status)>,
        amount: &dyn Fn(usize) -> Amount<'a>,
    ) -> Figure<'a> {
        self.evaluate_mean(
            metric,
            elapsed.map(|(time, status)| (time.as_nanos() as f64, status)),
            1.0,
            amount,
        )
    }

    /// The same for the nanoseconds and the counts of one among so many iterations, which were counted in one stretch.
    pub fn evaluate_mean<'a>(
        &'a self,
        metric: Metric<'a>,
        elapsed: Option<(f64, Status)>,
        iterations: f64,
        amount: &dyn Fn(usize) -> Amount<'a>,
    ) -> Figure<'a> {
        let positions = self.positions.get(metric.entry.needs.clone()).unwrap_or_default();
        metric.evaluate_inputs(iterations, &mut |number| {
            let found = metric.inputs().zip(positions).find(|((known, _), _)| *known == number);
            match found.map(|((_, input), position)| (&input.event, position)) {
                Some((_, Some(position))) => Ok(amount(*position)),
                Some((Some(Err(why)), _)) => Err(why),
                Some((None, _)) => {
                    Ok(elapsed.map_or(Amount::of(Value::NotCounted, 1.0), |(elapsed, status)| {
                        Amount { number: Ok(elapsed), status }
                    }))
                }
                _ => Ok(Amount::missing(Status::NotCounted, None)),
            }
        })
    }
}

fn resolved(metrics: &Metrics, number: u16) -> Option<&Resolved> {
    metrics.inputs.get(usize::from(number))?.event.as_ref()?.as_ref().ok()
}

fn is_same(one: &NamedEvent, other: &NamedEvent) -> bool {
    one.encodings().map(Event::attr).eq(other.encodings().map(Event::attr))
        && one.probe() == other.probe()
}

/// The leader for a share, which counts in the same places.
fn slots_for(share: &Resolved) -> NamedEvent {
    share.event.with_code("slots", 0x0400)
}

impl Planner<'_> {
    fn place(&mut self, metric: Metric<'_>) -> Result<(), Errno> {
        let all = self.metrics;
        let needs = || {
            metric
                .entry
                .needs
                .clone()
                .zip(metric.inputs())
                .filter_map(|(need, (number, _))| Some((need, number, resolved(all, number)?)))
        };
        // One that cannot open would take its group down with it.
        for (need, number, event) in needs() {
            if event.home == Home::Alone || !self.fits(&[number]) {
                let group = self.group_with(&[number]).map_or_else(|| self.start(&[number]), Ok)?;
                self.set_home(need, group);
            }
        }
        while let Some((_, _, first)) =
            needs().find(|(need, ..)| self.homes.get(*need) == Some(&None))
        {
            // The shares go first, since each kernel read of them is of one moment.
            let mut together = Group::new();
            for is_a_share in [true, false] {
                let waiting = needs().filter(|(_, _, event)| {
                    event.home == first.home && (event.role != Role::Plain) == is_a_share
                });
                for (need, number, _) in waiting {
                    if self.homes.get(need) == Some(&None)
                        && let Some(more) = self.joined(&together, &[number])
                        && (together.is_empty() || self.fits(&more))
                    {
                        together = more;
                    }
                }
            }
            let group = self.find_room(&together)?;
            for (need, number, _) in needs() {
                if self.homes.get(need) == Some(&None)
                    && self.position_in(&together, number).is_some()
                {
                    self.set_home(need, group);
                }
            }
        }
        Ok(())
    }

    fn find_room(&mut self, events: &[u16]) -> Result<usize, Errno> {
        if let Some(group) = self.group_with(events) {
            return Ok(group);
        }
        let home = |group: &[u16]| resolved(self.metrics, *group.first()?).map(|event| event.home);
        let shared = |group: &Group| {
            events.iter().filter(|number| self.position_in(group, **number).is_some()).count()
        };
        let alike = self.groups.iter().enumerate().filter(|(_, group)| home(group) == home(events));
        let newest = alike.clone().next_back().map(|(position, _)| position);
        let closest = alike.max_by_key(|(_, group)| shared(group)).map(|(position, _)| position);
        for position in [closest, newest.filter(|_| newest != closest)].into_iter().flatten() {
            if let Some(more) =
                self.groups.get(position).and_then(|group| self.joined(group, events))
                && self.fits(&more)
                && let Some(group) = self.groups.get_mut(position)
            {
                *group = more;
                return Ok(position);
            }
        }
        self.start(events)
    }

    fn start(&mut self, events: &[u16]) -> Result<usize, Errno> {
        self.groups.push(Group::from_slice(events).unwrap_or_default())?;
        Ok(self.groups.len() - 1)
    }

    fn set_home(&mut self, need: usize, group: usize) {
        if let Some(home) = self.homes.get_mut(need) {
            *home = Some(group);
        }
    }

    fn position_in(&self, group: &[u16], number: u16) -> Option<usize> {
        let wanted = resolved(self.metrics, number)?;
        let is_it =
            |known: &Resolved| known.home == wanted.home && is_same(&known.event, &wanted.event);
        group
            .iter()
            .position(|known| *known == number || resolved(self.metrics, *known).is_some_and(is_it))
    }

    fn group_with(&self, events: &[u16]) -> Option<usize> {
        self.groups.iter().position(|group| {
            events.iter().all(|number| self.position_in(group, *number).is_some())
        })
    }

    /// `None` if they are too many. There must be room for `slots` as well.
    fn joined(&self, group: &[u16], more: &[u16]) -> Option<Group> {
        let mut joined = Group::from_slice(group).ok()?;
        for number in more {
            if self.position_in(&joined, *number).is_none() {
                joined.push(*number).ok()?;
            }
        }
        (!joined.is_full()).then_some(joined)
    }

    /// Calls `visit` with the events in the order in which they open.
    fn in_order<R>(metrics: &Metrics, group: &[u16], visit: impl FnOnce(&[&NamedEvent]) -> R) -> R {
        let members = || group.iter().filter_map(|number| resolved(metrics, *number));
        let with_role = |role: Role| members().filter(move |event| event.role == role);
        let added = with_role(Role::Share)
            .next()
            .filter(|_| with_role(Role::Slots).next().is_none())
            .map(slots_for);
        let in_order = [Role::Slots, Role::Share, Role::Plain]
            .into_iter()
            .flat_map(with_role)
            .map(|member| &member.event);
        let mut events = heapless::Vec::<&NamedEvent, MAX_GROUP>::new();
        let _ = added.iter().chain(in_order).try_for_each(|event| events.push(event));
        visit(&events)
    }

    fn fits(&mut self, group: &[u16]) -> bool {
        let members = || group.iter().filter_map(|number| resolved(self.metrics, *number));
        match &mut self.fits {
            Some(fits) => Self::in_order(self.metrics, group, fits),
            None => members().next().is_some_and(|first| {
                first.counters.have_room_for(
                    members()
                        .filter(|event| event.role == Role::Plain)
                        .map(|member| member.event.event()),
                )
            }),
        }
    }

    fn laid_out(&self) -> Result<(MappedVec<NamedEvent>, MappedVec<Option<usize>>), Errno> {
        let mut events = MappedVec::new();
        let mut starts = MappedVec::new();
        for group in self.groups.iter() {
            starts.push(events.len())?;
            Self::in_order(self.metrics, group, |members| {
                events.extend(
                    members
                        .iter()
                        .enumerate()
                        .map(|(place, event)| (*event).clone().joining(place != 0)),
                )
            })?;
        }
        let position = |(number, home): (&u16, &Option<usize>)| {
            let start = *starts.get((*home)?)?;
            let wanted = &resolved(self.metrics, *number)?.event;
            Some(start + events.iter().skip(start).position(|known| is_same(known, wanted))?)
        };
        let mut positions = MappedVec::new();
        positions.extend(self.metrics.needs.iter().zip(self.homes.iter()).map(position))?;
        Ok((events, positions))
    }
}
