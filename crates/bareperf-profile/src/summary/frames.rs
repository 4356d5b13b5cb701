//! Every place that was sampled, with its names.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;
use std::thread;

use super::folded;
use crate::code::{Location, ModuleId, RuntimeId};
use crate::elf::FrameUse;
use crate::named_stacks::{NameId, Names};
use crate::recording::Recorded;
use crate::symbols::{self, Found, Symbol};

/// Where a set of names comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Source {
    Kernel,
    File(ModuleId),
    Runtime(RuntimeId),
    Unknown,
    Rare,
}

/// Locations by their addresses or offsets.
type ByPosition = BTreeMap<u64, Location>;

impl Source {
    fn name(self, recorded: &Recorded) -> String {
        match self {
            Self::Kernel => "kernel".into(),
            Self::File(id) => recorded.modules.get(id).short_name(),
            Self::Runtime(_) => "anon".into(),
            Self::Unknown => "unknown".into(),
            Self::Rare => "rare calls".into(),
        }
    }

    fn look_up(self, recorded: &Recorded, places: &ByPosition) -> Found {
        let positions: Vec<u64> = places.keys().copied().collect();
        match self {
            Self::Kernel => symbols::kernel::look_up(&positions),
            Self::File(id) => symbols::file::look_up(recorded.modules.get(id), &positions),
            Self::Runtime(id) => {
                symbols::generated::look_up(recorded.runtimes.get(id), &positions, recorded.clock)
            }
            Self::Unknown | Self::Rare => Found::default(),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct OriginId(usize);

/// The module of some frames, and what could not be found out about it.
#[derive(Debug)]
pub(super) struct Origin {
    pub(super) name: String,
    /// Without its symbols.
    pub(super) found: Found,
}

#[derive(Debug)]
pub(super) struct Frame {
    pub(super) location: Location,
    pub(super) origin: OriginId,
    /// Its function's name, or failing that its module's in brackets.
    pub(super) label: Arc<str>,
    pub(super) is_named: bool,
    /// The label and what was inlined there, as in a folded line.
    pub(super) names: Vec<NameId>,
    pub(super) frame_use: Option<FrameUse>,
    /// Whether a thread starts here, so that nothing of interest lies beyond.
    pub(super) is_root: bool,
    /// A stripped C library does not name the functions that start a thread, so this may be one.
    pub(super) may_be_root: bool,
}

#[derive(Debug, Default)]
pub(super) struct Frames {
    frames: HashMap<Location, Frame>,
    origins: Vec<Origin>,
}

impl Frames {
    /// Takes one file at a time, so that only one is in memory.
    pub(super) fn look_up(
        recorded: &Recorded,
        names: &mut Names,
        progress: &mut dyn FnMut(String),
    ) -> Self {
        let mut by_source = by_source(recorded);
        let in_kernel = by_source.remove(&Source::Kernel);
        let mut this = Self::default();
        thread::scope(|scope| {
            // The kernel is slow to list its symbols, and can do so meanwhile.
            let kernel = in_kernel.as_ref().map(|places| {
                let look_up = move || Source::Kernel.look_up(recorded, places);
                (places, look_up, thread::Builder::new().spawn_scoped(scope, look_up))
            });
            for (done, (source, places)) in by_source.iter().enumerate() {
                let name = source.name(recorded);
                progress(format!(
                    "reading the symbols of {name} ({} of {})",
                    done + 1,
                    by_source.len()
                ));
                this.add(name, places, source.look_up(recorded, places), names);
            }
            if let Some((places, look_up, thread)) = kernel {
                let found =
                    thread.ok().and_then(|thread| thread.join().ok()).unwrap_or_else(look_up);
                this.add(Source::Kernel.name(recorded), places, found, names);
            }
        });
        this
    }

    fn add(&mut self, name: String, places: &ByPosition, mut found: Found, names: &mut Names) {
        let mut symbols = std::mem::take(&mut found.symbols).into_iter();
        let origin = OriginId(self.origins.len());
        for location in places.values().copied() {
            let symbol = symbols.next().unwrap_or_default();
            self.frames.insert(location, Frame::new(location, symbol, origin, &name, names));
        }
        self.origins.push(Origin { name, found });
    }

    pub(super) fn at(&self, location: Location) -> &Frame {
        &self.frames[&location]
    }

    pub(super) fn origin(&self, id: OriginId) -> &Origin {
        &self.origins[id.0]
    }

    pub(super) fn origin_of(&self, frame: &Frame) -> &Origin {
        self.origin(frame.origin)
    }
}

fn by_source(recorded: &Recorded) -> BTreeMap<Source, ByPosition> {
    let locations: HashSet<Location> =
        recorded.events.iter().flat_map(|event| event.stacks.locations()).collect();
    let mut by_source = BTreeMap::<Source, ByPosition>::new();
    for location in locations {
        let (source, position) = match location {
            Location::Kernel(address) => (Source::Kernel, address),
            Location::User(module, offset) => (Source::File(module), offset),
            Location::Generated(runtime, address) => (Source::Runtime(runtime), address),
            Location::Unknown => (Source::Unknown, 0),
            Location::Rare => (Source::Rare, 0),
            Location::Cut(_) => continue,
        };
        by_source.entry(source).or_default().insert(position, location);
    }
    by_source
}

impl Frame {
    fn new(
        location: Location,
        symbol: Symbol,
        origin: OriginId,
        module: &str,
        names: &mut Names,
    ) -> Self {
        let is_named = symbol.function.is_some();
        let label = symbol.function.unwrap_or_else(|| format!("[{module}]").into());
        let is_c_library =
            ["libc.", "libc-", "libpthread"].iter().any(|name| module.starts_with(name));
        let all = [&label].into_iter().chain(&symbol.inlined);
        Self {
            location,
            origin,
            is_named,
            names: all.map(|name| names.id(folded::frame(name))).collect(),
            frame_use: symbol.frame_use,
            is_root: starts_a_thread(&label),
            may_be_root: !is_named && is_c_library,
            label,
        }
    }
}

fn starts_a_thread(function: &str) -> bool {
    matches!(function, "main" | "_start" | "start_thread")
        || function.starts_with("__libc_start")
        || function.starts_with("runtime.goexit")
        || function.ends_with("::thread_start")
}
