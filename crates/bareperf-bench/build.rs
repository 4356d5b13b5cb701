//! Tells the crate which compiler built it, and so the benchmarks.

use std::env;
use std::error::Error;
use std::process::Command;

fn main() -> Result<(), Box<dyn Error>> {
    let version = Command::new(env::var("RUSTC")?).arg("--version").output()?.stdout;
    println!("cargo::rustc-env=BAREPERF_COMPILER={}", String::from_utf8(version)?.trim());
    println!("cargo::rerun-if-changed=build.rs");
    Ok(())
}
