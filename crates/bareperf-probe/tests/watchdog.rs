//! Stalls, by polling and by thread.

use std::sync::{Arc, mpsc};
use std::time::Duration;

use bareperf_probe::{Watchdog, WatchdogThread, now};

const TIMEOUT: Duration = Duration::from_secs(10);

#[test]
fn the_last_status_is_reported_once_and_a_new_one_arms_it_again() {
    let watchdog = Watchdog::new();
    assert_eq!(watchdog.poll(Duration::MAX), None);
    for status in ["reading", "writing"] {
        watchdog.set_status("earlier");
        let before = now();
        watchdog.set_status(status);
        assert_eq!(watchdog.poll(before + TIMEOUT - Duration::from_nanos(1)), None);
        let late = now() + TIMEOUT;
        let stall = watchdog.poll(late).unwrap();
        assert_eq!((stall.status.text(), stall.silence), (status, late - stall.status.time));
        assert_eq!(watchdog.poll(Duration::MAX), None);
    }
}

#[test]
fn shut_down_is_final_and_idempotent() {
    let watchdog = Watchdog::new();
    for _ in 0..2 {
        watchdog.set_status("stuck");
        watchdog.shut_down();
        assert_eq!(watchdog.poll(Duration::MAX), None);
    }
}

#[test]
fn its_thread_reports_each_stall_and_ends_when_told() {
    let (watchdog, (send, stalls)) =
        (Arc::new(Watchdog::with_timeout(Duration::from_millis(5))), mpsc::channel());
    let mut thread =
        WatchdogThread::spawn(watchdog.clone(), move |stall| send.send(stall).unwrap()).unwrap();
    for status in ["first", "second"] {
        watchdog.set_status(status);
        assert_eq!(stalls.recv_timeout(Duration::from_secs(60)).unwrap().status.text(), status);
    }
    thread.shut_down();
    thread.shut_down();
    assert_eq!(stalls.try_recv(), Err(mpsc::TryRecvError::Disconnected));
}
