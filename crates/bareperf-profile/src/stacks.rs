//! Samples, summed by stack, in bounded memory.
//!
//! Stacks share their callers in a tree. A program such as a compiler keeps showing new ones for as
//! long as it runs, so when the tree is full its lightest branches are cut off. Their samples stay with
//! the caller that they branched from, under [`Location::Rare`]. So every caller that is left keeps its
//! samples, and a branch that becomes hot later still gets in.

use std::collections::HashMap;
use std::ops::AddAssign;

use crate::code::Location;

/// The most for which a hash table of 2^20 places need not grow. With it, they take about 70 MB.
const MAX_NODES: usize = (1 << 20) / 8 * 7;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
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
enum Parent {
    /// A position among the names.
    Thread(u32),
    Node(u32),
}

/// It comes after its parent.
#[derive(Clone, Copy, Debug)]
struct Node {
    parent: Parent,
    location: Location,
    /// Of the stacks that end here.
    weight: Weight,
}

#[derive(Debug)]
pub(crate) struct Stacks {
    threads: HashMap<String, Parent>,
    nodes: Vec<Node>,
    children: HashMap<(Parent, Location), u32>,
    /// Kept apart, so that each function's own total stays exact.
    innermost: HashMap<Location, Weight>,
    max_nodes: usize,
}

impl Default for Stacks {
    fn default() -> Self {
        Self {
            threads: HashMap::new(),
            nodes: Vec::new(),
            children: HashMap::new(),
            innermost: HashMap::new(),
            max_nodes: MAX_NODES,
        }
    }
}

impl Stacks {
    /// Adds one sample, whose stack has the innermost frame first.
    pub(crate) fn add(&mut self, thread: &str, stack: &[Location], events: u64) {
        let (innermost, callers) = stack.split_first().unwrap_or((&Location::Unknown, &[]));
        let weight = Weight { samples: 1, events };
        *self.innermost.entry(*innermost).or_default() += weight;
        if self.nodes.len() + stack.len() > self.max_nodes {
            self.prune();
        }
        if !self.threads.contains_key(thread) {
            self.threads.insert(thread.into(), Parent::Thread(self.threads.len() as u32));
        }
        let mut parent = self.threads[thread];
        for location in callers.iter().rev() {
            parent = self.child(parent, *location, Weight::default());
        }
        self.child(parent, *innermost, weight);
    }

    /// Finds or makes it, and adds to its weight.
    fn child(&mut self, parent: Parent, location: Location, weight: Weight) -> Parent {
        let node = *self.children.entry((parent, location)).or_insert_with(|| {
            self.nodes.push(Node { parent, location, weight: Weight::default() });
            self.nodes.len() as u32 - 1
        });
        self.nodes[node as usize].weight += weight;
        Parent::Node(node)
    }

    /// Keeps at most a quarter of the nodes, each of which may gain one for what it lost.
    fn prune(&mut self) {
        let old = std::mem::take(&mut self.nodes);
        let mut totals: Vec<u64> = old.iter().map(|node| node.weight.samples).collect();
        for (position, node) in old.iter().enumerate().rev() {
            if let Parent::Node(parent) = node.parent {
                totals[parent as usize] += totals[position];
            }
        }
        let heaviest_dropped = *totals.clone().select_nth_unstable(old.len() / 4 * 3).1;

        self.children.clear();
        // For a node that is dropped, its nearest caller that is not.
        let mut new_places: Vec<Parent> = Vec::with_capacity(old.len());
        for (node, total) in old.into_iter().zip(totals) {
            let mut place = match node.parent {
                Parent::Node(parent) => new_places[parent as usize],
                thread => thread,
            };
            if total > heaviest_dropped {
                place = self.child(place, node.location, node.weight);
            } else if node.weight.samples != 0 {
                self.child(place, Location::Rare, node.weight);
            }
            new_places.push(place);
        }
    }

    /// Some come more than once.
    pub(crate) fn locations(&self) -> impl Iterator<Item = Location> {
        self.nodes.iter().map(|node| node.location).chain(self.innermost.keys().copied())
    }

    /// The samples at each place, whoever called it.
    pub(crate) fn innermost(&self) -> impl Iterator<Item = (Location, Weight)> {
        self.innermost.iter().map(|(location, weight)| (*location, *weight))
    }

    /// Each thread's name and stack that has samples, with the innermost frame first.
    pub(crate) fn iter(&self) -> impl Iterator<Item = (&str, Vec<Location>, Weight)> {
        let names: HashMap<Parent, &str> =
            self.threads.iter().map(|(name, root)| (*root, name.as_str())).collect();
        self.nodes.iter().filter(|node| node.weight.samples != 0).map(move |innermost| {
            let mut stack = vec![innermost.location];
            let mut parent = innermost.parent;
            while let Parent::Node(position) = parent {
                let caller = &self.nodes[position as usize];
                stack.push(caller.location);
                parent = caller.parent;
            }
            (names[&parent], stack, innermost.weight)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn endless_new_stacks_take_bounded_memory_and_lose_no_sample() {
        let mut stacks = Stacks { max_nodes: 1000, ..Stacks::default() };
        let [main, early, late, leaf] = [1, 2, 3, 4].map(Location::Kernel);
        for sample in 0..30_000 {
            let phase = if sample < 20_000 { early } else { late };
            let unique = Location::Kernel(100 + sample);
            stacks.add(
                "thread",
                &[leaf, if sample % 2 == 0 { unique } else { leaf }, phase, main],
                3,
            );
            assert!(stacks.nodes.len() <= 1000);
        }
        let samples_under = |callers: &[Location]| -> u64 {
            let matching = stacks.iter().filter(|(_, stack, _)| stack.ends_with(callers));
            matching.map(|(.., weight)| weight.samples).sum()
        };
        assert_eq!([early, late].map(|phase| samples_under(&[phase, main])), [20_000, 10_000]);
        assert_eq!(samples_under(&[leaf, leaf, late, main]), 5_000);
        assert!(samples_under(&[Location::Rare, early, main]) > 9_000);
        let total = Weight { samples: 30_000, events: 90_000 };
        assert_eq!(Vec::from_iter(stacks.innermost()), [(leaf, total)]);
    }
}
