//! Programs that are built, stripped and changed as real ones are, and the names and stacks that they get.
//!
//! Most sample every page fault, and so give exact numbers.

mod changes;
mod debug_files;
mod generated;
mod rust;
mod stacks;
mod stubs;

use std::fs;
use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use bareperf::{Event, Pid, Rate};
use bareperf_profile::{CallGraph, Profile, ProfileOptions, Profiler};
use tempfile::TempDir;

/// A directory with all the test programs' sources.
struct Project(TempDir);

struct Outcome {
    profile: Profile,
    folded: String,
}

fn every_fault() -> ProfileOptions {
    let options = Profiler::options().event(Event::PAGE_FAULTS.user()).rate(Rate::Period(1));
    options.call_graph(CallGraph::Unwound)
}

fn by_the_clock() -> ProfileOptions {
    Profiler::options().event(Event::CPU_CLOCK.user()).call_graph(CallGraph::Unwound)
}

impl Project {
    fn built_by(script: &str) -> Self {
        let project = Self(tempfile::tempdir().unwrap());
        let sources = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/real_programs/programs");
        for source in fs::read_dir(sources).unwrap().flatten() {
            fs::copy(source.path(), project.0.path().join(source.file_name())).unwrap();
        }
        project.run(script);
        project
    }

    fn shell(&self, script: &str) -> Command {
        let mut shell = Command::new("sh");
        shell.args(["-ec", script]).current_dir(&self.0).env("LD_LIBRARY_PATH", self.0.path());
        shell.env("LD_BIND_NOW", "1");
        shell
    }

    fn run(&self, script: &str) {
        assert!(self.shell(script).status().unwrap().success(), "{script}");
    }

    /// Runs a command until it has printed a line. It goes on when its input is closed.
    fn start(&self, command: &str) -> Child {
        let mut shell = self.shell(&format!("exec {command}"));
        let mut child = shell.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        BufReader::new(child.stdout.as_mut().unwrap()).read_line(&mut String::new()).unwrap();
        child
    }

    fn profile(&self, options: ProfileOptions, command: &str) -> Outcome {
        let profiler = options.start_at_exec().unwrap();
        self.run(&format!("exec {command}"));
        Outcome::of(profiler)
    }

    fn faults(&self, command: &str) -> Outcome {
        self.profile(every_fault(), command)
    }

    /// Attaches once the command has printed a line.
    fn attach(&self, command: &str) -> Outcome {
        let mut child = self.start(command);
        let profiler = every_fault().attach(Pid::new(child.id())).unwrap();
        assert!(child.wait().unwrap().success());
        Outcome::of(profiler)
    }
}

impl Outcome {
    fn of(profiler: Profiler) -> Self {
        let (profile, mut folded) = (profiler.finish().unwrap(), Vec::new());
        profile.write_folded(&mut folded).unwrap();
        Self { profile, folded: String::from_utf8(folded).unwrap() }
    }

    /// The events of the stacks that end so.
    fn events(&self, ending: &str) -> u64 {
        let lines = self.folded.lines().map(|line| line.rsplit_once(' ').unwrap());
        lines
            .filter(|(stack, _)| stack.ends_with(ending))
            .map(|(_, events)| events.parse::<u64>().unwrap())
            .sum()
    }

    /// The function's own code may fault too.
    #[track_caller]
    fn assert_100(&self, ending: &str) {
        assert!(
            (100..104).contains(&self.events(ending)),
            "{ending} in\n{}{}",
            self.folded,
            self.warnings()
        );
    }

    fn warnings(&self) -> String {
        self.profile.warnings().iter().map(|warning| format!("{warning}\n")).collect()
    }

    #[track_caller]
    fn assert_warns(&self, words: &str) {
        assert!(self.warnings().contains(words), "{words} in\n{}", self.warnings());
    }
}
