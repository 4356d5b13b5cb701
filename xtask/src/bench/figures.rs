//! The benchmark's lines, gathered by row.

use serde_json::{Value, json};

use super::rows::{ROWS, Row};

#[derive(Clone, Debug)]
pub struct Figure {
    pub name: String,
    pub unit: String,
    pub value: f64,
    pub floor: Option<f64>,
    /// The best first.
    pub peers: Vec<(String, f64)>,
    /// For a row of ratios, the nanoseconds that 1 stands for.
    floor_ns: Option<f64>,
}

#[derive(Debug)]
pub struct Figures {
    /// Those with a target first.
    list: Vec<Figure>,
    remarks: Vec<String>,
}

fn rounded(value: f64) -> f64 {
    (value * 1000.0).round() / 1000.0
}

impl Figures {
    pub fn parse(lines: &str) -> Self {
        let (mut entries, mut remarks) = (Vec::new(), Vec::new());
        for line in lines.lines().filter(|line| !line.is_empty()) {
            match line.split('\t').collect::<Vec<&str>>()[..] {
                [row, whose, unit, value] => {
                    entries.extend(value.parse::<f64>().map(|value| (row, whose, unit, value)))
                }
                _ => remarks.push(line.to_owned()),
            }
        }
        let mut list = Vec::<Figure>::new();
        for &(name, _, unit, value) in entries.iter().filter(|entry| entry.1 == "bareperf") {
            // Each process reports its own allocations.
            if let Some(known) = list.iter_mut().find(|known| known.name == name) {
                known.value += value;
                continue;
            }
            let others = || entries.iter().filter(|entry| entry.0 == name && entry.1 != "bareperf");
            let floor = others().find(|entry| entry.1 == "floor").map(|entry| entry.3);
            let floor_ns = floor.filter(|_| Row::named(name).is_some_and(|row| row.is_ratio()));
            let scaled = |value: f64| rounded(value / floor_ns.unwrap_or(1.0));
            let mut peers: Vec<(String, f64)> = others()
                .filter(|entry| entry.1 != "floor")
                .map(|entry| (entry.1.into(), scaled(entry.3)))
                .collect();
            peers.sort_by(|a, b| a.1.total_cmp(&b.1));
            let unit = if floor_ns.is_some() { "ratio" } else { unit }.into();
            list.push(Figure {
                name: name.into(),
                unit,
                value: scaled(value),
                floor: floor.map(scaled),
                peers,
                floor_ns,
            });
        }
        list.sort_by_key(|figure| {
            ROWS.iter().position(|row| row.name == figure.name).unwrap_or(usize::MAX)
        });
        Self { list, remarks }
    }

    pub fn get(&self, name: &str) -> Option<&Figure> {
        self.list.iter().find(|figure| figure.name == name)
    }

    pub fn json(&self) -> Value {
        let number =
            |value: f64| if value.fract() == 0.0 { json!(value as u64) } else { json!(value) };
        let object = |figure: &Figure| {
            json!({
                "name": figure.name,
                "unit": figure.unit,
                "value": number(figure.value),
                "floor": figure.floor.map(number),
                "best_peer": figure.peers.first().map(|(_, value)| number(*value)),
            })
        };
        self.list.iter().map(object).collect()
    }

    pub fn table(&self) -> String {
        let line = |[name, unit, value, target, floor, peers]: [&str; 6]| {
            format!("{name:<28}{unit:<14}{value:>9}{target:>14}{floor:>11}  {peers}")
                .trim_end()
                .to_owned()
                + "\n"
        };
        let mut text = line(["row", "unit", "bareperf", "target", "floor", "peers"]);
        for Figure { name, unit, value, floor, peers, floor_ns } in &self.list {
            let target = Row::named(name).map(|row| {
                format!("{}{}", if *value > row.target { "MISSED " } else { "" }, row.target)
            });
            let floor =
                floor_ns.map(|ns| format!("{ns:.1} ns")).or(floor.map(|floor| floor.to_string()));
            let peers: Vec<String> =
                peers.iter().map(|(peer, value)| format!("{peer} {value}")).collect();
            text += &line([
                name,
                unit,
                &value.to_string(),
                &target.unwrap_or_default(),
                &floor.unwrap_or_default(),
                &peers.join(", "),
            ]);
        }
        text += "\nInstructions are counted under emulation, and are not latencies. Ratios are to the floor's time on this machine.\n";
        text.extend(self.remarks.iter().map(|remark| format!("{remark}\n")));
        text
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_become_ratios_and_what_is_absent_is_null() {
        let lines = "allocations\tbareperf\tallocations\t1\nallocations\tbareperf\tallocations\t2\n\
            drain\tbareperf\tns\t6\ndrain\tfloor\tns\t4\ndrain\tslow\tns\t80\ndrain\tquick\tns\t40\n";
        assert_eq!(
            Figures::parse(lines).json(),
            json!([
                {"name": "drain", "unit": "ratio", "value": 1.5, "floor": 1, "best_peer": 10},
                {"name": "allocations", "unit": "allocations", "value": 3, "floor": null, "best_peer": null},
            ])
        );
    }
}
