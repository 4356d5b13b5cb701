//! The spans that this thread is inside.
//!
//! A span may be entered twice, by several threads at once, and left out of order. So each thread takes
//! its turns in a proxy of its own, finds that by the span's id, and counts only the outermost entry.
//!
//! Looking a span up in the subscriber costs more than measuring it, so a thread also remembers the last
//! few that it has left.

use std::cell::RefCell;
use std::sync::Arc;

use bareperf_probe::__private::{Task, Turn};

use crate::measured::Measured;

const REMEMBERED: usize = 16;

/// The number of the layer, and the id of the span.
type Name = (u64, u64);

struct Visit {
    name: Name,
    span: Arc<Measured>,
    /// The span's version when the proxy was made to stand for it.
    version: u64,
    proxy: Task,
}

struct Open {
    visit: Box<Visit>,
    turn: Turn,
    times_entered_again: usize,
}

#[derive(Default)]
struct Visits {
    /// In the order in which they were entered.
    open: Vec<Open>,
    left: [Option<Box<Visit>>; REMEMBERED],
}

thread_local!(static VISITS: RefCell<Visits> = RefCell::default());

/// `None` while the thread is exiting, or if an allocator has entered a span from within `act`.
#[inline]
fn with_visits(act: impl FnOnce(&mut Visits)) -> Option<()> {
    VISITS
        .try_with(|visits| visits.try_borrow_mut().ok().map(|mut visits| act(&mut visits)))
        .ok()?
}

#[inline]
pub(crate) fn enter(name: Name, find: impl Fn() -> Option<Arc<Measured>>) {
    if with_visits(|visits| visits.enter(name, &find)).is_none()
        && let Some(span) = find()
    {
        span.task().note_unmeasured_turn();
    }
}

#[inline]
pub(crate) fn exit(name: Name) {
    with_visits(|visits| visits.exit(name));
}

impl Visits {
    #[inline]
    fn place(&mut self, (_, id): Name) -> &mut Option<Box<Visit>> {
        &mut self.left[id as usize % REMEMBERED]
    }

    #[inline]
    fn enter(&mut self, name: Name, find: impl Fn() -> Option<Arc<Measured>>) {
        if let Some(open) = self.open.iter_mut().rfind(|open| open.visit.name == name) {
            open.times_entered_again += 1;
            return;
        }
        let mut visit = match self.place(name).take() {
            Some(visit) if visit.name == name && visit.version == visit.span.version() => visit,
            other => match find() {
                Some(span) => Visit::new(name, span, other),
                None => return,
            },
        };
        self.open.reserve(1);
        let turn = visit.proxy.begin_turn();
        self.open.push(Open { visit, turn, times_entered_again: 0 });
    }

    #[inline]
    fn exit(&mut self, name: Name) {
        let Some(position) = self.open.iter().rposition(|open| open.visit.name == name) else {
            return;
        };
        if let Some(fewer) = self.open[position].times_entered_again.checked_sub(1) {
            self.open[position].times_entered_again = fewer;
            return;
        }
        let last = self.open.pop_if(|open| open.visit.name == name);
        let Open { mut visit, turn, .. } = last.unwrap_or_else(|| self.open.remove(position));
        visit.proxy.end_turn(turn);
        let row = |visit: &Visit| visit.proxy.site().map(std::ptr::from_ref);
        let is_recursive =
            self.open[..position].iter().any(|outer| row(&outer.visit) == row(&visit));
        visit.span.task().absorb(&mut visit.proxy, is_recursive);
        *self.place(name) = Some(visit);
    }
}

impl Visit {
    /// It takes the memory of `spare`, if there is one.
    fn new(name: Name, span: Arc<Measured>, spare: Option<Box<Self>>) -> Box<Self> {
        let mut visit = match spare {
            Some(mut visit) => {
                visit.name = name;
                visit.span = span;
                visit
            }
            None => Box::new(Self { name, span, version: 0, proxy: Task::proxy() }),
        };
        visit.version = visit.span.version();
        visit.proxy.stand_for(&visit.span.task());
        visit
    }
}
