//! Samples, summed by stack. Memory follows the number of different stacks, not of samples.

use std::collections::HashMap;
use std::ops::AddAssign;

use crate::module::ModuleId;

/// A place in code, the same in every process.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Location {
    Kernel(u64),
    /// An offset in a file.
    User(ModuleId, u64),
    Unknown,
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Weight {
    pub(crate) samples: u64,
    pub(crate) events: u64,
}

impl AddAssign for Weight {
    fn add_assign(&mut self, other: Self) {
        self.samples += other.samples;
        self.events = self.events.saturating_add(other.events);
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct NodeId(usize);

#[derive(Debug)]
enum Step {
    Thread(String),
    Call(NodeId, Location),
}

/// A tree with a root for each name of a thread, so stacks share their callers.
#[derive(Debug, Default)]
pub(crate) struct Stacks {
    nodes: Vec<(Step, Weight)>,
    roots: HashMap<String, NodeId>,
    children: HashMap<(NodeId, Location), NodeId>,
}

impl Stacks {
    /// Adds one sample, whose stack has the innermost frame first.
    pub(crate) fn add(&mut self, thread: &str, stack: &[Location], events: u64) {
        let mut new_node = |step: Step| {
            self.nodes.push((step, Weight::default()));
            NodeId(self.nodes.len() - 1)
        };
        let mut node = self.roots.get(thread).copied().unwrap_or_else(|| {
            *self.roots.entry(thread.into()).or_insert(new_node(Step::Thread(thread.into())))
        });
        for &location in stack.iter().rev() {
            node = *self
                .children
                .entry((node, location))
                .or_insert_with(|| new_node(Step::Call(node, location)));
        }
        self.nodes[node.0].1 += Weight { samples: 1, events };
    }

    pub(crate) fn locations(&self) -> impl Iterator<Item = Location> {
        self.children.keys().map(|(_, location)| *location)
    }

    /// Each thread's name and stack that has samples, with the innermost frame first.
    pub(crate) fn iter(&self) -> impl Iterator<Item = (&str, Vec<Location>, Weight)> {
        self.nodes.iter().filter(|(_, weight)| weight.samples != 0).map(|(innermost, weight)| {
            let (mut step, mut stack) = (innermost, Vec::new());
            loop {
                match step {
                    Step::Thread(name) => return (name.as_str(), stack, *weight),
                    Step::Call(caller, location) => {
                        stack.push(*location);
                        step = &self.nodes[caller.0].0;
                    }
                }
            }
        })
    }
}
