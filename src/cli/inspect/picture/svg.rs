//! Lays the items out in one column. An arrow to the next box runs straight down, and any other
//! runs in a lane at the right, which it shares with the other arrows from its box.

use std::collections::{BTreeMap, BTreeSet};

use super::{Item, Label};
use crate::cli::printable;

const BOX_WIDTH: usize = 560;
const CHARACTERS: usize = 74;
const LINE: usize = 16;
const PADDING: usize = 8;
const GAP: usize = 18;
const INDENT: usize = 12;
const LANE: usize = 12;

const STYLE: &str = "text{font:12px 'DejaVu Sans Mono',Menlo,Consolas,monospace;fill:#1f2328}\
    .title{font-weight:bold}.aside{text-anchor:end;fill:#57606a}rect{stroke:#57606a;fill:#fff}\
    .page{stroke:none}.frame{fill:#57606a;fill-opacity:.06}.repeated{stroke-dasharray:6 4}\
    .contraction{fill:#ffe0b8}.rows{fill:#d5f0d0}.loop{fill:#d8e9ff}.ordered{fill:#eadcff}\
    .library{fill:#ffd9dd}.scalar{fill:#eee}path{fill:none;stroke:#57606a;stroke-width:1.3}\
    .arrow{marker-end:url(#head)}marker path{fill:#57606a;stroke:none}";

#[derive(Default)]
struct Canvas {
    /// Of the boxes. Frames reach out from there.
    left: usize,
    bottom: usize,
    /// For each box: its place in the column, its top and its bottom.
    boxes: BTreeMap<usize, (usize, usize, usize)>,
    frames: Vec<String>,
    shapes: Vec<String>,
}

fn depth(items: &[Item]) -> usize {
    let own = |item: &Item| if let Item::Frame { items, .. } = item { 1 + depth(items) } else { 0 };
    items.iter().map(own).max().unwrap_or(0)
}

fn text(class: &str, [x, y]: [usize; 2], words: &str, most: usize) -> String {
    let words = printable(words).replace(['\u{fffe}', '\u{ffff}'], "?");
    let ellipsis = if words.chars().count() > most { "…" } else { "" };
    let words: String = words.chars().take(most).collect();
    let words = words.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    format!(r#"<text class="{class}" x="{x}" y="{y}">{words}{ellipsis}</text>"#)
}

fn rectangle(class: &str, [x, y]: [usize; 2], [width, height]: [usize; 2]) -> String {
    format!(r#"<rect class="{class}" x="{x}" y="{y}" width="{width}" height="{height}" rx="6"/>"#)
}

fn wrapped(line: &str) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    // A result's type stays with its arrow.
    for word in line.replace("-> ", "→\u{a0}").split(' ') {
        match lines.last_mut() {
            Some(last) if last.chars().count() + word.chars().count() < CHARACTERS => {
                *last += &format!(" {word}")
            }
            _ => lines.push(word.into()),
        }
    }
    lines
}

impl Canvas {
    fn column(&mut self, items: &[Item]) {
        for item in items {
            match item {
                Item::Box(number, label) => self.add_box(*number, label),
                Item::Frame { title, is_repetition, items } => {
                    let (top, reach) = (self.bottom, INDENT * (1 + depth(items)));
                    let corner = [self.left - reach + PADDING, top + LINE + 2];
                    self.shapes.push(text("title", corner, title, CHARACTERS));
                    self.bottom += LINE + GAP / 2;
                    self.column(items);
                    let class = if *is_repetition { "frame repeated" } else { "frame" };
                    let size = [BOX_WIDTH + 2 * reach, self.bottom - top - GAP / 3];
                    self.frames.push(rectangle(class, [self.left - reach, top], size));
                    self.bottom += GAP / 2;
                }
            }
        }
    }

    fn add_box(&mut self, number: usize, label: &Label) {
        let lines: Vec<_> = label.lines.iter().flat_map(|line| wrapped(line)).collect();
        let (top, height) = (self.bottom, (1 + lines.len()) * LINE + PADDING + 2);
        let baseline = |line: usize| top + (1 + line) * LINE + 1;
        let (start, end) = (self.left + PADDING, self.left + BOX_WIDTH - PADDING);
        let room = CHARACTERS - 4 - label.title.chars().count().min(CHARACTERS / 2);
        self.shapes.push(rectangle(label.kind, [self.left, top], [BOX_WIDTH, height]));
        self.shapes.push(text("title", [start, baseline(0)], &label.title, CHARACTERS / 2));
        self.shapes.push(text("aside", [end, baseline(0)], &label.aside, room));
        let body =
            lines.iter().zip(1..).map(|(line, n)| text("", [start, baseline(n)], line, CHARACTERS));
        self.shapes.extend(body);
        self.boxes.insert(number, (self.boxes.len(), top, top + height));
        self.bottom += height + GAP;
    }

    /// Returns how far to the right they reach.
    fn arrows(&mut self, arrows: &BTreeSet<(usize, usize)>) -> usize {
        let (right, mut users) = (self.left + BOX_WIDTH, BTreeMap::<_, Vec<_>>::new());
        for (from, to) in arrows.iter().map(|(from, to)| (self.boxes[from], self.boxes[to])) {
            if to.0 == from.0 + 1 {
                let middle = self.left + BOX_WIDTH / 2;
                self.shapes
                    .push(format!(r#"<path class="arrow" d="M{middle} {}V{}"/>"#, from.2, to.1));
            } else {
                users.entry(from).or_default().push(to);
            }
        }
        // From the last box up, so that short arrows tend to lie inside long ones.
        let mut free_above: Vec<usize> = Vec::new();
        for (from, users) in users.iter().rev() {
            let last = users[users.len() - 1].0;
            let lane =
                free_above.iter().position(|&first| last <= first).unwrap_or(free_above.len());
            free_above.resize(free_above.len().max(lane + 1), 0);
            free_above[lane] = from.0;
            let (x, start) = (right + self.left + lane * LANE, from.2 - PADDING);
            for to in users {
                let (near, turn) = (x - 6, to.1 + PADDING + 2 - 6);
                self.shapes.push(format!(
                    r#"<path class="arrow" d="M{right} {start}H{near}q6 0 6 6V{turn}q0 6 -6 6H{right}"/>"#
                ));
            }
        }
        right + self.left + free_above.len() * LANE
    }
}

pub fn render(items: &[Item], arrows: &BTreeSet<(usize, usize)>) -> String {
    let mut canvas = Canvas { left: GAP + INDENT * depth(items), bottom: GAP, ..Canvas::default() };
    canvas.column(items);
    let (width, height) = (canvas.arrows(arrows) + PADDING, canvas.bottom);
    let (frames, shapes) = (canvas.frames.join("\n"), canvas.shapes.join("\n"));
    format!(
        r#"<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" viewBox="0 0 {width} {height}">
<style>{STYLE}</style>
<marker id="head" markerWidth="6" markerHeight="6" refX="6" refY="3" orient="auto"><path d="M0 0L6 3L0 6z"/></marker>
<rect class="page" width="{width}" height="{height}"/>
{frames}
{shapes}
</svg>
"#
    )
}
