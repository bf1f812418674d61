//! A bar chart, in SVG, of the connector's speed against the baseline's.

const WIDTH: f64 = 720.0;
const BARS_LEFT: f64 = 140.0;
const BARS_WIDTH: f64 = 500.0;
const BARS_TOP: f64 = 76.0;
const ROW_HEIGHT: f64 = 28.0;
const BAR_HEIGHT: f64 = 22.0;
const VALUES_RIGHT: f64 = WIDTH - 20.0;

const INK: &str = "#1f2933";
const MUTED: &str = "#616e7c";
const FASTER: &str = "#2b7bba";
const SLOWER: &str = "#9aa5b1";

/// Draws a bar for each name and speed-up.
pub fn draw(bars: &[(&str, f64)], machine: &str) -> String {
    let fastest = bars.iter().map(|(_, speed)| *speed).fold(1.0, f64::max);
    let unit = BARS_WIDTH / fastest;
    let bottom = BARS_TOP + ROW_HEIGHT * bars.len() as f64;
    let height = bottom + 36.0;
    let parity = BARS_LEFT + unit;
    let machine = machine.replace('&', "&amp;").replace('<', "&lt;");
    let rows: String = (bars.iter().enumerate()).map(|(index, (name, speed))| bar(index, name, *speed, unit)).collect();
    format!(
        r#"<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" viewBox="0 0 {WIDTH} {height}" font-family="system-ui, sans-serif" font-size="14" fill="{INK}" role="img">
<title>The connector's speed relative to DuckDB's read_ndjson</title>
<rect width="{WIDTH}" height="{height}" rx="6" fill="white"/>
<text x="20" y="30" font-size="17" font-weight="600">Speed relative to read_ndjson</text>
<text x="20" y="51" font-size="12" fill="{MUTED}">Longer is faster. {machine}.</text>
{rows}<path d="M{parity:.1} {line_top}V{bottom}" stroke="{INK}" stroke-dasharray="4 3"/>
<text x="{parity:.1}" y="{label_y}" font-size="12" text-anchor="middle" fill="{MUTED}">read_ndjson = 1×</text>
</svg>
"#,
        line_top = BARS_TOP - 8.0,
        label_y = bottom + 17.0,
    )
}

fn bar(index: usize, name: &str, speed: f64, unit: f64) -> String {
    let top = BARS_TOP + ROW_HEIGHT * index as f64;
    let colour = if speed >= 1.0 { FASTER } else { SLOWER };
    format!(
        r#"<text x="20" y="{baseline}">{name}</text>
<rect x="{BARS_LEFT}" y="{top}" width="{width:.1}" height="{BAR_HEIGHT}" rx="2" fill="{colour}"/>
<text x="{VALUES_RIGHT}" y="{baseline}" text-anchor="end" font-weight="600">{speed:.2}×</text>
"#,
        baseline = top + 16.0,
        width = speed * unit,
    )
}
