//! A program that profiles itself.

use std::{fs, thread};

use bareperf::{ErrorKind, Event, NamedEvent, Names, Rate};
use bareperf_profile::*;
use bareperf_rig::workload::*;
use bareperf_rig::{os, reference, tests};

use super::*;
use crate::support::Gate;
use crate::workloads::two_functions;

fn on_thread(name: &str, work: impl FnOnce() + Send) {
    thread::scope(|scope| {
        _ = thread::Builder::new().name(name.into()).spawn_scoped(scope, work).unwrap()
    });
}

fn peak_memory_kib() -> f64 {
    let status = fs::read_to_string("/proc/self/status").unwrap();
    status.split_once("VmHWM:").unwrap().1.split_whitespace().next().unwrap().parse().unwrap()
}

tests! {
    #[needs(Thorough, Perf)]
    fn perf_and_the_folded_stacks_agree_on_two_functions() {
        let _directory = in_empty_directory();
        let profiler = Profiler::options().perf_data("perf.data").start().unwrap();
        on_thread("worker", two_functions);
        let profile = profiler.finish().unwrap();
        assert_75_and_25(profile.functions().iter().map(|function| (function.name.clone(), function.share)));
        assert_75_and_25(folded_leaves(&folded(&profile)));
        assert_perf_finds_75_and_25();
        assert!(perf("report --stdio -g none --sort comm").contains("worker"));
    }

    #[needs(NoPmu)]
    fn the_default_falls_back_to_a_clock_and_a_chosen_event_does_not() {
        assert!(Profiler::options().start().unwrap().finish().unwrap().event_name().starts_with("cpu-clock"));
        let _directory = in_empty_directory();
        let refused = Profiler::options().event(Event::CYCLES).perf_data("perf.data").start().unwrap_err();
        assert!(matches!(refused, ProfileError::Sampling(error) if error.kind() == ErrorKind::NotSupported));
        assert!(!fs::exists("perf.data").unwrap());
    }

    fn the_file_has_what_came_before_the_start_and_after() {
        let _directory = in_empty_directory();
        let (ready, go) = (Gate::new(), Gate::new());
        let profile = thread::scope(|scope| {
            let early = thread::Builder::new().name("early".into());
            let early = early.spawn_scoped(scope, || (ready.open(), go.wait(), touch_pages_below_frames(100, 5))).unwrap();
            ready.wait();
            let profiler = every_fault().perf_data("perf.data").start().unwrap();
            go.open();
            early.join().unwrap();
            on_thread("late", || _ = touch_pages_below_frames(200, 5));
            profiler.finish().unwrap()
        });
        let faults_of = |thread: &str| -> u64 {
            let is_its = |line: &&str| line.starts_with(thread) && line.matches("::descend").count() == 5;
            folded(&profile).lines().filter(is_its).map(|line| line.rsplit_once(' ').unwrap().1.parse::<u64>().unwrap()).sum()
        };
        assert_eq!([faults_of("early;"), faults_of("late;")], [100, 200], "{}", folded(&profile));
        assert!(!folded(&profile).contains("bareperf-reader;"));

        let (parsed, program) = (parse("perf.data"), std::env::current_exe().unwrap());
        assert_eq!((parsed.samples, parsed.lost, profile.lost()), (profile.samples(), 0, 0));
        assert!(["early", "late"].iter().all(|name| parsed.names.contains(&name.to_string())));
        assert!(parsed.paths.contains(&program.display().to_string()));
        assert_eq!(parsed.file.event_attributes()[0].name(), Some("page-faults:u"));
        let ids = parsed.file.build_ids().unwrap();
        let id = &ids.values().find(|file| file.path == program.as_os_str().as_encoded_bytes()).unwrap().build_id;
        assert!(id.len() >= 8 && fs::read(&program).unwrap()[..4096].windows(id.len()).any(|bytes| bytes == id));
    }

    fn losses_are_counted_and_told() {
        let _directory = in_empty_directory();
        // One sample with this stack takes a quarter of the ring.
        let profiler = every_fault().ring_bytes(4096).perf_data("perf.data").start().unwrap();
        touch_pages_below_frames(3000, 200);
        let profile = profiler.finish().unwrap();
        assert!(profile.lost() > 0 && profile.samples() + profile.lost() >= 3000);
        assert_eq!(parse("perf.data").lost, profile.lost());
        assert!(matches!(profile.warnings()[0], Warning::Lost { records, .. } if records == profile.lost()));
        assert!(profile.warnings().iter().any(|warning| matches!(warning, Warning::DeepStacks { .. })));
    }

    #[needs(Guest)]
    fn throttling_is_told() {
        let _limit = os::Setting::kernel("perf_event_max_sample_rate", 500);
        let profiler = Profiler::options().event(Event::CPU_CLOCK).rate(Rate::Period(100_000)).start().unwrap();
        spin_ms(30);
        let profile = profiler.finish().unwrap();
        assert!(profile.throttled() > 0 && matches!(profile.warnings()[0], Warning::Throttled { .. }));
        assert!(Profiler::options().start().is_ok(), "the default rate keeps to the limit");
    }

    #[needs(Guest, Perf)]
    fn a_tracepoint_with_kernel_stacks() {
        os::tracepoint_id("sched/sched_switch");
        let _directory = in_empty_directory();
        let event = Names::new().event("sched:sched_switch").unwrap();
        let profiler = Profiler::options().event(event).rate(Rate::Period(1)).perf_data("perf.data").start().unwrap();
        (0..20).for_each(|_| nap());
        assert!(folded(&profiler.finish().unwrap()).contains(";do_nanosleep;"));
        let script = perf("script");
        assert!(script.contains("sched:sched_switch") && script.contains("do_nanosleep"), "{script}");
    }

    fn an_earlier_file_is_left_alone() {
        let _directory = in_empty_directory();
        fs::write("perf.data", "earlier").unwrap();
        let error = Profiler::options().perf_data("perf.data").start().unwrap_err();
        assert!(error.to_string().starts_with("cannot create perf.data: File exists"));
        assert_eq!(fs::read("perf.data").unwrap(), b"earlier");
        assert!(reference::event_fds().is_empty());
    }

    #[needs(Root)]
    fn a_full_disk_gives_an_error_and_a_readable_file() {
        let directory = tempfile::tempdir().unwrap().keep();
        os::in_child(|| {
            os::mount_small_disk(directory.to_str().unwrap(), 256 << 10);
            std::env::set_current_dir(&directory).unwrap();
            let profiler = every_fault().perf_data("perf.data").start().unwrap();
            while !profiler.has_ended() {
                touch_pages(100);
                thread::sleep(std::time::Duration::from_millis(10));
            }
            let error = profiler.finish().unwrap_err().to_string();
            assert!(error.starts_with("writing perf.data failed") && error.contains("No space left"), "{error}");
            assert!(parse("perf.data").samples >= 100);
        });
        fs::remove_dir(directory).unwrap();
    }

    fn dropping_completes_the_file_and_a_child_leaves_it_alone() {
        let _directory = in_empty_directory();
        let mut profiler = every_fault().perf_data("perf.data").start().ok();
        os::in_child(|| assert!(matches!(profiler.take().unwrap().finish(), Err(ProfileError::Forked))));
        touch_pages(100);
        drop(profiler);
        let parsed = parse("perf.data");
        assert!(parsed.samples >= 100 && parsed.file.arch().unwrap() == Some(std::env::consts::ARCH));
        assert!(reference::event_fds().is_empty());
    }

    fn names_stay_text_in_a_flame_graph() {
        let event = NamedEvent::new("</script>\"&\u{1}", Event::PAGE_FAULTS.user()).unwrap();
        let profiler = every_fault().event(event).start().unwrap();
        on_thread("<b>;&\u{2} 7", || touch_pages(100));
        let mut svg = Vec::new();
        profiler.finish().unwrap().write_flame_graph(&mut svg).unwrap();
        let svg = String::from_utf8(svg).unwrap();
        assert!(svg.contains("<title>&lt;b&gt;:&amp;\u{fffd}_7 (") && svg.contains("&lt;/script&gt;"));
        assert!(svg.matches("</script>").count() == svg.matches("<script").count() && !svg.contains(['\u{1}', '\u{2}']));
    }

    #[needs(QuickTraps)]
    fn ten_times_the_samples_take_no_more_memory() {
        let _directory = in_empty_directory();
        let peak = |rounds: u64| {
            let (outcome, kib) = os::captured(|| {
                let path = format!("{rounds}.data");
                let profiler = every_fault().ring_bytes(256 << 10).perf_data(&path).start().unwrap();
                let written = || fs::metadata(&path).unwrap().len();
                for _ in 0..rounds {
                    let before = written();
                    touch_pages_below_frames(100, 100);
                    // However slow the reader is, it gets every round's frames.
                    while written() < before + 100 * 100 * 8 {
                        nap();
                    }
                }
                // Looking up symbols takes the same memory each time, and could hide any growth.
                println!("{}", peak_memory_kib());
                assert!(profiler.finish().unwrap().samples() >= 100 * rounds);
            });
            assert_eq!(outcome, os::Outcome::Exited(0), "{kib}");
            kib.trim().parse::<f64>().unwrap()
        };
        let (short, long) = (peak(15), peak(150));
        println!("{short} KiB, and then {long}");
        assert!(long <= 1.2 * short, "{short} KiB, and then {long}");
    }
}
