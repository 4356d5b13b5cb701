//! The examples of the manual, which must compile.

#![allow(dead_code, unused_variables, reason = "examples are not run, and show more than they use")]

/// What the examples measure.
fn work() {}

include!(concat!(env!("OUT_DIR"), "/manual.rs"));
