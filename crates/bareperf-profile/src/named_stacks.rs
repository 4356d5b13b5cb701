//! Stacks by their names. As a tree they take a small part of the memory of their folded lines.

use std::collections::HashMap;
use std::io;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct NameId(u32);

#[derive(Clone, Debug, Default)]
pub(crate) struct Names(HashMap<String, NameId>);

impl Names {
    pub(crate) fn id(&mut self, name: String) -> NameId {
        let next = NameId(self.0.len() as u32);
        *self.0.entry(name).or_insert(next)
    }
}

/// It comes after its parent.
#[derive(Clone, Copy, Debug)]
struct Node {
    parent: Option<u32>,
    name: NameId,
    /// Its own and its callees'.
    events: u64,
    /// Whether a stack ends here.
    is_innermost: bool,
}

#[derive(Debug, Default)]
pub(crate) struct TreeBuilder {
    nodes: Vec<Node>,
    children: HashMap<(Option<u32>, NameId), u32>,
}

impl TreeBuilder {
    /// The outermost name comes first.
    pub(crate) fn add(&mut self, line: &[NameId], events: u64) {
        let mut parent = None;
        for (depth, &name) in line.iter().enumerate() {
            let position = *self.children.entry((parent, name)).or_insert_with(|| {
                self.nodes.push(Node { parent, name, events: 0, is_innermost: false });
                self.nodes.len() as u32 - 1
            });
            let node = &mut self.nodes[position as usize];
            node.events = node.events.saturating_add(events);
            node.is_innermost |= depth + 1 == line.len();
            parent = Some(position);
        }
    }

    pub(crate) fn finish(self, ids: Names) -> NamedStacks {
        let Self { nodes, children } = self;
        drop(children);
        let mut names = vec![String::new(); ids.0.len()];
        for (name, id) in ids.0 {
            names[id.0 as usize] = name;
        }
        let mut order: Vec<u32> = (0..nodes.len() as u32).collect();
        order.sort_unstable_by_key(|position| {
            let node = &nodes[*position as usize];
            (node.parent, &names[node.name.0 as usize])
        });
        NamedStacks { names, nodes, order }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct NamedStacks {
    names: Vec<String>,
    nodes: Vec<Node>,
    /// The nodes by their parents, and then by their names.
    order: Vec<u32>,
}

impl NamedStacks {
    /// Visits each folded stack with its events. A branch with fewer than `least_events` counts
    /// towards its caller.
    pub(crate) fn each_line(
        &self,
        least_events: u64,
        mut visit: impl FnMut(&str, u64) -> io::Result<()>,
    ) -> io::Result<()> {
        let mut line = String::new();
        // Each with the length of its parent's line.
        let mut pending: Vec<(u32, usize)> =
            self.children(None).iter().rev().map(|root| (*root, 0)).collect();
        while let Some((position, parent_len)) = pending.pop() {
            let node = &self.nodes[position as usize];
            line.truncate(parent_len);
            if node.parent.is_some() {
                line.push(';');
            }
            line += &self.names[node.name.0 as usize];
            let mut own_events = node.events;
            for child in self.children(Some(position)).iter().rev() {
                let events = self.nodes[*child as usize].events;
                if events >= least_events {
                    own_events = own_events.saturating_sub(events);
                    pending.push((*child, line.len()));
                }
            }
            if node.is_innermost || own_events != 0 {
                visit(&line, own_events)?;
            }
        }
        Ok(())
    }

    fn children(&self, parent: Option<u32>) -> &[u32] {
        let parent_of = |position: &u32| self.nodes[*position as usize].parent;
        let rest = &self.order[self.order.partition_point(|node| parent_of(node) < parent)..];
        &rest[..rest.iter().take_while(|node| parent_of(node) == parent).count()]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_are_sorted_and_light_branches_can_join_their_callers() {
        let (mut names, mut tree) = (Names::default(), TreeBuilder::default());
        for (line, events) in [("t;z", 10), ("t;a;x", 1), ("t;a", 5), ("t;z", 10), ("s;a", 7)] {
            tree.add(&Vec::from_iter(line.split(';').map(|name| names.id(name.into()))), events);
        }
        let stacks = tree.finish(names);
        let lines = |least| {
            let mut lines = Vec::new();
            stacks
                .each_line(least, |line, events| {
                    lines.push(format!("{line} {events}"));
                    Ok(())
                })
                .unwrap();
            lines
        };
        assert_eq!(lines(0), ["s;a 7", "t;a 5", "t;a;x 1", "t;z 20"]);
        assert_eq!(lines(2), ["s;a 7", "t;a 6", "t;z 20"]);
    }
}
