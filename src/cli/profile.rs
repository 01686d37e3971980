//! Where a benchmark's time goes: `bench --profile` and `bench --trace`.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use plan::Summary;
use plan::ops::Fusion;
use runtime::Pool;
use runtime::timeline::{Activity, Event};
use serde_json::{Value, json};

use crate::Result;
use crate::compiled::Unloaded;

#[derive(clap::Args)]
pub struct Instruments {
    /// List each kernel with its ops, time, GFLOP/s and GB/s
    #[arg(long)]
    pub profile: bool,
    /// Write what each thread did in the quickest call, as a Chrome trace
    #[arg(long, value_name = "FILE")]
    pub trace: Option<PathBuf>,
}

impl Instruments {
    pub fn any(&self) -> bool {
        self.profile || self.trace.is_some()
    }
}

#[derive(Default)]
struct Row {
    name: String,
    description: String,
    source: String,
    /// In one run of the kernel.
    operations: u64,
    bytes: u64,
    /// In one call of the model.
    runs: usize,
    seconds: Vec<f64>,
}

impl Row {
    fn median_seconds(&self) -> f64 {
        let mut seconds = self.seconds.clone();
        seconds.sort_by(f64::total_cmp);
        seconds[seconds.len() / 2]
    }

    /// Billions of operations and of bytes each second.
    fn rates(&self) -> [f64; 2] {
        [self.operations, self.bytes]
            .map(|count| count as f64 * self.runs as f64 / self.median_seconds().max(1e-9) / 1e9)
    }
}

pub struct Profile {
    pool: Arc<Pool>,
    rows: BTreeMap<Activity, Row>,
    /// Control flow and arithmetic on tiny tensors, and the cost of recording.
    rest: Row,
    quickest: Option<(Duration, Vec<Event>)>,
}

impl Profile {
    pub fn new(code: &Unloaded) -> Result<Self> {
        let kernels = code.kernels.iter().enumerate().map(|(number, (address, fusion))| {
            let kernel = Summary::new(fusion);
            // The example is the call that is timed.
            let Summary { operations, bytes, .. } = match &code.program.open {
                Some(open) if fusion.body.is_open() => Summary::new(&Fusion {
                    body: fusion.body.at(&open.example)?.into(),
                    ..fusion.clone()
                }),
                _ => Summary::new(fusion),
            };
            let row = Row {
                name: format!("kernel {number}"),
                description: kernel.description,
                source: code.document.origin(kernel.location),
                operations,
                bytes,
                ..Row::default()
            };
            Ok((Activity::Kernel(*address), row))
        });
        let calls =
            code.program.main.executable.library_calls.iter().enumerate().map(|(number, site)| {
                let row = Row {
                    name: format!("library {number}"),
                    description: site.call.target.to_string(),
                    source: code.document.origin(site.location),
                    bytes: site
                        .operands
                        .iter()
                        .chain(&site.call.results)
                        .map(|ty| ty.bytes() as u64)
                        .sum(),
                    ..Row::default()
                };
                (Activity::of_call(site), row)
            });
        let description = "code between kernels, and recording".into();
        let rest = Row { name: "the rest".into(), description, runs: 1, ..Row::default() };
        Ok(Self {
            pool: Arc::clone(&code.pool),
            rows: kernels.chain(calls.map(Ok)).collect::<Result<_>>()?,
            rest,
            quickest: None,
        })
    }

    /// Records `timed`, which makes so many calls and returns their time.
    pub fn sample(
        &mut self,
        calls: u32,
        timed: impl FnOnce() -> Result<Duration>,
    ) -> Result<Duration> {
        self.pool.take_record();
        let (whole, record) = (timed()?, self.pool.take_record());
        let mut rest = whole;
        for (activity, (runs, time)) in record.totals {
            let Some(row) = self.rows.get_mut(&activity) else { continue };
            row.runs = runs.div_ceil(calls as usize);
            row.seconds.push(time.as_secs_f64() / f64::from(calls));
            rest = rest.saturating_sub(time);
        }
        self.rest.seconds.push(rest.as_secs_f64() / f64::from(calls));
        if self.quickest.as_ref().is_none_or(|(least, _)| whole < *least) {
            self.quickest = Some((whole, record.events));
        }
        Ok(whole)
    }

    fn slowest_first(&self) -> Vec<&Row> {
        let mut rows: Vec<_> =
            self.rows.values().chain([&self.rest]).filter(|row| row.runs > 0).collect();
        rows.sort_by_cached_key(|row| std::cmp::Reverse(row.median_seconds().to_bits()));
        rows
    }

    pub fn table(&self) -> String {
        let rows = self.slowest_first();
        let total: f64 = rows.iter().map(|row| row.median_seconds()).sum();
        let line = |row: &Row| {
            let (seconds, [operations, bytes]) = (row.median_seconds(), row.rates());
            let source =
                if row.source.is_empty() { String::new() } else { format!("  ({})", row.source) };
            format!(
                "\n{:9.4} {:5.1}% {:6} {operations:8.1} {bytes:6.1}  {:<10} {}{source}",
                seconds * 1e3,
                100.0 * seconds / total,
                row.runs,
                row.name,
                row.description
            )
        };
        "\n\n       ms  share   runs  GFLOP/s   GB/s".to_string()
            + &rows.into_iter().map(line).collect::<String>()
    }

    pub fn to_json(&self) -> Value {
        let entry = |row: &Row| {
            let [operations, bytes] = row.rates();
            json!({"name": row.name, "ops": row.description, "source": row.source, "runs": row.runs,
                "median_ms": row.median_seconds() * 1e3, "gflops": operations, "gb_per_s": bytes})
        };
        self.slowest_first().into_iter().map(entry).collect()
    }

    pub fn write_trace(&self, path: &Path) -> Result<()> {
        let events = self.quickest.as_ref().map_or(&[][..], |(_, events)| events);
        let origin = events.iter().map(|event| event.start).min();
        let entry = |event: &Event| {
            let row = self.rows.get(&event.activity)?;
            let [start, time] =
                [event.start - origin?, event.time].map(|time| time.as_secs_f64() * 1e6);
            Some(json!({"name": row.name, "ph": "X", "ts": start, "dur": time, "pid": 0,
                "tid": event.thread.unwrap_or(0), "args": {"ops": row.description, "source": row.source}}))
        };
        let trace = json!({"traceEvents": events.iter().filter_map(entry).collect::<Value>()});
        Ok(runtime::files::write_atomically(path, |file| write!(file, "{trace}"))?)
    }
}
