//! A program as a host of devices sees it: where its tensors lie, its code, and reports on that.

use std::sync::Arc;

use frontend::{Passed, Treatment, Variable};
use hlo::devices::{self, Partitioned};
pub use hlo::devices::{Exchange, Grid, Interface, Sharding};
pub use hlo::ops::Foreign;
use hlo::{Function, Listing, Op};
use runtime::Parameter;
pub use runtime::timeline::{Activity, Event};
pub use runtime::{LibraryCall, Pool, fork, memory_limit};

use crate::compiled::Unloaded;
use crate::model::stored;
use crate::pipeline::{self, Signature};
use crate::stack::on_large_stack;
use crate::{Compiled, Model, Options, Result, Stage, Type};

/// What a program says of a parameter or a result, besides its type and sharding.
#[derive(Clone)]
pub struct Slot {
    /// `None` for a token, which calls neither pass nor return.
    pub rank: Option<usize>,
    pub memory_kind: Option<String>,
    pub layout: Option<String>,
}

/// How a program for several devices runs.
#[derive(Clone, Copy, PartialEq)]
pub enum Manner {
    /// Once, on each distinct block of each argument.
    Merged,
    /// On each device, which passes its blocks and then its number.
    Copied,
}

pub struct Program {
    model: Model,
    options: Options,
    pub name: String,
    /// Of the parameters, and of the results.
    pub slots: [Vec<Slot>; 2],
    /// For those that are tensors.
    pub interface: Interface,
    pub manner: Manner,
    /// Whether one copy may wait for another.
    pub has_collectives: bool,
    /// The configuration of each call that asks for a sharding, with the answer.
    pub inspected: Vec<(crate::Setting, Sharding)>,
    /// For several devices. One needs no other function than its model's.
    spread: Option<Spread>,
}

#[derive(Clone)]
struct Spread {
    function: Function,
    signature: Signature,
    variables: Vec<Variable>,
    /// The model's arguments that a call gives up.
    donated: Vec<usize>,
}

pub struct Code {
    pub compiled: Compiled,
    pub bytes: usize,
    /// The model's arguments that a call gives up, in their order.
    pub donated: Vec<usize>,
    /// What each kernel and library call does, if the code records them.
    pub descriptions: Vec<(Activity, String)>,
}

pub struct Costs {
    pub operations: u64,
    /// What the kernels read and write, if each runs once.
    pub bytes: u64,
    pub scratch_bytes: usize,
}

impl Program {
    /// Devices that all `share_memory` may be served by one function.
    pub fn new(model: Model, grid: Grid, share_memory: bool, options: Options) -> Result<Self> {
        let slot = |Passed { rank, attributes }: &Passed| {
            let text = |name| Some(attributes.as_ref()?.text(name).ok()?.to_owned());
            Slot {
                rank: *rank,
                memory_kind: text("mhlo.memory_kind"),
                layout: text("mhlo.layout_mode"),
            }
        };
        let (passed, interface) = model.host_interface(grid)?;
        let slots = passed.map(|side| side.iter().map(slot).collect());
        let mut program = Self {
            name: model.module_name().into(),
            model,
            options,
            slots,
            interface,
            manner: Manner::Merged,
            has_collectives: false,
            inspected: Vec::new(),
            spread: None,
        };
        if grid.devices() > 1 {
            program.spread = Some(on_large_stack(|| program.spread_over(grid, share_memory))?);
        }
        Ok(program)
    }

    fn lower(&self, grid: Grid) -> Result<(Spread, bool)> {
        let types = self.model.argument_types(&[] as &[&str])?;
        let treatment = Treatment { grid, ..Treatment::PLAIN };
        let lowered =
            self.model.lowered(&self.model.parameters(&types)?, &self.options, treatment)?;
        let needs_copies = lowered.needs_copies;
        let (function, signature, variables) = self.model.with_signature(lowered);
        let donated = signature
            .donations
            .iter()
            .map(|pair| pair.0)
            .filter(|&input| input < types.len())
            .collect();
        Ok((Spread { function, signature, variables, donated }, needs_copies))
    }

    fn spread_over(&mut self, grid: Grid, share_memory: bool) -> Result<Spread> {
        let (whole, needs_copies) = self.lower(grid)?;
        let (arguments, results) = (self.interface.parameters.len(), self.interface.results.len());
        // Variables follow the arguments and the results, and each device has all of them.
        let mut stated = self.interface.clone();
        for (shardings, values) in [
            (&mut stated.parameters, whole.function.parameters()),
            (&mut stated.results, whole.function.results()),
        ] {
            let closed = |&x| Sharding {
                splits: vec![Some(Default::default()); whole.function.ty(x).rank()],
                ..Sharding::default()
            };
            shardings.extend(values[shardings.len()..].iter().map(closed));
        }
        let partitioned =
            self.model.placed(devices::partition(&whole.function, &stated, grid.devices()));
        let Partitioned { function, interface, inspected } = partitioned?;
        self.inspected = inspected;
        let is_unreduced = interface
            .parameters
            .iter()
            .chain(&interface.results)
            .any(|own| own.unreduced.is_some());
        let must_copy = needs_copies || is_unreduced || !share_memory || grid.replicas > 1;
        self.manner = if must_copy || copies_move_less(&whole.function, &function, grid.devices()) {
            Manner::Copied
        } else {
            Manner::Merged
        };

        // Where each of the model's parameters and results is first found in the new function.
        let (function, places): (_, [Vec<usize>; 2]) = match self.manner {
            Manner::Copied => {
                let count = interface.parameters.len();
                let order = Vec::from_iter((0..arguments).chain([count]).chain(arguments..count));
                let parameters = (0..count).map(|place| place + usize::from(place >= arguments));
                (
                    self.model.placed(function.with_parameters(&order))?,
                    [parameters.collect(), (0..interface.results.len()).collect()],
                )
            }
            Manner::Merged => {
                let starts = |shardings: &[Sharding]| {
                    let counts = shardings.iter().map(Sharding::block_count);
                    counts
                        .scan(0, |next, count| Some(std::mem::replace(next, *next + count)))
                        .collect()
                };
                let merged = self.model.placed(devices::merge(&whole.function, &interface))?;
                (merged, [starts(&interface.parameters), starts(&interface.results)])
            }
        };

        self.has_collectives = function.nested_nodes().any(|node| is_exchange(&node.op));
        let mut donations = Vec::new();
        for &(parameter, result) in &whole.signature.donations {
            let pair = (places[0][parameter], places[1][result]);
            let count = if self.manner == Manner::Merged {
                interface.parameters[parameter].block_count()
            } else {
                1
            };
            let agree = function.ty(function.parameters()[pair.0])
                == function.ty(function.results()[pair.1]);
            donations
                .extend((0..count).filter(|_| agree).map(|block| (pair.0 + block, pair.1 + block)));
        }
        let mut fixed = vec![false; function.parameters().len() - whole.variables.len()];
        fixed.extend(&whole.signature.fixed[arguments..]);
        self.interface = interface;
        self.interface.parameters.truncate(arguments);
        self.interface.results.truncate(results);
        Ok(Spread { function, signature: Signature { fixed, donations }, ..whole })
    }

    fn spread(&self) -> Result<Spread> {
        self.spread.clone().map_or_else(|| Ok(self.lower(Grid::ONE)?.0), Ok)
    }

    fn generate(&self, options: &Options) -> Result<(Unloaded, Vec<usize>)> {
        let Some(Spread { function, signature, variables, donated }) = &self.spread else {
            let code = self.model.generate_open(None, options)?;
            let donated = code.donations.iter().map(|pair| pair.0).collect();
            return Ok((code, donated));
        };
        let mut types = function.types(function.parameters());
        types.truncate(types.len() - variables.len());
        let parameters = types
            .into_iter()
            .map(Parameter::Argument)
            .chain(stored(variables.clone(), options.seed));
        Ok((
            self.model.generate_function(function, signature, parameters.collect(), options)?,
            donated.clone(),
        ))
    }

    /// With a `recording` pool, the code notes each kernel there.
    pub fn compile(&self, recording: Option<Arc<Pool>>) -> Result<Code> {
        let (code, mut donated) = self.generate(&Options { recording, ..self.options.clone() })?;
        donated.sort_unstable();
        let kernels = code.kernels.iter().map(|(address, fusion)| {
            (Activity::Kernel(*address), plan::Summary::new(fusion).description)
        });
        let calls = code.program.main.executable.library_calls.iter().map(|site| {
            let target = Foreign::of_call(&site.call)
                .map_or_else(|| site.call.target.clone(), |call| call.target);
            (Activity::of_call(site), target)
        });
        let descriptions = kernels.chain(calls.filter(|_| code.pool.is_recording())).collect();
        let bytes = code.program.main.executable.code_bytes;
        Ok(Code { compiled: code.load(&self.options.library)?, bytes, donated, descriptions })
    }

    /// The simplified function that runs, as StableHLO.
    pub fn text(&self) -> Result<String> {
        on_large_stack(|| {
            let Spread { function, signature, .. } = self.spread()?;
            let function = self.model.placed(pipeline::after(
                &function,
                &signature,
                &self.options,
                Stage::Simplified,
            ))?;
            Ok(Listing { donations: &signature.donations, ..Listing::of(&function) }.to_string())
        })
    }

    pub fn costs(&self) -> Result<Costs> {
        let options = Options { recording: Some(Pool::shared(Some(1))?), ..self.options.clone() };
        let (code, _) = self.generate(&options)?;
        let simplified = on_large_stack(|| {
            let Spread { function, signature, .. } = self.spread()?;
            self.model.placed(pipeline::after(
                &function,
                &signature,
                &self.options,
                Stage::Simplified,
            ))
        })?;
        let executable = &code.program.main.executable;
        let calls = executable
            .library_calls
            .iter()
            .flat_map(|site| site.operands.iter().chain(&site.call.results));
        let kernels = code.kernels.iter().map(|kernel| plan::Summary::new(&kernel.1).bytes);
        Ok(Costs {
            operations: hlo::cost::total_arithmetic(&simplified),
            bytes: kernels.chain(calls.map(|ty| Type::bytes(ty) as u64)).sum(),
            scratch_bytes: executable.arena_bytes.hint(),
        })
    }
}

fn is_exchange(op: &Op) -> bool {
    matches!(op, Op::CustomCall(call) if Exchange::TARGETS.contains(&&*call.target))
}

/// Whether copies repeat no work, and exchange much less than one function would spend on joining its arguments.
fn copies_move_less(whole: &Function, copy: &Function, devices: usize) -> bool {
    /// What starting the copies, and each wait for the others, costs in bytes moved.
    const WAIT: usize = 256 << 10;
    let pairs = whole.types(whole.parameters()).into_iter().zip(copy.types(copy.parameters()));
    let joined: usize =
        pairs.filter(|(all, own)| all != own).map(|pair| pair.0.bytes().hint()).sum();
    let exchanges = Vec::from_iter(copy.nodes().iter().filter(|node| is_exchange(&node.op)));
    let moved = exchanges.iter().map(|node| copy.ty(node.result()).bytes().hint() * devices + WAIT);
    let [needed, done] = [whole, copy].map(|own| hlo::cost::total_arithmetic(own) as f64);
    joined > WAIT + moved.sum::<usize>()
        && copy.nested_nodes().filter(|node| is_exchange(&node.op)).count() == exchanges.len()
        && done * devices as f64 <= 1.05 * needed
}
