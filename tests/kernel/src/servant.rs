//! A running process with two threads, for the command to attach to.

use std::fs::File;
use std::io::{BufRead, BufReader, Read, Write};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc;

use bareperf_rig::workload::touch_pages;

use crate::workloads::{self, with_workload};

pub struct Servant {
    process: Child,
    pub second_thread: u32,
}

impl Servant {
    pub fn start() -> Self {
        let mut process = workloads::command("serve")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let mut line = String::new();
        BufReader::new(process.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
        let servant = Self { process, second_thread: line.trim().parse().unwrap() };
        // So that its own code faults no more.
        ask(&servant.id().to_string());
        servant
    }

    pub fn id(&self) -> u32 {
        self.process.id()
    }

    /// Gives a wrapper the command that makes the first thread fault 100 times, and the second 300.
    pub fn with_one_round<'a>(&self, wrapper: &'a mut Command) -> &'a mut Command {
        with_workload(wrapper, "ask").arg(self.id().to_string())
    }
}

impl Drop for Servant {
    fn drop(&mut self) {
        self.process.kill().unwrap();
        self.process.wait().unwrap();
    }
}

pub fn serve() {
    let (rounds, received) = mpsc::channel();
    std::thread::spawn(move || {
        println!("{}", bareperf::current_tid());
        for () in received {
            touch_pages(300);
            println!();
        }
    });
    for _ in std::io::stdin().lines() {
        touch_pages(100);
        rounds.send(()).unwrap();
    }
}

pub fn ask(servant: &str) {
    let mut answers = File::open(format!("/proc/{servant}/fd/1")).unwrap();
    File::create(format!("/proc/{servant}/fd/0")).unwrap().write_all(b"\n").unwrap();
    answers.read_exact(&mut [0]).unwrap();
}
