//! From stacks of places to a profile of named functions.

mod doubts;
mod folded;
mod frames;

use std::cmp::Reverse;
use std::collections::BTreeMap;

use doubts::Doubts;
use frames::{Frame, Frames};

use crate::code::Location;
use crate::named_stacks::{Names, TreeBuilder};
use crate::recording::{Recorded, Sampled};
use crate::stacks::Weight;
use crate::{Function, Profile};

/// What stands for the outermost frames of a stack that lacks them.
const TRUNCATED: &str = "[truncated]";

pub(crate) fn summarise(recorded: Recorded, progress: &mut dyn FnMut(String)) -> Vec<Profile> {
    let mut names = Names::default();
    let frames = Frames::look_up(&recorded, &mut names, progress);
    progress("adding up the stacks".into());
    recorded.events.into_iter().map(|event| profile(event, &frames, names.clone())).collect()
}

fn profile(sampled: Sampled, frames: &Frames, mut names: Names) -> Profile {
    let mut doubts = Doubts::new(&sampled, frames);
    let mut tree = TreeBuilder::default();
    let mut total = Weight::default();
    let truncated = names.id(TRUNCATED.into());
    for (thread, locations, weight) in sampled.stacks.iter() {
        let (cut, locations) = match &locations[..] {
            [frames @ .., Location::Cut(cut)] => (Some(*cut), frames),
            whole => (None, whole),
        };
        let stack: Vec<&Frame> = locations.iter().map(|location| frames.at(*location)).collect();
        let mut line = vec![names.id(folded::thread(thread))];
        if doubts.is_cut_short(&stack, cut, weight.samples) {
            line.push(truncated);
        }
        line.extend(stack.iter().rev().flat_map(|frame| &frame.names));
        tree.add(&line, weight.events);
        total += weight;
    }
    let warnings = doubts.into_warnings(total.samples);
    Profile {
        event: sampled.event,
        total,
        lost: sampled.lost,
        throttled: sampled.throttled,
        functions: functions(&sampled, frames, total),
        stacks: tree.finish(names),
        warnings,
        event_name: sampled.name,
    }
}

fn functions(sampled: &Sampled, frames: &Frames, total: Weight) -> Vec<Function> {
    let mut weights = BTreeMap::<(&str, &str), Weight>::new();
    for (location, weight) in sampled.stacks.innermost() {
        let frame = frames.at(location);
        *weights.entry((&frame.label, &frames.origin_of(frame).name)).or_default() += weight;
    }
    let mut functions = Vec::new();
    for ((name, module), Weight { samples, events }) in weights {
        let share = events as f64 / total.events.max(1) as f64;
        functions.push(Function {
            name: name.into(),
            module: module.into(),
            samples,
            count: events,
            share,
        });
    }
    functions.sort_by_key(|function| Reverse(function.count));
    functions
}
