//! The benchmark's lines, gathered by row.

use serde_json::{Value, json};

use super::rows::{self, ROWS, Row};

#[derive(Clone, Debug)]
pub struct Figure {
    pub name: String,
    pub unit: String,
    pub value: f64,
    pub floor: Option<f64>,
    /// The best first.
    pub peers: Vec<(String, f64)>,
    /// For a row of ratios, the time that 1 stands for.
    one: Option<String>,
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

/// Joins the lines that a guest's counter gave with those from single-stepping. A figure that both have must be the same.
pub fn reconcile(counted: &str, stepped: &str) -> anyhow::Result<String> {
    let mut lines = counted.to_owned();
    let mut differences = Vec::new();
    for line in stepped.lines() {
        let about = line.rsplit_once("\tinstructions\t").map(|(about, _)| format!("{about}\t"));
        match about.and_then(|about| counted.lines().find(|other| other.starts_with(&about))) {
            Some(other) if other != line => {
                differences.push(format!("counted {other}, but stepped {line}"))
            }
            Some(_) => {}
            None => lines += &format!("{line}\n"),
        }
    }
    anyhow::ensure!(differences.is_empty(), "{}", differences.join("\n"));
    Ok(lines)
}

impl Figures {
    pub fn parse(lines: &str) -> Self {
        let mut entries = Vec::new();
        let mut remarks = Vec::new();
        for line in lines.lines().filter(|line| !line.is_empty()) {
            match line.split('\t').collect::<Vec<&str>>()[..] {
                [row, whose, unit, value] => {
                    entries.extend(value.parse::<f64>().map(|value| (row, whose, unit, value)))
                }
                _ => remarks.push(line.to_owned()),
            }
        }
        let names: Vec<String> =
            entries.iter().map(|entry| rows::of_either_call(entry.0)).collect();
        for (name, (row, whose, unit, value)) in names.iter().zip(entries.clone()) {
            match entries.iter_mut().find(|entry| (entry.0, entry.1) == (name, whose)) {
                Some(known) if name != row => known.3 = known.3.min(value),
                Some(_) => {}
                None => entries.push((name, whose, unit, value)),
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
            let row = Row::named(name);
            let of = |name: &str, whose: &str| {
                entries
                    .iter()
                    .find(|entry| (entry.0, entry.1) == (name, whose))
                    .map(|entry| entry.3)
            };
            let floor = of(name, "floor").or_else(|| of(&rows::with_the_floor_of(name), "floor"));
            let one = row.and_then(|row| of(name, row.relative_to?));
            let scaled = |value: f64| rounded(value / one.unwrap_or(1.0));
            let mut peers: Vec<(String, f64)> = others()
                .filter(|entry| entry.1 != "floor")
                .map(|entry| (entry.1.into(), scaled(entry.3)))
                .collect();
            peers.sort_by(|a, b| a.1.total_cmp(&b.1));
            let unit_of_time = unit;
            let unit = if one.is_some() { "ratio" } else { unit }.into();
            list.push(Figure {
                name: name.into(),
                unit,
                value: scaled(value),
                floor: floor.map(scaled),
                peers,
                one: one.map(|time| format!("{time:.1} {unit_of_time}")),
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
            format!("{name:<36}{unit:<14}{value:>9}{target:>14}{floor:>11}  {peers}")
                .trim_end()
                .to_owned()
                + "\n"
        };
        let mut text = line(["row", "unit", "bareperf", "target", "floor", "peers"]);
        for Figure { name, unit, value, floor, peers, one } in &self.list {
            let target = Row::named(name).filter(|row| row.target.is_finite()).map(|row| {
                format!("{}{}", if *value > row.target { "MISSED " } else { "" }, row.target)
            });
            let floor = floor.map(|floor| floor.to_string());
            let peers = peers.iter().map(|(peer, value)| format!("{peer} {value}"));
            let peers: Vec<String> =
                peers.chain(one.iter().map(|time| format!("(1 is {time})"))).collect();
            text += &line([
                name,
                unit,
                &value.to_string(),
                &target.unwrap_or_default(),
                &floor.unwrap_or_default(),
                &peers.join(", "),
            ]);
        }
        text += "\nInstructions are counted under emulation, and are not latencies. Ratios are of times on this machine.\n";
        text.extend(self.remarks.iter().map(|remark| format!("{remark}\n")));
        text
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_read_has_the_figure_of_the_quicker_call() {
        let figures = Figures::parse(
            "read-or-fall-back-a\tbareperf\tn\t16\nread-registers-a\tbareperf\tn\t14\nread-a\tfloor\tn\t12",
        );
        let [either, slower] = ["read-a", "read-or-fall-back-a"]
            .map(|name| figures.get(name).map(|figure| (figure.value, figure.floor)));
        assert_eq!([either, slower], [Some((14.0, Some(12.0))), Some((16.0, Some(12.0)))]);
    }

    #[test]
    fn two_ways_of_counting_must_agree() {
        let (counted, more) =
            ("read\tbareperf\tinstructions\t14\n", "read\tfloor\tinstructions\t12\n");
        assert_eq!(
            reconcile(counted, &format!("{counted}{more}")).unwrap(),
            format!("{counted}{more}")
        );
        assert!(reconcile(counted, &counted.replace("14", "15")).is_err());
    }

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
