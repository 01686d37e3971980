//! Schedules as text. `2/16` is a loop over axis 2 in steps of 16.

use std::fmt::{Display, Formatter, Result};

use hlo::{Dim, Sizes};

use super::{
    Attention, Form, Grouping, Level, Loops, Merger, Nest, Piece, Product, Rows, Schedule,
    ScoreLanes, Sums, Sweep, Tail, Way,
};

impl Display for Schedule {
    fn fmt(&self, out: &mut Formatter) -> Result {
        let emitter = format!("{:?}", self.emitter).to_lowercase();
        write!(out, "  emitter: {emitter}, lanes: {}", self.lanes)?;
        self.tasks.iter().try_for_each(|tasks| write!(out, ", tasks: {tasks}"))?;
        if self.surplus.is_open() && !self.surplus.is_at_least(0) {
            write!(out, ", shared if {} >= 0", self.surplus)?;
        }
        write!(out, "\n  {}", self.form)?;
        let Some(frame) = &self.frame else { return Ok(()) };
        write!(out, "  frame")?;
        frame.task.tasks.iter().try_for_each(|tasks| write!(out, ", task {}", tasks.first))?;
        writeln!(out)?;
        frame.edges.iter().try_for_each(|edge| edge.fmt(out))
    }
}

impl Display for Form {
    fn fmt(&self, out: &mut Formatter) -> Result {
        match self {
            Self::Map(sweep) => write!(out, "map {sweep}"),
            Self::Update(sweep) => write!(out, "update {sweep}"),
            Self::Interleave(sweep) => write!(out, "interleave {sweep}"),
            Self::Concatenate(pieces) => {
                writeln!(out, "concatenate")?;
                pieces.iter().try_for_each(|piece| piece.fmt(out))
            }
            Self::Columns(form) => writeln!(out, "columns {}    reduce {}", form.sweep, form.loops),
            Self::Rows(form) => form.fmt(out),
            Self::Product(form) => form.fmt(out),
            Self::Dots(form) => write!(out, "dots\n{}{}", form.nest, form.sums),
            Self::Attention(form) => form.fmt(out),
            Self::Mix(nest) => write!(out, "mix\n{nest}"),
            Self::Scan(form) => {
                write!(out, "scan {:?}", form.dims)?;
                let kind = if form.is_compensated { "compensated blocks" } else { "blocks" };
                form.block.iter().try_for_each(|len| write!(out, ", in {kind} of {len}"))?;
                write!(out, "\n{}", form.nest)
            }
            Self::Scatter(form) => {
                let window = levels(form.nest.tile_shapes(), &form.window);
                writeln!(out, "scatter{}\n{}    window{window}", lanes(form.across), form.nest)
            }
            Self::MergeSort(nest) => write!(out, "merge sort\n{nest}"),
            Self::Exchanges(nest) => write!(out, "exchanges\n{nest}"),
            Self::Network(form) => {
                let (length, vectors) = (form.length, form.block_vectors);
                write!(out, "network of {length}, in blocks of {vectors} vectors\n{}", form.nest)
            }
            Self::TopK(form) => write!(out, "top-k, skipping runs of {}\n{}", form.run, form.nest),
        }
    }
}

fn lanes(across: Option<usize>) -> String {
    across.map(|axis| format!(", lanes along {axis}")).unwrap_or_default()
}

/// Names the tail of each level that has one.
fn levels(mut shapes: Vec<Sizes>, levels: &[Level]) -> String {
    let mut describe = |level: &Level| {
        let has_tail = shapes.iter().any(|shape| level.runs(shape[level.axis]).len() > 1);
        shapes = level.cut(std::mem::take(&mut shapes));
        let tail = match level.tail {
            Tail::Clip => " (clipped)",
            _ if !has_tail => "",
            Tail::Halve => " (halved)",
            Tail::Steps(_) => " (stepped)",
            Tail::Mask(_) => " (masked)",
            Tail::Peel => " (peeled)",
            Tail::Spread => " (spread)",
        };
        format!(" {}/{}{tail}", level.axis, level.step)
    };
    levels.iter().map(&mut describe).collect()
}

impl Display for Nest {
    fn fmt(&self, out: &mut Formatter) -> Result {
        write!(out, "    for {:?}{}", self.bounds, levels(vec![self.shape()], &self.levels))?;
        if let Some(tasks) = &self.tasks {
            write!(
                out,
                ", tasks {}..{}",
                tasks.first,
                tasks.first + tasks.division.tasks() * self.is_chosen
            )?;
        }
        writeln!(out)
    }
}

impl Display for Loops {
    fn fmt(&self, out: &mut Formatter) -> Result {
        let rank = self.bounds.iter().map(|(axis, _)| axis + 1).max().unwrap_or(0);
        let mut shape = Sizes::from_elem(Dim::ONE, rank);
        self.bounds.iter().for_each(|(axis, range)| shape[*axis] = super::span(range));
        write!(out, "{:?}", Vec::from_iter(self.bounds.iter().map(|(_, range)| range)))?;
        let mut shapes = vec![shape];
        for (number, stage) in self.stages.iter().enumerate() {
            let start = if number == 0 { "" } else { ", from zero" };
            write!(out, "{start}{}", levels(shapes.clone(), stage))?;
            shapes = stage.iter().fold(shapes, |shapes, level| level.cut(shapes));
        }
        Ok(())
    }
}

impl Display for Sweep {
    fn fmt(&self, out: &mut Formatter) -> Result {
        writeln!(out, "{:?}{}", self.dims, lanes(self.across))?;
        self.nests.iter().try_for_each(|nest| nest.fmt(out))
    }
}

impl Display for Piece {
    fn fmt(&self, out: &mut Formatter) -> Result {
        write!(out, "    at {}: {}", self.origin, self.sweep)
    }
}

impl Display for Rows {
    fn fmt(&self, out: &mut Formatter) -> Result {
        let grouping = match self.grouping {
            Grouping::Apart => "",
            Grouping::Mingled => ", mingled",
            Grouping::Overlapped => ", overlapped",
        };
        writeln!(out, "rows {:?}{grouping}", self.dims)?;
        self.nests.iter().try_for_each(|nest| nest.fmt(out))?;
        let parts = |loops: &[Loops]| Vec::from_iter(loops.iter().map(Loops::to_string)).join("; ");
        for (number, pass) in self.passes.iter().enumerate() {
            let merger = match pass.merger {
                None => "in order".into(),
                Some(Merger::Monoid(op)) => format!("{op:?}").to_lowercase(),
                Some(Merger::GreatestBits) => "maximum on bits".into(),
                Some(Merger::ByPosition) => "by position".into(),
            };
            write!(out, "    reduce {}, {merger}, chains: {}", parts(&pass.loops), pass.chains)?;
            match self.kept.iter().filter(|kept| kept.1 == number).count() {
                0 => {}
                count => write!(out, ", kept: {count}")?,
            }
            if !pass.fetched.is_empty() {
                write!(out, ", fetches {:?}", Vec::from_iter(pass.fetched.iter().map(|x| x.0)))?;
            }
            writeln!(out)?;
        }
        self.writing.iter().try_for_each(|loops| writeln!(out, "    write {}", parts(loops)))
    }
}

impl Display for Product {
    fn fmt(&self, out: &mut Formatter) -> Result {
        write!(out, "{}product", if self.slides { "sliding " } else { "" })?;
        self.rows.iter().try_for_each(|axis| write!(out, ", rows along {axis}"))?;
        self.streams_ahead
            .iter()
            .try_for_each(|bytes| write!(out, ", fetches {bytes} bytes ahead"))?;
        self.next_panel.iter().try_for_each(|_| write!(out, ", fetches the next panel"))?;
        if !self.fetched.is_empty() {
            write!(out, ", fetches {:?}", self.fetched)?;
        }
        write!(out, "\n{}", self.nest)?;
        let way = |out: &mut Formatter, lead: &str, way: &Way| {
            if let Some(matrices) = &way.matrices {
                let (height, words) = (matrices.height, matrices.words);
                writeln!(out, "    matrices of {height} x {words} words {}", matrices.loops)?;
            }
            let parts = levels(self.nest.tile_shapes(), way.parts.as_slice());
            let turn = way
                .within_block
                .map(|level| format!(", in blocks, {} terms at a time", level.step));
            write!(
                out,
                "    {lead}multiply: {:?}{parts}{}\n{}",
                way.multiply,
                turn.unwrap_or_default(),
                way.sums
            )
        };
        way(out, "", &self.way)?;
        self.careful.iter().try_for_each(|careful| way(out, "with subnormals, ", careful))?;
        self.thin.iter().try_for_each(|thin| write!(out, "  or for few rows, {thin}"))
    }
}

impl Display for Attention {
    fn fmt(&self, out: &mut Formatter) -> Result {
        write!(out, "attention, rows along {}\n{}", self.rows, self.nest)?;
        let lanes = match self.lanes {
            ScoreLanes::Queries(count) => format!("queries, {count} at a time"),
            ScoreLanes::Keys => "keys".into(),
        };
        writeln!(out, "    keys in blocks of {}, lanes along {lanes}", self.block)?;
        writeln!(out, "    blend {} rows of {} features", self.blend[0].step, self.blend[1].step)?;
        self.thin.iter().try_for_each(|thin| write!(out, "  or for few queries, {thin}"))
    }
}

impl Display for Sums {
    fn fmt(&self, out: &mut Formatter) -> Result {
        self.0.iter().try_for_each(|sum| {
            let (count, copies) = (sum.accumulators, sum.copies);
            writeln!(out, "    sum {}, accumulators: {count} x {copies}", sum.loops)
        })
    }
}
