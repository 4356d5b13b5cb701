//! The rows that have peers, as bars.

use super::Figures;
use super::rows::ROWS;

const LABELS: u32 = 150;
const BARS: u32 = 480;
const LINE: u32 = 19;

pub fn draw(figures: &Figures) -> String {
    let mut shapes = String::new();
    let mut y = 6;
    for (row, figure) in ROWS.iter().filter_map(|row| Some((row, figures.get(row.name)?))) {
        let Some((_, longest)) = figure.peers.last() else { continue };
        let unit = match row.name.rsplit_once('-') {
            Some((_, arch)) if !row.is_ratio() => format!("instructions on {arch}, emulated"),
            _ => format!(
                "as a multiple of {}",
                row.relative_to.unwrap_or_default().replace("floor", "the floor")
            ),
        };
        y += LINE;
        shapes += &format!(
            "<text x='8' y='{y}'><tspan font-weight='bold'>{}</tspan>: {unit}</text>\n",
            row.work
        );
        let floor = figure.floor.map(|floor| ("floor", floor, "#c4c9d0"));
        let peers = figure.peers.iter().map(|(name, value)| (name.as_str(), *value, "#d98a3d"));
        for (name, value, colour) in
            floor.into_iter().chain([("bareperf", figure.value, "#1f6fd0")]).chain(peers)
        {
            y += LINE;
            let width = (value / longest.max(figure.value) * f64::from(BARS)).ceil() as u32;
            let value = if row.is_ratio() { format!("{value:.2}") } else { value.to_string() };
            shapes += &format!(
                "<text x='{}' y='{y}' text-anchor='end'>{name}</text><rect x='{LABELS}' y='{}' width='{width}' height='14' \
                 fill='{colour}'/><text x='{}' y='{y}'>{value}</text>\n",
                LABELS - 8,
                y - 12,
                LABELS + width + 6,
            );
        }
        y += 10;
    }
    format!(
        "<svg xmlns='http://www.w3.org/2000/svg' width='{}' height='{y}' font-family='sans-serif' font-size='13'>\n\
         <rect width='100%' height='100%' fill='white'/>\n{shapes}</svg>\n",
        LABELS + BARS + 60
    )
}
