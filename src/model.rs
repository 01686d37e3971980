//! A model that has been read, and the ways on from there.

pub(crate) mod examining;
pub(crate) mod quantizing;
mod signature;

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use frontend::source::Module;
use frontend::{Entry, Lowered, Treatment, Variable};
use hlo::{Listing, Literal, Op};
use runtime::{Parameter, Pool};

use crate::binding::{self, Binder, Slots};
use crate::compiled::Unloaded;
use crate::document::Document;
use crate::stack::on_large_stack;
use crate::{Compiled, Error, Library, Object, Options, Result, Selection, Stage, Tensor, Type};

/// One function of a model file, and the weights bound to it so far.
///
/// The function's inputs are its parameters, with tuples flattened. Those that are not bound as
/// weights are the *arguments*, which each call passes in their order.
#[derive(Clone)]
pub struct Model {
    document: Arc<Document>,
    module: Arc<Module>,
    entry: Entry,
    weights: Slots,
}

impl Model {
    /// Reads a file's public `main`, or else its only public function. A file of more than 4 MiB
    /// is mapped, and must not be rewritten in place while the model is in use.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        Self::load_selected(path, &Selection::default())
    }

    /// Reads a file's function, or a SavedModel's signature, of this name.
    pub fn load_entry(path: impl AsRef<Path>, name: &str) -> Result<Self> {
        Self::load_selected(path, &Selection { entry: Some(name.into()), ..Selection::default() })
    }

    /// Reads a part of a file, such as that of a GraphDef between some feeds and fetches.
    pub fn load_selected(path: impl AsRef<Path>, selection: &Selection) -> Result<Self> {
        Self::parse(Document::read(path.as_ref())?, selection)
    }

    /// As [`Self::load`], for MLIR or HLO text.
    pub fn from_text(text: &str) -> Result<Self> {
        Self::parse(Document::from_bytes("<text>", text.to_owned().into())?, &Selection::default())
    }

    /// As [`Self::load`], for the contents of a file. Constants are used where they are in it.
    pub fn from_bytes(contents: impl AsRef<[u8]> + Send + 'static) -> Result<Self> {
        Self::parse(
            Document::from_bytes("<bytes>", bytes::Bytes::from_owner(contents))?,
            &Selection::default(),
        )
    }

    fn parse(document: Document, selection: &Selection) -> Result<Self> {
        let (module, entry) = on_large_stack(|| {
            let (module, position) = document.select(selection)?;
            let entry = Entry::new(&module, position).map_err(|errors| document.errors(errors))?;
            Ok::<_, Error>((module, entry))
        })?;
        Ok(Self::new(Arc::new(document), Arc::new(module), entry))
    }

    pub(crate) fn new(document: Arc<Document>, module: Arc<Module>, entry: Entry) -> Self {
        Self { document, module, weights: vec![None; entry.inputs().len()], entry }
    }

    fn placed<T>(&self, result: hlo::Result<T>) -> Result<T> {
        result.map_err(|error| self.document.error(error))
    }

    /// Makes the input of this name, or the Nth for `argN`, a weight. Work that depends only on
    /// weights is done once, when the model is compiled.
    pub fn bind(&mut self, name: &str, weight: Tensor) -> Result<&mut Self> {
        let binder = Binder::new(self.entry.inputs());
        let number = self.placed(binder.number(name))?;
        self.weights[number] = Some(self.placed(binder.fit(number, weight))?);
        Ok(self)
    }

    /// Binds the tensors of a safetensors, npz or npy file as weights. The file is mapped, and must
    /// not be rewritten in place while the model is in use.
    pub fn bind_file(&mut self, path: impl AsRef<Path>) -> Result<&mut Self> {
        self.weights = self.filled(&[path], true)?;
        Ok(self)
    }

    fn filled(&self, paths: &[impl AsRef<Path>], are_weights: bool) -> Result<Slots> {
        let (binder, mut slots) = (Binder::new(self.entry.inputs()), self.weights.clone());
        for contents in binding::read_all(paths)? {
            self.placed(binder.fill_from(&mut slots, contents, are_weights))?;
        }
        Ok(slots)
    }

    /// Reads the arguments of a call from safetensors, npz or npy files.
    pub fn read_arguments(&self, paths: &[impl AsRef<Path>]) -> Result<Vec<Tensor>> {
        let mut slots = self.filled(paths, false)?;
        self.placed(Binder::new(self.entry.inputs()).check_filled(&slots))?;
        Ok(binding::free(&self.weights).filter_map(|number| slots[number].take()).collect())
    }

    /// The types of the arguments: as declared, or from the tensors of files where sizes are open.
    pub(crate) fn argument_types(&self, paths: &[impl AsRef<Path>]) -> Result<Vec<Type>> {
        let (slots, inputs) = (self.filled(paths, false)?, self.entry.inputs());
        let ty = |number: usize| match &slots[number] {
            Some(tensor) => Ok(tensor.ty().clone()),
            None if let Some(dims) = inputs[number].default_dims() => {
                let element = inputs[number].ty.storage();
                Ok(Type {
                    element: element.map_err(|error| error.at(inputs[number].location))?,
                    dims,
                })
            }
            None => {
                let mut error = Binder::new(inputs).missing("a shape", &[number]);
                error.message += "; its size is open, so give an example with --input";
                Err(error)
            }
        };
        self.placed(binding::free(&self.weights).map(ty).collect())
    }

    /// Compiles a model whose arguments have static shapes.
    pub fn compile(&self, options: &Options) -> Result<Compiled> {
        self.compile_for(&self.argument_types(&[] as &[&Path])?, options)
    }

    /// Compiles the model for arguments of these types, which settle the sizes that it leaves open.
    pub fn compile_for(&self, arguments: &[Type], options: &Options) -> Result<Compiled> {
        self.generate(arguments, options)?.load(&options.library)
    }

    pub(crate) fn generate(&self, arguments: &[Type], options: &Options) -> Result<Unloaded> {
        let (mut parameters, pool) = (self.parameters(arguments)?, Pool::shared(options.threads)?);
        let pool = if options.profile { pool.recording() } else { pool };
        let ((program, kernels), signature, variables) = on_large_stack(|| {
            let (function, signature, variables) =
                self.specialize(&parameters, &options.library)?;
            self.check_custom_calls(&function, &options.library)?;
            let program =
                codegen::compile_with_summaries(&function, &signature, &options.for_codegen(&pool));
            Ok::<_, Error>((self.placed(program)?, signature, variables))
        })?;
        let mut argument_numbers = vec![0; parameters.len()];
        binding::free(&self.weights).enumerate().for_each(|(n, input)| argument_numbers[input] = n);
        let donations = signature.donations.iter();
        let donations =
            donations.filter_map(|&(input, result)| Some((*argument_numbers.get(input)?, result)));
        parameters.extend(variables.into_iter().map(stored));
        let document = Arc::clone(&self.document);
        Ok(Unloaded {
            program,
            kernels,
            parameters,
            pool,
            document,
            donations: donations.collect(),
        })
    }

    /// Compiles the model ahead of time, for arguments of these types. `name` is a C identifier,
    /// which starts each of the object's symbols.
    pub fn compile_object(
        &self,
        name: &str,
        arguments: &[Type],
        options: &Options,
    ) -> Result<Object> {
        crate::object::check_name(name)?;
        let (mut parameters, pool) = (self.parameters(arguments)?, Pool::shared(options.threads)?);
        on_large_stack(|| {
            let (function, signature, variables) =
                self.specialize(&parameters, &options.library)?;
            parameters.extend(variables.into_iter().map(stored));
            let names =
                self.entry.inputs().iter().map(|input| input.name.as_deref().map(Into::into));
            let contents = codegen::Contents {
                name,
                parameters: &parameters,
                parameter_names: names.collect(),
                library: &options.library,
            };
            let options = options.for_codegen(&pool);
            let file = codegen::compile_object(&function, &signature, &contents, &options);
            self.placed(file).map(Object)
        })
    }

    /// The text of the model at one stage of compiling it for arguments of these types.
    pub fn lower(&self, arguments: &[Type], stage: Stage, options: &Options) -> Result<String> {
        on_large_stack(|| {
            let parameters = self.parameters(arguments)?;
            let stage = match stage {
                Stage::Stablehlo => {
                    // A program that is printed keeps its signature.
                    let treatment =
                        Treatment { outlines: true, repeats_draws: true, ..Treatment::default() };
                    let Lowered { function, decompositions, .. } =
                        &self.lowered(&parameters, &options.library, treatment)?;
                    return Ok(Listing { decompositions, ..Listing::of(function) }.to_string());
                }
                Stage::Outlined => {
                    return Ok(self.layers(arguments, options, false)?.outline.to_string());
                }
                Stage::Simplified => codegen::Stage::Simplified,
                Stage::Legalized => codegen::Stage::Legalized,
                Stage::Optimized => codegen::Stage::Optimized,
                Stage::LaidOut => codegen::Stage::LaidOut,
                Stage::Fused => codegen::Stage::Fused,
                Stage::Kernels => codegen::Stage::Kernels,
                Stage::Clif => codegen::Stage::Clif,
                Stage::Asm => codegen::Stage::Asm,
            };
            let (function, signature, _) = self.specialize(&parameters, &options.library)?;
            let options = options.for_codegen(&*Pool::shared(options.threads)?);
            self.placed(codegen::dump(&function, &signature, &options, stage))
        })
    }

    /// Runs the model op by op, as the specification describes it. This is slow, and shares no
    /// code with the compiler's optimizations: it is there to check them.
    pub fn interpret(&self, arguments: &[Tensor], library: &Library) -> Result<Vec<Tensor>> {
        let types: Vec<_> = arguments.iter().map(|argument| argument.ty().clone()).collect();
        on_large_stack(|| {
            let (function, _, variables) = self.specialize(&self.parameters(&types)?, library)?;
            self.check_custom_calls(&function, library)?;
            let mut arguments = arguments.iter();
            let inputs = self
                .weights
                .iter()
                .filter_map(|weight| weight.as_ref().or_else(|| arguments.next()));
            let stored = variables.iter().map(|variable| variable.value.clone());
            let inputs: Vec<_> = inputs.map(Literal::from).chain(stored).collect();
            let results = hlo::interpret(&function, &inputs, &|call, operands| {
                library.evaluate(call, operands)
            });
            let assigned = variables.iter().filter(|variable| variable.is_assigned).count();
            let results =
                self.placed(results)?.into_iter().take(function.results().len() - assigned);
            Ok(results.map(Tensor::from).collect())
        })
    }

    fn parameters(&self, arguments: &[Type]) -> Result<Vec<Parameter>> {
        let (expected, found) = (binding::free(&self.weights).count(), arguments.len());
        hlo::require!(expected == found, "expected {expected} arguments, found {found}");
        let mut arguments = arguments.iter().cloned().map(Parameter::Argument);
        let parameter = |weight: &Option<Tensor>| {
            weight.clone().map(Parameter::Weight).or_else(|| arguments.next())
        };
        Ok(self.weights.iter().filter_map(parameter).collect())
    }

    fn lowered(
        &self,
        parameters: &[Parameter],
        library: &Library,
        treatment: Treatment,
    ) -> Result<Lowered> {
        let types: Vec<_> = parameters.iter().map(|parameter| parameter.ty().clone()).collect();
        let treatment = Treatment { has_kernel: Some(&|name| library.knows(name)), ..treatment };
        self.placed(self.entry.lower(&self.module, &types, treatment))
    }

    fn specialize(
        &self,
        parameters: &[Parameter],
        library: &Library,
    ) -> Result<(hlo::Function, codegen::Signature, Vec<Variable>)> {
        let Lowered { function, mut donations, variables, .. } =
            self.lowered(parameters, library, Treatment::default())?;
        let unassigned = variables.iter().map(|variable| !variable.is_assigned);
        let fixed: Vec<_> = self.weights.iter().map(Option::is_some).chain(unassigned).collect();
        donations.retain(|&(input, _)| !fixed[input]);
        Ok((function, codegen::Signature { fixed, donations }, variables))
    }

    /// Reports every unknown target at once, before any time goes into compiling.
    fn check_custom_calls(&self, function: &hlo::Function, library: &Library) -> Result<()> {
        let (mut pending, mut targets, mut errors) = (vec![function], BTreeSet::new(), Vec::new());
        while let Some(function) = pending.pop() {
            for node in function.nodes() {
                pending.extend(node.op.regions().into_iter().map(|region| &**region));
                if let Op::CustomCall(call) = &node.op
                    && targets.insert(&call.target)
                    && !library.knows(&call.target)
                {
                    let message = format!(
                        "unknown custom call target {:?}: it is neither built in nor registered",
                        call.target
                    );
                    errors.push(hlo::Error::new(message).at(node.location));
                }
            }
        }
        if errors.is_empty() { Ok(()) } else { Err(self.document.errors(errors)) }
    }
}

fn stored(Variable { name, value, is_assigned }: Variable) -> Parameter {
    match is_assigned {
        true => Parameter::Variable(name.to_string(), value.into()),
        false => Parameter::Weight(value.into()),
    }
}
