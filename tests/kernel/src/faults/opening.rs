//! Opens that fail half way.

use bareperf_probe::{ProbeError, Recorder, Report, scope, set_up};
use bareperf_rig::os::Saboteur;
use bareperf_rig::{os, tests};

use super::*;
use crate::support::*;

/// Fails each call of `open` in turn with each errno. `judge` also learns whether a failure is allowed.
fn fail_in_turn<T>(saboteur: &Saboteur, mut open: impl FnMut() -> T, judge: impl Fn(T, bool)) {
    // The first run grows the heap and the stack.
    judge(open(), false);
    assert_leaks_nothing(|| {
        for errno in [libc::ENOMEM, libc::EIO, libc::EINTR] {
            let was_hit = |position: &i64| {
                let (opened, was_hit) = saboteur.failing(*position, errno, &mut open);
                judge(opened, was_hit && errno != libc::EINTR);
                was_hit
            };
            assert!((0..).take_while(was_hit).count() >= 2);
        }
    });
}

#[track_caller]
fn assert_names_the_failure(error: Error) {
    let text = error.to_string();
    assert!(text.contains("out of memory") || text.contains("EIO"), "{text}");
}

tests! {
    fn each_call_of_each_handle_fails_in_turn() {
        let saboteur = Saboteur::install();
        for (name, open) in HANDLES {
            println!("{name}");
            fail_in_turn(&saboteur, open, |opened, may_fail| match opened {
                Ok(mut measure) => assert_faults(measure().unwrap(), 100),
                Err(error) if may_fail => assert_names_the_failure(error),
                Err(error) => panic!("{error}"),
            });
        }
    }

    #[needs(Pmu)]
    fn each_call_for_hardware_events_fails_in_turn() {
        let is_hybrid = os::core_pmus().len() > 1;
        let open = || ThreadCounters::open([Event::CYCLES.user(); 2]);
        let measure = |counters: ThreadCounters<Fixed<2>>| counters.measure(|| run_instructions(1_000_000));
        fail_in_turn(&Saboteur::install(), open, |opened, may_fail| match opened.and_then(measure) {
            Ok(((), cycles)) => assert!(cycles.iter().all(|cycles| (100_000..1 << 31).contains(cycles)), "{cycles:?}"),
            // With sysfs unreadable, the event opens for only one kind of core.
            Err(error) if may_fail && is_hybrid && error.kind() == ErrorKind::Partial => {}
            Err(error) if may_fail => assert_names_the_failure(error),
            Err(error) => panic!("{error}"),
        });
    }

    fn each_call_of_a_session_fails_in_turn() {
        let open = || {
            let mut session = Session::new(ME);
            session.add("software/config=2/u,{faults,minor-faults}:u").map(|()| (session.start(), session).1).map_err(Box::new)
        };
        fail_in_turn(&Saboteur::install(), open, |opened, may_fail| {
            let mut session = match opened {
                Ok(session) => session,
                Err(error) => return assert!(may_fail, "{error}"),
            };
            touch_pages(100);
            session.stop();
            assert_eq!(session.outcomes().len(), 3);
            for outcome in session.outcomes() {
                outcome.count().map_or_else(assert_names_the_failure, |count| assert_faults(count.value().exact().unwrap(), 100));
            }
        });
    }

    fn each_call_of_the_probes_fails_in_turn() {
        let saboteur = Saboteur::install();
        let mut position = 0;
        while let (Err(error), _) = saboteur.failing(position, libc::ENOMEM, || set_up(&[FAULTS])) {
            assert_eq!(error, ProbeError::NoMemory);
            position += 1;
        }
        assert!(position >= 3);
        fail_in_turn(&saboteur, Recorder::attach, |recorder, may_fail| {
            let handle = recorder.as_ref().unwrap().handle();
            {
                scope!(in handle, "sabotaged");
                touch_pages(100);
            }
            match crate::probes::scope_in(&Report::take_and_reset().unwrap(), "sabotaged").events()[0] {
                Value::Exact(faults) => assert_faults(faults, 100),
                other => assert!(other == Value::NotCounted && may_fail && handle.unavailable(0).is_some()),
            }
        });
    }

    fn every_descriptor_limit_gives_the_count_or_names_the_limit() {
        let held = (0..).find(|fd| !os::open_fds().contains(fd)).unwrap() as u64;
        assert_leaks_nothing(|| {
            for (_, open) in HANDLES {
                let is_refused = |spare: &u64| {
                    os::set_limit(libc::RLIMIT_NOFILE, held + spare);
                    let measured = open().map(|mut measure| assert_faults(measure().unwrap(), 100));
                    measured.is_err() && assert_error(measured, ErrorKind::LimitReached, "RLIMIT_NOFILE").errno() == Some(libc::EMFILE)
                };
                assert!((0..).take_while(is_refused).count() >= 1);
            }
            os::set_limit(libc::RLIMIT_NOFILE, held + 100);
        });
    }

    #[needs(Guest)]
    fn every_paranoid_level_gives_the_count_or_names_the_level() {
        for level in -1..=4 {
            crate::permissions::as_nobody_at(level, || {
                let before = os::open_fds();
                for (_, open) in HANDLES {
                    match open() {
                        Ok(mut measure) if level <= 2 => assert_faults(measure().unwrap(), 100),
                        refused => _ = assert_error(refused.map(drop), ErrorKind::PermissionDenied, &format!("paranoid is {}", level.max(3))),
                    }
                }
                assert_eq!(Counter::open(Event::CONTEXT_SWITCHES, ME).is_ok(), level <= 1);
                assert_eq!(PerCpu::open([Event::CPU_CLOCK], CpuScope::system()).is_ok(), level <= 0);
                assert_eq!(os::open_fds(), before);
            });
        }
    }

    #[needs(Root)]
    fn without_proc_and_sys_only_lists_of_threads_and_cpus_are_missing() {
        os::hide_directory("/sys");
        os::hide_directory("/proc");
        let opens = HANDLES.map(|(_, open)| match open() {
            Ok(mut measure) => (assert_faults(measure().unwrap(), 100), true).1,
            refused => (assert_error(refused.map(drop), ErrorKind::NoSuchTarget, "is not mounted"), false).1,
        });
        assert_eq!(opens, [true, true, true, false, false, true, false]);
    }
}
