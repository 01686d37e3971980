//! Our calls and kernels in the host's traces, as one plane with a line for each thread.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::thread::{self, ThreadId};
use std::time::{Duration, Instant, SystemTime};

use hlolift::hosting::fork::Lock;
use hlolift::hosting::{Activity, Pool};
use prost::Message;

use crate::ffi::{Out, Slice, Struct};

/// A loop may start millions of kernels. Later ones are left out.
const MOST_EVENTS: usize = 1_000_000;

static IS_TRACING: AtomicBool = AtomicBool::new(false);
static TRACE: Lock<Option<Arc<Trace>>> = Lock::new(None);

pub struct Trace {
    start: (Instant, SystemTime),
    notes: Mutex<Notes>,
}

#[derive(Default)]
struct Notes {
    names: HashMap<String, i64>,
    /// The number of the name of each.
    activities: HashMap<Activity, i64>,
    /// The thread, the number of the name, the start and the time.
    events: Vec<(ThreadId, i64, Instant, Duration)>,
}

impl Notes {
    fn name(&mut self, name: &str) -> i64 {
        let next = self.names.len() as i64 + 1;
        self.names
            .get(name)
            .copied()
            .unwrap_or_else(|| *self.names.entry(name.into()).or_insert(next))
    }
}

pub fn current() -> Option<Arc<Trace>> {
    IS_TRACING.load(Relaxed).then(|| TRACE.with(|trace| trace.clone()))?
}

static POOL: OnceLock<Arc<Pool>> = OnceLock::new();

/// The one on which all code that is traced runs.
pub fn pool(threads: Option<usize>) -> Option<Arc<Pool>> {
    let plain = Pool::shared(threads).ok()?;
    Some(POOL.get_or_init(|| plain.recording()).clone())
}

impl Trace {
    /// Notes a call, and the kernels that have run by its end.
    pub fn note<T>(
        &self,
        name: &str,
        descriptions: &[(Activity, String)],
        call: impl FnOnce() -> T,
    ) -> T {
        let notes = || self.notes.lock().unwrap_or_else(PoisonError::into_inner);
        for (activity, description) in descriptions {
            let mut notes = notes();
            let name = notes.name(description);
            notes.activities.insert(*activity, name);
        }
        let (start, value) = (Instant::now(), call());
        let (time, kernels) = (start.elapsed(), POOL.get().map(|pool| pool.take_record().events));
        let mut notes = notes();
        let whole = (thread::current().id(), notes.name(name), start, time);
        let Notes { activities, events, .. } = &mut *notes;
        // The caller's share of a kernel lies within its note of the whole.
        let kernels = kernels.iter().flatten().filter(|own| own.thread != Some(0));
        let kernels = kernels.filter_map(|own| {
            Some((own.thread_id, *activities.get(&own.activity)?, own.start, own.time))
        });
        let room = MOST_EVENTS - events.len();
        events.extend([whole].into_iter().chain(kernels).take(room));
        value
    }

    fn space(&self) -> Space {
        let notes = self.notes.lock().unwrap_or_else(PoisonError::into_inner);
        let start =
            self.start.1.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_nanos()
                as i64;
        let (mut lines, mut numbers) = (Vec::<Line>::new(), HashMap::new());
        for &(thread, name, begin, time) in &notes.events {
            let number = *numbers.entry(thread).or_insert_with(|| {
                let id = lines.len() as i64;
                lines.push(Line {
                    id,
                    name: format!("hlolift thread {id}"),
                    start,
                    events: Vec::new(),
                });
                lines.len() - 1
            });
            let [offset, time] =
                [begin - self.start.0, time].map(|own| own.as_nanos() as i64 * 1000);
            lines[number].events.push(Event { name, offset: Some(offset), time });
        }
        let names =
            notes.names.iter().map(|(name, &id)| (id, Name { id, name: name.clone() })).collect();
        let plane = Plane { name: "/device:CUSTOM:0 hlolift".into(), lines, names };
        Space { planes: Vec::from_iter(Some(plane).filter(|plane| !plane.lines.is_empty())) }
    }
}

/// `XSpace`, and below it its parts.
#[derive(Message)]
struct Space {
    #[prost(message, repeated, tag = "1")]
    planes: Vec<Plane>,
}

#[derive(Message)]
struct Plane {
    #[prost(string, tag = "2")]
    name: String,
    #[prost(message, repeated, tag = "3")]
    lines: Vec<Line>,
    #[prost(btree_map = "int64, message", tag = "4")]
    names: std::collections::BTreeMap<i64, Name>,
}

#[derive(Message)]
struct Line {
    #[prost(int64, tag = "1")]
    id: i64,
    #[prost(string, tag = "2")]
    name: String,
    /// In nanoseconds since 1970.
    #[prost(int64, tag = "3")]
    start: i64,
    #[prost(message, repeated, tag = "4")]
    events: Vec<Event>,
}

/// Its times are in picoseconds.
#[derive(Message)]
struct Event {
    #[prost(int64, tag = "1")]
    name: i64,
    #[prost(int64, optional, tag = "2")]
    offset: Option<i64>,
    #[prost(int64, tag = "3")]
    time: i64,
}

#[derive(Message, PartialEq)]
struct Name {
    #[prost(int64, tag = "1")]
    id: i64,
    #[prost(string, tag = "2")]
    name: String,
}

/// What one of the host's sessions has collected.
#[derive(Default)]
struct Profiler(Vec<u8>);

/// The structs of this interface start with their size alone. None of its functions fails.
#[repr(C)]
struct Arguments<T>(usize, T);

#[repr(C)]
struct Create(Slice<u8>, Out<Box<Profiler>>);

#[repr(C)]
struct Collect<'a>(&'a Profiler, Out<Slice<u8>>);

#[repr(C)]
pub struct Api {
    _for_errors: [usize; 3],
    create: extern "C" fn(&mut Arguments<Create>) -> usize,
    destroy: extern "C" fn(&mut Arguments<Option<Box<Profiler>>>) -> usize,
    start: extern "C" fn(&mut Arguments<&mut Profiler>) -> usize,
    stop: extern "C" fn(&mut Arguments<&mut Profiler>) -> usize,
    collect: extern "C" fn(&mut Arguments<Collect>) -> usize,
}

pub static API: Struct<Api> = {
    extern "C" fn create(arguments: &mut Arguments<Create>) -> usize {
        arguments.1.1.write(Box::default());
        0
    }
    extern "C" fn destroy(arguments: &mut Arguments<Option<Box<Profiler>>>) -> usize {
        arguments.1.take();
        0
    }
    extern "C" fn start(_: &mut Arguments<&mut Profiler>) -> usize {
        let trace = Trace { start: (Instant::now(), SystemTime::now()), notes: Mutex::default() };
        TRACE.with(|own| *own = Some(trace.into()));
        IS_TRACING.store(true, Relaxed);
        0
    }
    extern "C" fn stop(arguments: &mut Arguments<&mut Profiler>) -> usize {
        IS_TRACING.store(false, Relaxed);
        if let Some(trace) = TRACE.with(Option::take) {
            arguments.1.0 = trace.space().encode_to_vec();
        }
        0
    }
    extern "C" fn collect(arguments: &mut Arguments<Collect>) -> usize {
        arguments.1.1.write(Slice::of(&arguments.1.0.0));
        0
    }
    Struct::new(Api { _for_errors: [0; 3], create, destroy, start, stop, collect })
};
