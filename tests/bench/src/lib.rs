//! Measures what this machine can, and prints a line for each figure: its row, whose it is, its unit
//! and its value, with tabs between. `cargo xtask bench` runs it on the host and in guests.

mod allocations;
mod counted;
pub mod drain;
mod floors;
mod spans;
#[cfg(target_arch = "x86_64")]
mod stepped;
mod subjects;
mod timed;
pub mod timing;

use std::fmt::Display;

use timing::Contender;

/// Anything that can go wrong.
pub type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

/// Whose figure it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// This project's.
    Ours,
    /// That of the least unsafe code that does the work.
    Floor,
    /// Another crate's.
    Peer(&'static str),
}

/// Prints one figure.
pub fn report(row: &str, role: Role, unit: &str, value: impl Display) {
    let whose = match role {
        Role::Ours => "bareperf",
        Role::Floor => "floor",
        Role::Peer(name) => name,
    };
    println!("{row}\t{whose}\t{unit}\t{value}");
}

/// The other crates, which are built apart from the workspace.
pub trait Peers {
    /// Their contenders in a timed row.
    fn contenders(&self, _row: &str) -> Result<Vec<Contender>> {
        Ok(Vec::new())
    }

    /// Reports their instructions in a row. The emulated x86 PMU is in place.
    #[cfg(target_arch = "x86_64")]
    fn step(&self, _row: &str) -> Result {
        Ok(())
    }
}

/// Runs with no peers, which is what CI checks.
pub fn main() -> Result {
    struct Alone;
    impl Peers for Alone {}
    run(&Alone)
}

/// Runs the part that the command line names.
pub fn run(peers: &dyn Peers) -> Result {
    match std::env::args().nth(1).as_deref() {
        #[cfg(target_arch = "x86_64")]
        Some("instructions") => stepped::run(peers),
        #[cfg(target_arch = "aarch64")]
        Some("instructions") => counted::run()?,
        Some("counted") => counted::run()?,
        Some("times") => timed::run(peers)?,
        Some("hardware") => timed::run_on_the_pmu(peers)?,
        _ => return Err("run this through `cargo xtask bench`".into()),
    }
    Ok(())
}
