//! The Rust that stands for an event.

use std::fmt::Write;

use bareperf::{Event, NamedEvent, Names, PmuType, Precision, Root, Tree, Unit};
use bareperf_core::abi::AttrFlags;
use bareperf_core::sysfs::{CoreMix, CorePmus};

/// How a program gets an event.
#[derive(Debug, PartialEq, Eq)]
pub enum Expression {
    /// The same on every machine that has the event.
    Const(String),
    /// Its numbers differ between machines or boots.
    Lookup(String),
}

/// `tree` is the machine's own, since a program with no std has no vendor's table.
pub fn of(named: &NamedEvent, tree: &dyn Tree) -> Expression {
    let cores = CorePmus::find(tree).ok();
    let is_hybrid = cores.as_ref().is_some_and(|cores| cores.mix() != CoreMix::Uniform);
    let is_core = |pmu: PmuType| {
        pmu == PmuType::RAW || cores.as_ref().is_some_and(|cores| cores.types().contains(&pmu))
    };
    let event = *named.event();
    let is_generic =
        [PmuType::HARDWARE, PmuType::CACHE].contains(&PmuType::new(event.attr().type_));
    let constructor = match event.pmu() {
        // Opening spreads a generic event over the kinds of core again.
        _ if is_generic && (!is_hybrid || !named.other_cores().is_empty()) => Some(generic(&event)),
        Some(PmuType::SOFTWARE) => Some(generic(&event)),
        Some(PmuType::BREAKPOINT) => breakpoint(&event),
        Some(pmu) if is_core(pmu) && !is_hybrid => {
            Some(format!("Event::raw({:#x})", event.attr().config) + &extra_words(&event))
        }
        _ => None,
    };
    match constructor {
        Some(constructor) => Expression::Const(constructor + &modifiers(&event) + &measure(&event)),
        None => Expression::Lookup(lookup(named, tree)),
    }
}

fn generic(event: &Event) -> String {
    let attr = event.on_core_pmu(PmuType::HARDWARE).attr();
    let name = Event::new(PmuType::new(attr.type_), attr.config).to_string();
    let pick = |names: &[&'static str], shift: u32| {
        names.get((attr.config >> shift & 0xff) as usize).copied().unwrap_or_default()
    };
    let constructor = match PmuType::new(attr.type_) {
        _ if name.contains(':') => {
            format!("Event::new(PmuType::new({}), {:#x})", attr.type_, attr.config)
        }
        PmuType::CACHE => format!(
            "Event::cache(Cache::{}, CacheOp::{}, CacheResult::{})",
            pick(
                &[
                    "L1Data",
                    "L1Instruction",
                    "LastLevel",
                    "DataTlb",
                    "InstructionTlb",
                    "Branch",
                    "Node"
                ],
                0
            ),
            pick(&["Load", "Store", "Prefetch"], 8),
            pick(&["Access", "Miss"], 16),
        ),
        _ => format!("Event::{}", name.to_uppercase().replace('-', "_")),
    };
    constructor + &extra_words(event)
}

fn breakpoint(event: &Event) -> Option<String> {
    let attr = event.attr();
    if event.is_same_event(&Event::breakpoint(attr.config1)) {
        return Some(format!("Event::breakpoint({:#x})", attr.config1));
    }
    let (_, len) = [(1, "One"), (2, "Two"), (4, "Four"), (8, "Eight")]
        .into_iter()
        .find(|(len, _)| *len == attr.config2)?;
    let access = ["Read", "Write", "ReadWrite"].get((attr.bp_type as usize).checked_sub(1)?)?;
    Some(format!("Event::watch({:#x}, WatchLen::{len}, Access::{access})", attr.config1))
}

fn set_words(event: &Event) -> impl Iterator<Item = (u8, u64)> + use<> {
    let attr = event.attr();
    (1..).zip([attr.config1, attr.config2, attr.config3]).filter(|(_, value)| *value != 0)
}

fn extra_words(event: &Event) -> String {
    set_words(event).map(|(word, value)| format!(".with_config{word}({value:#x})")).collect()
}

/// The letters after the last colon of the event's own name.
fn letters(event: &Event) -> String {
    let plain = event.attr().flags == AttrFlags::empty() && event.precision() == Precision::Any;
    if plain {
        String::new()
    } else {
        event.to_string().rsplit(':').next().unwrap_or_default().to_owned()
    }
}

fn modifiers(event: &Event) -> String {
    let method = |letter: char| match letter {
        'u' => ".user()",
        'k' => ".kernel()",
        'h' => ".hypervisor()",
        'G' => ".guest()",
        'H' => ".host()",
        'I' => ".non_idle()",
        'D' => ".pinned()",
        'e' => ".exclusive()",
        _ => "",
    };
    let mut calls: String = letters(event).chars().map(method).collect();
    if event.precision() != Precision::Any {
        let _ = write!(calls, ".precise(Precision::{:?})", event.precision());
    }
    calls
}

fn measure(event: &Event) -> String {
    let scale = (event.scale() != 1.0).then(|| format!(".with_scale({:?})", event.scale()));
    let is_own_unit = [Unit::NONE, Unit::NANOSECONDS].contains(&event.unit());
    let unit = (!is_own_unit)
        .then(|| format!(".with_unit(Unit::new({:?}).unwrap())", event.unit().as_str()));
    scale.into_iter().chain(unit).collect()
}

/// The name, if that resolves with no table and no `name=`; or else the numbers.
fn lookup(named: &NamedEvent, tree: &dyn Tree) -> String {
    let numbers =
        named.encodings().map(|event| by_numbers(event, tree)).collect::<Vec<String>>().join(",");
    let resolves = |text: &&str| {
        Names::in_tree(tree).event(text).is_ok_and(|again| {
            again.encodings().map(Event::attr).eq(named.encodings().map(Event::attr))
        })
    };
    match [named.name(), &numbers].into_iter().find(resolves) {
        Some(text) => format!("Names::new().event({text:?})?"),
        // One for each kind of core, whose counts are to be added.
        None => format!("Names::new().list({numbers:?})?"),
    }
}

fn word_terms(event: &Event) -> String {
    set_words(event).map(|(word, value)| format!(",config{word}={value:#x}")).collect()
}

fn by_numbers(event: &Event, tree: &dyn Tree) -> String {
    let attr = event.attr();
    // A PMU whose name cannot be found is written by its number.
    let mut pmu = format!("{}:0", attr.type_);
    let _ = tree.list(Root::Pmus, &[], &mut |name| {
        if tree
            .read(Root::Pmus, &[name, "type"], &mut [0; 16])
            .is_ok_and(|text| text.trim_ascii() == attr.type_.to_string().as_bytes())
        {
            name.clone_into(&mut pmu);
        }
    });
    format!("{pmu}/config={:#x}{}/{}", attr.config, word_terms(event), letters(event))
}

#[cfg(test)]
mod tests {
    use bareperf::*;

    use super::{Expression, of};

    fn tree(machine: &str) -> String {
        format!("{}/../../tests/data/pmus/{machine}", env!("CARGO_MANIFEST_DIR"))
    }

    /// The compiler checks each expression, and the test that it is the one printed.
    macro_rules! check {
        ($($machine:literal $name:literal => $expression:expr;)+) => {$(
            let directory = tree($machine);
            let sysfs = Sysfs::with_pmus(&directory);
            let named = Names::in_tree(&sysfs).event($name).unwrap();
            let Expression::Const(printed) = of(&named, &sysfs) else { panic!($name) };
            assert_eq!(printed.replace(' ', ""), stringify!($expression).replace([' ', '\n'], ""));
            let (ours, theirs) = (const { $expression }.attr(), named.event().attr());
            assert_eq!((ours.config, ours.config1, ours.config2, ours.flags), (theirs.config as u32 as u64, theirs.config1, theirs.config2, theirs.flags));
        )+};
    }

    #[test]
    fn constants_compile_and_mean_the_same() {
        check! {
            "intel-server" "cpu-cycles:upp" => Event::CYCLES.user().precise(Precision::PreferExact);
            "intel-server" "idle-cycles-backend:kHID" => Event::STALLED_CYCLES_BACKEND.kernel().host().non_idle().pinned();
            "intel-server" "task-clock" => Event::TASK_CLOCK;
            "intel-server" "1:0x63" => Event::new(PmuType::new(1), 0x63);
            "intel-server" "dTLB-store-misses" => Event::cache(Cache::DataTlb, CacheOp::Store, CacheResult::Miss);
            "intel-server" "mem-loads:u" => Event::raw(0x1cd).with_config1(0x3).user();
            "intel-server" "mem:0x1000/8:w" => Event::watch(0x1000, WatchLen::Eight, Access::Write);
            "intel-server" "mem:0x1000:x:u" => Event::breakpoint(0x1000).user();
            "intel-hybrid" "instructions:u" => Event::INSTRUCTIONS.user();
            "arm-qemu" "inst_retired" => Event::raw(0x8);
        }
    }

    #[test]
    fn numbers_that_differ_between_machines_are_looked_up() {
        for (machine, name, looked_up) in [
            ("intel-server", "energy-pkg", "energy-pkg"),
            ("intel-server", "msr/event=1,name=x/u", "msr/config=0x1/u"),
            ("intel-hybrid", "cpu_atom/cycles/", "cpu_atom/cycles/"),
            ("arm-qemu", "kprobe:vfs_read", "kprobe:vfs_read"),
        ] {
            let directory = tree(machine);
            let sysfs = Sysfs::with_pmus(&directory);
            let named = Names::in_tree(&sysfs).event(name).unwrap();
            assert_eq!(
                of(&named, &sysfs),
                Expression::Lookup(format!("Names::new().event(\"{looked_up}\")?"))
            );
        }
    }
}
