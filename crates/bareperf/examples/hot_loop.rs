//! Measures two loops that do the same sum: one walks a matrix along its rows, the other down its
//! columns.

use std::error::Error;
use std::hint::black_box;

use bareperf::{Event, Fixed, ThreadCounters};

const SIDE: usize = 1024;

type Matrix = [[u32; SIDE]];
type Walk = fn(&Matrix) -> u32;

fn along_rows(matrix: &Matrix) -> u32 {
    matrix.iter().flatten().fold(0, |sum, cell| sum.wrapping_add(*cell))
}

fn down_columns(matrix: &Matrix) -> u32 {
    (0..SIDE)
        .flat_map(|column| matrix.iter().map(move |row| row[column]))
        .fold(0, u32::wrapping_add)
}

fn open() -> Result<ThreadCounters<Fixed<2>>, bareperf::Error> {
    ThreadCounters::open([Event::CYCLES.user(), Event::INSTRUCTIONS.user()]).or_else(|why| {
        println!("No hardware counters, so using software events.\n  {why}\n");
        ThreadCounters::open([Event::TASK_CLOCK, Event::PAGE_FAULTS])
    })
}

fn heading(event: &Event) -> String {
    match event.unit().as_str() {
        "" => event.to_string(),
        unit => format!("{event} ({unit})"),
    }
}

fn main() -> Result<(), Box<dyn Error>> {
    let counters = open()?;
    let overhead = counters.calibrate()?;
    let matrix = vec![[1; SIDE]; SIDE];

    let [first, second] = counters.events().each_ref().map(heading);
    println!("Summing a {SIDE} x {SIDE} matrix\n");
    println!("{:<14}{first:>20}{second:>20}{:>10}", "loop", "sum");
    for (name, walk) in [("along rows", along_rows as Walk), ("down columns", down_columns)] {
        let (sum, counts) = counters.measure(|| walk(black_box(&matrix)))?;
        let [first, second] = overhead.subtract_from(counts);
        println!("{name:<14}{first:>20}{second:>20}{sum:>10}");
    }
    let [first, second] = overhead.counts();
    println!("{:<14}{first:>20}{second:>20}  (subtracted above)", "empty region");
    println!("\nRead path: {}", counters.read_path());
    Ok(())
}
