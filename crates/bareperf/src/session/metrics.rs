//! A session that counts for some metrics.

use core::fmt::Display;

use bareperf_metrics::__private::{Amount, Plan, report};
use bareperf_metrics::{Figure, Metric, Metrics};

use super::{Session, SessionError};
use crate::{
    Error, ErrorKind, Group, NamedEvent, Operation, Status, Target, ThreadCounters, names,
};

/// Groups the metrics' events by trying what fits, which also finds what the NMI watchdog has taken.
///
/// # Errors
/// If a user's formula names an unknown event, or there is no memory.
#[doc(hidden)]
pub fn plan_for_this_machine(metrics: Metrics) -> Result<Plan, SessionError> {
    metrics.check_events().map_err(SessionError::Metric)?;
    // A group for the other kind of core opens, and then has not run.
    let mut fits = |events: &[&NamedEvent]| {
        ThreadCounters::open(events).err().is_none_or(|why| why.kind() == ErrorKind::Partial)
    };
    Plan::new(metrics, Some(&mut fits))
        .map_err(|errno| SessionError::Memory(Error::os(Operation::Map, errno)))
}

impl Session {
    /// A session with the events that these [metrics](Metrics) need. Those of one formula are counted together, where they fit.
    ///
    /// This is top-down analysis of a closure:
    ///
    /// ```
    /// use bareperf::{Session, Target};
    ///
    /// let mut session = Session::with_metrics(Target::calling_thread(), "topdown".parse()?)?;
    /// session.measure_each_group(|| (0..1_000_000u64).map(std::hint::black_box).sum::<u64>());
    /// println!("{}", session.display_metrics());
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    /// If a formula of your own names an unknown event, or there is no memory. An event that cannot open is no error here; the
    /// figures that need it have the reason.
    pub fn with_metrics(target: Target, metrics: Metrics) -> Result<Self, SessionError> {
        let plan = plan_for_this_machine(metrics)?;
        let mut session = Self::new(target);
        let target = session.meant_target();
        for group in names::groups(plan.events()) {
            session.push_group(group, |group| Group::open(group, target?))?;
        }
        session.plan = plan;
        Ok(session)
    }

    /// The figure of each metric, for the last finished interval.
    pub fn metrics(&self) -> impl Iterator<Item = Figure<'_>> + Clone {
        self.plan.metrics().iter().map(|metric| self.figure_of(metric))
    }

    /// The figure of the metric that [has this name](Metrics::by_name).
    #[must_use]
    pub fn metric(&self, name: &str) -> Option<Figure<'_>> {
        self.plan.metrics().by_name(name).map(|metric| self.figure_of(metric))
    }

    /// All the figures, for people. Top-down is a tree with bars, which marks the bottleneck and says what to look at next.
    #[must_use]
    pub fn display_metrics(&self) -> impl Display {
        report(self.metrics())
    }

    fn figure_of<'a>(&'a self, metric: Metric<'a>) -> Figure<'a> {
        let elapsed = (!self.elapsed.is_zero()).then_some((self.elapsed, Status::Exact));
        self.plan.evaluate(metric, elapsed, &|position| match self.outcomes.get(position) {
            Some(outcome) => match &outcome.count {
                Ok(count) => Amount::of(count.value(), outcome.event.scale()),
                Err(why) => Amount::missing(outcome.status(), Some(why)),
            },
            None => Amount::missing(Status::NotCounted, None),
        })
    }
}
