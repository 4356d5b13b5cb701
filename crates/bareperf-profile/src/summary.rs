//! From stacks of places to a profile of named functions.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap};

use bareperf_linux::file::kernel_setting;

use crate::module::{ModuleId, Modules};
use crate::recording::Recorded;
use crate::stacks::{Location, Weight};
use crate::symbols::{self, Symbol};
use crate::{Function, Profile, Warning, folded};

const KERNEL: &str = "kernel";
/// Even with frame pointers, some samples fall in a C library that has none.
const TOLERATED_CUT_SHARE: f64 = 0.1;

/// A location with its names.
struct Place {
    symbol: Symbol,
    module: String,
}

impl Place {
    fn function(&self) -> String {
        self.symbol.function.clone().unwrap_or_else(|| format!("[{}]", self.module))
    }

    /// Whether a thread starts here, so that nothing of interest lies beyond.
    fn is_root(&self, is_innermost: bool) -> bool {
        match self.symbol.function.as_deref() {
            Some("main" | "_start" | "start_thread" | "runtime.goexit") => true,
            Some(name) => name.starts_with("__libc_start") || name.ends_with("::thread_start"),
            // A stripped C library does not name the functions that start a thread.
            None => {
                !is_innermost
                    && ["libc.", "libc-", "libpthread"]
                        .iter()
                        .any(|name| self.module.starts_with(name))
            }
        }
    }
}

pub(crate) fn summarise(recorded: Recorded) -> Profile {
    let Recorded { event, event_name, modules, stacks, lost, throttled, .. } = &recorded;
    let mut warnings = Vec::from_iter(
        [
            (*lost != 0, Warning::Lost { records: *lost }),
            (*throttled != 0, Warning::Throttled { times: *throttled }),
            (event.is_narrowed(), Warning::UserSpaceOnly),
            (recorded.may_miss_threads, Warning::MayMissThreads),
        ]
        .into_iter()
        .filter_map(|(applies, warning)| applies.then_some(warning)),
    );
    let places = name_places(&stacks.locations().collect(), modules, &mut warnings);
    let max_frames =
        kernel_setting("perf_event_max_stack").map_or(usize::MAX, |frames| frames as usize);

    let (mut total, mut too_deep) = (Weight::default(), 0);
    let mut lines = BTreeMap::<String, u64>::new();
    let mut functions = BTreeMap::<(String, &str), Weight>::new();
    let mut cut_in = BTreeMap::<&str, u64>::new();
    for (thread, locations, weight) in stacks.iter() {
        let stack: Vec<&Place> = locations.iter().map(|location| &places[location]).collect();
        let names = stack
            .iter()
            .rev()
            .flat_map(|place| [place.function()].into_iter().chain(place.symbol.inlined.clone()));
        let events = lines.entry(folded::stack(thread, names)).or_default();
        *events = events.saturating_add(weight.events);
        total += weight;
        if let Some(innermost) = stack.first() {
            *functions.entry((innermost.function(), &innermost.module)).or_default() += weight;
        }
        too_deep += if stack.len() >= max_frames { weight.samples } else { 0 };
        if let Some(place) = first_break(&stack).filter(|_| recorded.has_stacks) {
            *cut_in.entry(&place.module).or_default() += weight.samples;
        }
    }

    let share = cut_in.values().sum::<u64>() as f64 / total.samples as f64;
    let worst = cut_in
        .into_iter()
        .max_by_key(|(_, samples)| *samples)
        .filter(|_| share > TOLERATED_CUT_SHARE);
    warnings
        .extend(worst.map(|(module, _)| Warning::NoFramePointers { share, module: module.into() }));
    warnings
        .extend((too_deep != 0).then_some(Warning::DeepStacks { samples: too_deep, max_frames }));
    warnings.extend((total.samples == 0).then_some(Warning::NoSamples));

    let function =
        |((name, module), Weight { samples, events }): ((String, &str), Weight)| Function {
            name,
            module: module.into(),
            samples,
            count: events,
            share: events as f64 / total.events.max(1) as f64,
        };
    let mut functions: Vec<Function> = functions.into_iter().map(function).collect();
    functions.sort_by_key(|function| Reverse(function.count));
    Profile {
        event: *event,
        event_name: event_name.clone(),
        total,
        lost: *lost,
        throttled: *throttled,
        functions,
        lines,
        warnings,
    }
}

/// The innermost frame whose callers are missing or in doubt.
fn first_break<'a>(stack: &[&'a Place]) -> Option<&'a Place> {
    let below_root =
        stack.iter().enumerate().take_while(|(depth, place)| !place.is_root(*depth == 0));
    below_root.map(|(_, place)| *place).find(|place| place.symbol.lacks_frame_pointer)
}

/// Takes one file at a time, so that only one is in memory.
fn name_places(
    locations: &BTreeSet<Location>,
    modules: &Modules,
    warnings: &mut Vec<Warning>,
) -> HashMap<Location, Place> {
    let mut by_module = BTreeMap::<Option<ModuleId>, (Vec<Location>, Vec<u64>)>::new();
    for &location in locations {
        let (module, position) = match location {
            Location::Kernel(address) => (None, address),
            Location::User(module, offset) => (Some(module), offset),
            Location::Unknown => continue,
        };
        by_module.entry(module).or_default().extend([(location, position)]);
    }
    let unknown = Place { symbol: Symbol::default(), module: "unknown".into() };
    let mut places = HashMap::from([(Location::Unknown, unknown)]);
    for (module, (locations, positions)) in by_module {
        let (module, symbols) = match module.map(|id| modules.get(id)) {
            None => (KERNEL.into(), symbols::kernel::look_up(&positions)),
            Some(module) if module.is_file() => {
                (module.short_name(), symbols::look_up(module, &positions))
            }
            Some(module) => (module.short_name(), Ok(Vec::new())),
        };
        let symbols = symbols.unwrap_or_else(|reason| {
            warnings.push(Warning::NoSymbols { module: module.clone(), reason });
            Vec::new()
        });
        let symbols = symbols.into_iter().chain(std::iter::repeat_with(Symbol::default));
        places.extend(
            locations
                .into_iter()
                .zip(symbols.map(|symbol| Place { symbol, module: module.clone() })),
        );
    }
    places
}
