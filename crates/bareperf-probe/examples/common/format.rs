//! The one option that the examples take.

use bareperf_probe::Format;

pub fn from_arguments() -> Result<Format, &'static str> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    match arguments.join("=").as_str() {
        "" | "--format=table" => Ok(Format::Table),
        "--format=json" => Ok(Format::Json),
        "--format=csv" => Ok(Format::Csv),
        "--format=prometheus" => Ok(Format::Prometheus),
        "--format=trace" => Ok(Format::Trace),
        _ => Err("the one option is --format table|json|csv|prometheus|trace"),
    }
}
