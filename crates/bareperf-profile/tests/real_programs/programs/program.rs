//! A program for the tests to profile.

use std::hint::black_box;

#[link(name = "library")]
unsafe extern "C" {
    safe fn in_the_library(rounds: u64);
}

#[inline(always)]
fn inlined(rounds: u64) {
    (0..rounds).for_each(|round| _ = black_box(round));
}

#[inline(never)]
fn in_the_program(rounds: u64) {
    inlined(rounds);
}

#[inline(never)]
fn caller(rounds: u64) {
    in_the_program(rounds);
    in_the_library(rounds);
    black_box(());
}

fn main() {
    caller(black_box(100_000_000));
}
