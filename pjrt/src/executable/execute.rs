//! Running a program. A merged one runs on the calling thread, as does the first of its copies otherwise.
//! Large kernels go to the pool.

#![allow(unsafe_code)]

use std::sync::atomic::{AtomicI64, Ordering::Relaxed};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use hlolift::Tensor;
use hlolift::hosting::Manner;

use super::{Executable, Loaded, Runnable};
use crate::buffer::Buffer;
use crate::devices::exchange::Mail;
use crate::devices::running::{self, Call};
use crate::devices::{Device, crew, world};
use crate::error::{Code, Error, Result};
use crate::event::Handle;
use crate::ffi::{self, Out, Slice, Struct};
use crate::handlers::Context;
use crate::{interrupts, profiler};

#[repr(C)]
struct ExecuteOptions<'a> {
    _send_and_receive: [usize; 4],
    _launch_id: i32,
    /// The arguments that must not be donated after all.
    kept: Slice<i64>,
    context: Option<&'a Context>,
}

/// Each list has an entry for each local device.
#[repr(C)]
pub struct Execute<'a> {
    loaded: &'a Loaded,
    options: Option<&'a Struct<ExecuteOptions<'a>>>,
    arguments: *const *const &'a Buffer,
    device_count: usize,
    argument_count: usize,
    results: *const *mut Box<Buffer>,
    done: *mut Out<Handle>,
    /// Where a program for one device is to run instead.
    device: Option<&'static Device>,
}

impl<'a> Execute<'a> {
    fn buffer(&self, device: usize, place: usize) -> &'a Buffer {
        // SAFETY: the host has passed so many lists of so many buffers.
        unsafe {
            ffi::items(ffi::items(self.arguments, self.device_count)[device], self.argument_count)
                [place]
        }
    }

    fn check(&self) -> Result {
        let Loaded { executable, local_devices, devices, .. } = self.loaded;
        let (parameters, found) = (executable.sides[0].tensors.len(), self.argument_count);
        if found != parameters {
            return Err(Error::invalid(format!(
                "Execution supplied {found} buffers but compiled program expected {parameters} buffers"
            )));
        }
        let expected =
            if self.device.is_some() && devices.len() == 1 { 1 } else { local_devices.len() };
        match self.device_count {
            found if found == expected => Ok(()),
            found => Err(Error::invalid(format!(
                "expected arguments for {expected} devices, found {found}"
            ))),
        }
    }

    /// Those of each run of the code. Buffers that are donated are deleted.
    fn take_arguments(&self) -> Result<Vec<Vec<Tensor>>> {
        let Loaded { executable, local_numbers, .. } = self.loaded;
        let Executable { sides: [parameters, _], interface, manner, donated, .. } = &**executable;
        let places = || {
            parameters
                .tensors
                .iter()
                .enumerate()
                .filter_map(|(place, tensor)| Some((place, (*tensor)?)))
        };
        let mut runs = Vec::new();
        if *manner == Manner::Merged {
            let mut blocks = Vec::with_capacity(parameters.types.len());
            for (place, tensor) in places() {
                let (sharding, first) = (&interface.parameters[tensor], blocks.len());
                blocks.resize(first + sharding.block_count(), None);
                for device in 0..self.device_count {
                    if let block @ None = &mut blocks[first + sharding.block(device)] {
                        *block = Some(self.buffer(device, place).tensor()?);
                    }
                }
            }
            runs.push(blocks.into_iter().flatten().collect());
        }
        for (device, &number) in
            local_numbers.iter().enumerate().filter(|_| *manner == Manner::Copied)
        {
            let blocks = places().map(|(place, _)| self.buffer(device, place).tensor());
            runs.push(blocks.chain([Ok(Tensor::scalar(number as u32))]).collect::<Result<_>>()?);
        }
        let kept = self.options.map_or(&[][..], |options| options.fields.kept.get());
        let is_given_up = |&(place, tensor): &(usize, usize)| {
            donated.binary_search(&tensor).is_ok() && !kept.contains(&(place as i64))
        };
        for (place, _) in places().take_while(|_| !donated.is_empty()).filter(is_given_up) {
            (0..self.device_count).try_for_each(|device| self.buffer(device, place).delete())?;
        }
        Ok(runs)
    }

    /// Without `runs`, the call was interrupted.
    fn give_results(&self, runs: Option<Vec<Vec<Tensor>>>, devices: &[&'static Device]) -> Result {
        let Executable { sides: [_, results], interface, manner, .. } = &*self.loaded.executable;
        for (position, device) in devices.iter().enumerate() {
            let mut first = 0;
            for (place, (&tensor, &kind)) in results.tensors.iter().zip(&results.kinds).enumerate()
            {
                let memory = device.memories()[kind];
                let buffer = match (tensor, &runs) {
                    (None, _) => Buffer::token(memory)?,
                    (Some(own), None) => Buffer::never_computed(results.types[own].clone(), memory),
                    (Some(own), Some(runs)) if *manner == Manner::Copied => {
                        Buffer::new(runs[position][own].clone(), memory)
                    }
                    (Some(own), Some(runs)) => {
                        let (sharding, blocks) = (&interface.results[own], &runs[0][first..]);
                        first += sharding.block_count();
                        Buffer::new(blocks[sharding.block(position)].clone(), memory)
                    }
                };
                // SAFETY: the host has made room for each result of each device.
                unsafe { (*self.results.add(position)).add(place).write(buffer) };
            }
            if !self.done.is_null() {
                // SAFETY: and for an event for each.
                unsafe { self.done.add(position).write(Out::new(Handle::ready())) };
            }
        }
        Ok(())
    }

    pub fn run(&mut self) -> Result {
        static CALLS: AtomicI64 = AtomicI64::new(0);
        self.check()?;
        let (loaded, chosen) = (self.loaded, self.device);
        let runnable = loaded
            .runnable()
            .clone()
            .ok_or_else(|| Error::invalid("the executable has been deleted"))?;
        let devices = if chosen.is_some() && loaded.devices.len() == 1 {
            chosen.as_slice()
        } else {
            &loaded.local_devices
        };
        let (executable, is_copied) =
            (loaded.executable.clone(), loaded.executable.manner == Manner::Copied);
        let context = self.options.and_then(|options| options.fields.context);
        let call = Arc::new(Call {
            id: CALLS.fetch_add(1, Relaxed),
            mail: is_copied.then(|| Mail::new(&loaded.devices)),
            user_data: context.map(Context::user_data).unwrap_or_default(),
            code: 0.into(),
        });
        let job = Job { executable, runnable, call };
        let is_joint = job.runnable.has_collectives && devices.len() < loaded.devices.len();
        let run = |runs: Vec<Vec<Tensor>>| match runs.len() {
            _ if devices.is_empty() => Ok(Vec::new()),
            1 => runs.into_iter().map(|arguments| job.run(0, devices[0], arguments)).collect(),
            _ => job.run_copies(loaded, runs),
        };
        let outcome = if is_joint {
            in_the_world(|| run(self.take_arguments()?))
        } else {
            run(self.take_arguments()?)
        };
        match outcome {
            Err(_) if interrupts::raise_soon() => self.give_results(None, devices),
            outcome => self.give_results(Some(outcome?), devices),
        }
    }
}

/// Makes a call that other processes make too.
fn in_the_world<T>(call: impl FnOnce() -> Result<T>) -> Result<T> {
    let aborted = |error: Box<dyn std::error::Error + Send + Sync>| {
        Error::new(Code::ABORTED, error.to_string())
    };
    let world = world::get().map_err(aborted)?;
    let _turn = world.take_turn().map_err(aborted)?;
    call()
        .and_then(|results| world.flush().map(|()| results).map_err(aborted))
        .inspect_err(|_| world.leave(true))
}

#[derive(Clone)]
struct Job {
    executable: Arc<Executable>,
    runnable: Arc<Runnable>,
    call: Arc<Call>,
}

impl Job {
    fn run(
        &self,
        copy: usize,
        device: &'static Device,
        mut arguments: Vec<Tensor>,
    ) -> Result<Vec<Tensor>> {
        let Runnable { generated, instances, recording, .. } = &*self.runnable;
        let trace = profiler::current();
        let recorded = trace.as_ref().filter(|_| instances.is_empty()).and_then(|_| {
            let source = &self.executable.source;
            let compile =
                || source.program().ok()?.compile(profiler::pool(source.options.threads)).ok();
            recording.get_or_init(compile).as_ref()
        });
        let compiled = &recorded.unwrap_or(generated).compiled;
        let run = || match instances.get(copy) {
            Some(instance) => instance.take(|instance| {
                Ok(crate::instance_in(instance, compiled)?.call_donating(arguments)?.to_vec())
            }),
            None => crate::scratch::with_scratch(|scratch| {
                scratch.arguments.append(&mut arguments);
                Ok(compiled.call_in(scratch)?.collect())
            }),
        };
        let outcome = running::within(&self.call, device, || match &trace {
            Some(trace) => trace.note(
                &self.executable.name,
                recorded.map_or(&[], |own| &own.descriptions),
                run,
            ),
            None => run(),
        });
        outcome.map_err(|error| match self.call.code.load(Relaxed) {
            0 => error.into(),
            code => Error::new(Code(code), error.to_string()),
        })
    }

    /// Copies that may wait for each other get a thread each. Others are taken in turn by as many as there are cores.
    fn run_copies(&self, loaded: &Loaded, runs: Vec<Vec<Tensor>>) -> Result<Vec<Vec<Tensor>>> {
        /// How often the caller looks for an interrupt while it waits.
        const PATIENCE: Duration = Duration::from_millis(50);
        let (count, places) =
            (runs.len(), loaded.local_numbers.iter().copied().zip(loaded.local_devices.clone()));
        let threads = if self.runnable.has_collectives {
            count
        } else {
            count.min(self.executable.source.options.threads.unwrap_or(1))
        };
        let waiting =
            Arc::new(Mutex::new(Vec::from_iter(places.zip(runs).enumerate()).into_iter()));
        let (job, (sender, receiver)) = (self.clone(), mpsc::channel());
        let work = move || {
            let (next, mail) =
                (|| waiting.lock().unwrap_or_else(PoisonError::into_inner).next(), job.mail());
            while let Some((copy, ((number, device), arguments))) = next() {
                let outcome = ffi::unwinding(|| job.run(copy, device, arguments));
                let is_cause = outcome.is_err() && mail.fail();
                mail.end(number);
                // The caller listens until it has heard from every copy.
                let _ = sender.send((copy, outcome.map_err(|error| is_cause.then_some(error))));
            }
        };
        let mut cause = (1..threads).try_for_each(|_| crew::start(work.clone())).err();
        cause.iter().for_each(|_| _ = self.mail().fail());
        work();
        let mut results = vec![Vec::new(); count];
        for _ in 0..count {
            let (copy, outcome) = loop {
                match receiver.recv_timeout(PATIENCE) {
                    Ok(answer) => break answer,
                    Err(RecvTimeoutError::Timeout) if !interrupts::has_raised() => {}
                    Err(_) => {
                        cause = self
                            .mail()
                            .fail()
                            .then(|| Error::invalid("the call was cancelled"))
                            .or(cause)
                    }
                }
            };
            match outcome {
                Ok(own) => results[copy] = own,
                Err(error) => cause = cause.or(error),
            }
        }
        cause.map_or(Ok(results), Err)
    }

    fn mail(&self) -> &Mail {
        self.call.mail.as_ref().expect("copies have one")
    }
}
