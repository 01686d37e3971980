//! A subgraph as a function. LiteRT works out shapes anew from those of the inputs, so the ones in
//! the file may be stale: only constants, the entry's inputs and StableHLO's ops keep theirs.

use std::collections::VecDeque;
use std::sync::Arc;

use hlo::{Error, Literal, Location, Result, require};
use rustc_hash::FxHashMap;

use super::options::Options;
use super::tensors::Tensor;
use super::{Model, builtins, custom, location, slot};
use crate::read::flatbuffer::Table;
use crate::source::{
    Attribute, Attributes, Dense, Element, Function, Name, Op, Parameter, Region, TensorType, Type,
    Value,
};

const ABSENT: i64 = -1;

pub fn name(number: usize) -> Name {
    format!("subgraph_{number}").into()
}

/// Its inputs and results have the names that the signature gives them, or else their tensors'.
pub fn entry(model: &mut Model, number: usize, signature: Option<Table>) -> Result<Function> {
    let inputs = aliases(signature, slot::SIGNATURE_INPUTS)?;
    let reader = Reader::new(model, number)?;
    let mut function = reader.function(|model, index, tensor| {
        let name =
            inputs.get(&index).map_or(tensor.name(), |own| own[0].label(slot::ALIAS_NAME))?;
        let mut attributes = Attributes::default();
        let sizes = tensor.shape()?.iter().map(|&size| size as i64).collect();
        attributes.push(Parameter::USUAL_SHAPE, Attribute::Integers(sizes));
        let name = Some(name.into()).filter(|name: &Name| !name.is_empty());
        Ok(Parameter { name, attributes, ..parameter(tensor.signature(model)?) })
    })?;
    function.is_public = true;

    let (subgraph, mut outputs) =
        (model.subgraph(number)?, aliases(signature, slot::SIGNATURE_OUTPUTS)?);
    let name = |index| match outputs.get_mut(&index).and_then(VecDeque::pop_front) {
        Some(alias) => alias.label(slot::ALIAS_NAME),
        None => tensor_of(subgraph, index)?.name(),
    };
    let indices = model.indices(subgraph, slot::SUBGRAPH_OUTPUTS)?;
    let names: Vec<_> = indices.into_iter().map(name).collect::<Result<_>>()?;
    function.name_results(names.iter().map(String::as_str));
    Ok(function)
}

/// For each tensor, the entries of a signature's list that name it.
fn aliases(signature: Option<Table>, list: usize) -> Result<FxHashMap<i64, VecDeque<Table>>> {
    let mut aliases = FxHashMap::<_, VecDeque<_>>::default();
    for alias in signature.map_or(Ok(Vec::new()), |table| table.tables(list))? {
        aliases.entry(alias.integer(slot::ALIAS_TENSOR, 4, 0)?).or_default().push_back(alias);
    }
    Ok(aliases)
}

pub fn callee(model: &mut Model, number: usize) -> Result<Function> {
    Reader::new(model, number)?.function(|model, _, tensor| Ok(parameter(unranked(model, tensor)?)))
}

fn parameter(ty: TensorType) -> Parameter {
    let ty = Type::Tensor(Arc::new(ty));
    Parameter { name: None, ty, attributes: Attributes::default(), location: Location::UNKNOWN }
}

fn unranked(model: &mut Model, tensor: Tensor) -> Result<TensorType> {
    Ok(TensorType { element: tensor.element(model)?, dims: None })
}

fn tensor_of(subgraph: Table, index: i64) -> Result<Tensor> {
    let number = usize::try_from(index);
    let number = number.map_err(|_| Error::new(format!("there is no tensor {index}")))?;
    subgraph.item(slot::SUBGRAPH_TENSORS, number, "tensor").map(Tensor)
}

struct Reader<'m, 'f> {
    model: &'m mut Model<'f>,
    number: usize,
    subgraph: Table<'f>,
    /// The latest value of each tensor that has one.
    values: FxHashMap<i64, Value>,
    types: Vec<Type>,
    ops: Vec<Op>,
    /// Of the operator that is being read.
    location: Location,
}

impl<'m, 'f> Reader<'m, 'f> {
    fn new(model: &'m mut Model<'f>, number: usize) -> Result<Self> {
        let (subgraph, (values, types, ops, location)) =
            (model.subgraph(number)?, Default::default());
        Ok(Self { model, number, subgraph, values, types, ops, location })
    }

    fn function(
        mut self,
        parameter: impl Fn(&mut Model, i64, Tensor) -> Result<Parameter>,
    ) -> Result<Function> {
        let mut parameters = Vec::new();
        for index in self.model.indices(self.subgraph, slot::SUBGRAPH_INPUTS)? {
            let tensor = tensor_of(self.subgraph, index)?;
            let input =
                parameter(self.model, index, tensor).map_err(|error| tensor.blame(error))?;
            self.values.insert(index, self.types.len() as Value);
            self.types.push(input.ty.clone());
            parameters.push(input);
        }
        for (position, table) in self.subgraph.tables(slot::SUBGRAPH_OPERATORS)?.iter().enumerate()
        {
            self.location = location(self.number, position);
            self.operator(*table).map_err(|error| error.at(self.location))?;
        }
        self.location = Location::UNKNOWN;
        let outputs = self.operands(self.subgraph, slot::SUBGRAPH_OUTPUTS)?;
        let results = outputs.iter().map(|&value| self.types[value as usize].clone()).collect();
        let end = self.op("func.return", &outputs, Attributes::default(), []);
        self.ops.push(end);
        Ok(Function {
            name: name(self.number),
            is_public: false,
            body: Some(Region {
                parameters: (0..parameters.len() as Value).collect(),
                ops: self.ops,
            }),
            parameters,
            results,
            attributes: Attributes::default(),
            types: self.types,
            location: Location::UNKNOWN,
        })
    }

    fn op(
        &mut self,
        name: &str,
        operands: &[Value],
        attributes: Attributes,
        results: impl IntoIterator<Item = Type>,
    ) -> Op {
        let first = self.types.len() as Value;
        self.types.extend(results);
        let (results, location) = (first..self.types.len() as Value, self.location);
        let (name, operands, regions) = (name.into(), operands.into(), Vec::new());
        Op { name, operands, results, attributes, regions, location }
    }

    fn operator(&mut self, operator: Table) -> Result<()> {
        let number = operator.number(slot::OPERATOR_CODE, 4)?;
        let code = self.model.root.item(slot::MODEL_CODES, number, "operator code")?;
        let builtin = code.number(slot::CODE_SHORT, 1)?.max(code.number(slot::CODE_LONG, 4)?);
        let name = builtins::op_name(builtin);
        let Options { mut attributes, callees, region, size } = Options::read(operator)?;
        self.model.spend(size)?;
        self.model.wanted.extend(callees);
        attributes.nest_structs(&name);
        if name == "tfl.custom" {
            let code = code.label(slot::CODE_CUSTOM)?;
            attributes.push("custom_code", Attribute::String(code.into()));
        }
        let operands = self.operands(operator, slot::OPERATOR_INPUTS)?;
        let regions = Vec::from_iter(region.map(|number| self.region(number)).transpose()?);
        let outputs = self.model.indices(operator, slot::OPERATOR_OUTPUTS)?;
        let have_shapes = name.starts_with("stablehlo.") && name != "stablehlo.composite";
        let results = self.types_of(self.subgraph, &outputs, have_shapes)?;
        let mut op = Op { regions, ..self.op(&name, &operands, attributes, results) };
        if let ("tfl.custom", Some(&first)) = (&*name, outputs.first()) {
            custom::recognize(&mut op, operator.text(slot::OPERATOR_CUSTOM_OPTIONS)?)?;
            let sizes = tensor_of(self.subgraph, first)?.shape()?;
            let sizes = Attribute::Integers(sizes.iter().map(|&size| size as i64).collect());
            op.attributes.push(Parameter::USUAL_SHAPE, sizes);
        }
        self.values.extend(outputs.into_iter().zip(op.results.clone()));
        self.ops.push(op);
        Ok(())
    }

    fn types_of(
        &mut self,
        subgraph: Table,
        indices: &[i64],
        have_shapes: bool,
    ) -> Result<Vec<Type>> {
        let ty = |&index| {
            let tensor = tensor_of(subgraph, index)?;
            let ty = match have_shapes {
                true => tensor.static_type(self.model),
                false => unranked(self.model, tensor),
            };
            Ok(Type::Tensor(Arc::new(ty.map_err(|error| tensor.blame(error))?)))
        };
        indices.iter().map(ty).collect()
    }

    /// A region that calls a subgraph.
    fn region(&mut self, number: usize) -> Result<Region> {
        self.model.wanted.push(number);
        let callee = self.model.subgraph(number)?;
        let [inputs, outputs] = [slot::SUBGRAPH_INPUTS, slot::SUBGRAPH_OUTPUTS].map(|slot| {
            let indices = self.model.indices(callee, slot)?;
            self.types_of(callee, &indices, true)
        });
        let first = self.types.len() as Value;
        self.types.extend(inputs?);
        let parameters: Vec<_> = (first..self.types.len() as Value).collect();
        let attributes = Attributes(vec![("callee".into(), Attribute::Symbol(name(number)))]);
        let call = self.op("func.call", &parameters, attributes, outputs?);
        let results: Vec<_> = call.results.clone().collect();
        let end = self.op("stablehlo.return", &results, Attributes::default(), []);
        Ok(Region { parameters, ops: vec![call, end] })
    }

    fn operands(&mut self, table: Table, slot: usize) -> Result<Vec<Value>> {
        self.model.indices(table, slot)?.into_iter().map(|index| self.value(index)).collect()
    }

    /// A tensor that nothing has computed is absent, a constant or a recurrent layer's state.
    fn value(&mut self, index: i64) -> Result<Value> {
        if let Some(&value) = self.values.get(&index) {
            return Ok(value);
        }
        let op = if index == ABSENT {
            self.op("tfl.no_value", &[], Attributes::default(), [Type::Absent])
        } else {
            let tensor = tensor_of(self.subgraph, index)?;
            self.constant(tensor).map_err(|error| tensor.blame(error))?
        };
        let value = op.results.start;
        self.ops.push(op);
        self.values.insert(index, value);
        Ok(value)
    }

    fn constant(&mut self, tensor: Tensor) -> Result<Op> {
        let (subgraph, mut attributes) = (self.subgraph, Attributes::default());
        // Operators take weights in blocks as the floats that they stand for.
        if let Some(ty) = tensor.blockwise_type(self.model, |index| tensor_of(subgraph, index))? {
            let dense = tensor
                .data(self.model, ty.to_static()?)?
                .ok_or_else(|| Error::new("it has no data"))?;
            attributes.push("value", Attribute::Dense(Arc::new(dense)));
            let real = TensorType { element: Element::Plain(hlo::ElementType::F32), ..ty.clone() };
            let codes =
                self.op("stablehlo.constant", &[], attributes, [Type::Tensor(Arc::new(ty))]);
            let operands = [codes.results.start];
            self.ops.push(codes);
            return Ok(self.op(
                "stablehlo.uniform_dequantize",
                &operands,
                Attributes::default(),
                [Type::Tensor(Arc::new(real))],
            ));
        }
        let declared = tensor.static_type(self.model)?;
        // Strings have no value here, so that the op that takes them is the one to be refused.
        if let Ok(ty) = declared.to_static() {
            let dense = if tensor.is_variable()? {
                attributes.push("tfl.is_variable", Attribute::Unit);
                Some(Dense { value: Literal::from_bits(ty.element, 0), ty })
            } else {
                tensor.data(self.model, ty)?
            };
            require!(dense.is_some(), "it has no data, and no earlier operator computes it");
            attributes.0.extend(dense.map(|x| ("value".into(), Attribute::Dense(Arc::new(x)))));
            if !tensor.is_variable()? {
                attributes.name_weight(&tensor.name().unwrap_or_default());
            }
        }
        Ok(self.op("tfl.pseudo_const", &[], attributes, [Type::Tensor(Arc::new(declared))]))
    }
}
