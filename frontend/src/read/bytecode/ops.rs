//! Ops, regions and functions.
//!
//! The file numbers values by their slots on a stack, where a region reserves room for all of its
//! own on entry. Source ops number them in the order of their definitions instead.

use std::mem;

use hlo::{Error, Location, Result, require};

use super::container::{OpName, since};
use super::decoder::Decoder;
use super::stream::Stream;
use super::{properties, vhlo};
use crate::source::{
    Attribute, Attributes, Function, Module, Name, Op, Parameter, Region, Type, Value, Vocabulary,
};
use crate::{limits, read};

/// The parts that an op may have.
pub mod has {
    pub const ATTRIBUTES: u8 = 0x01;
    pub const RESULTS: u8 = 0x02;
    pub const OPERANDS: u8 = 0x04;
    pub const SUCCESSORS: u8 = 0x08;
    pub const REGIONS: u8 = 0x10;
    pub const USE_ORDERS: u8 = 0x20;
    pub const PROPERTIES: u8 = 0x40;
}

/// What all ops of one name share.
struct Kind {
    name: Name,
    is_versioned: bool,
    is_registered: bool,
    /// To the vocabulary.
    is_known: bool,
    /// For each property, its name and whether it may be absent.
    layouts: Vec<Vec<(Name, bool)>>,
}

impl Kind {
    fn new(OpName { dialect, name, is_registered }: &OpName, vocabulary: &dyn Vocabulary) -> Self {
        let property = |name: &str| (name.trim_end_matches('?').into(), name.ends_with('?'));
        let layouts = properties::layouts(dialect, name).into_iter();
        let layouts: Vec<_> =
            layouts.map(|names| names.into_iter().map(property).collect()).collect();
        let current =
            (**dialect == *"vhlo").then(|| vhlo::op_name(name, !layouts.is_empty())).flatten();
        let is_versioned = current.is_some();
        let name: Name = current.unwrap_or_else(|| format!("{dialect}.{name}").into());
        Self {
            is_versioned,
            is_known: vocabulary.has(&name),
            name,
            is_registered: *is_registered,
            layouts,
        }
    }
}

/// The function being read.
#[derive(Default)]
struct Values {
    types: Vec<Type>,
    /// What each slot holds, once it is defined.
    slots: Vec<Option<Value>>,
    next_slot: usize,
}

pub struct Reader<'f> {
    decoder: Decoder<'f>,
    /// One that keeps types, once a custom call has needed it.
    typed: Option<Decoder<'f>>,
    module: Module,
    values: Values,
    depth: usize,
    is_in_function: bool,
    /// Of the function being read.
    parameter_names: Option<Vec<Option<Name>>>,
    /// Every value has a type index in the file, which bounds the slots of all regions together.
    spare_slots: usize,
}

impl<'f> Reader<'f> {
    pub fn read(decoder: Decoder<'f>, vocabulary: &dyn Vocabulary) -> Result<Module> {
        let kinds: Vec<_> =
            decoder.container.op_names.iter().map(|name| Kind::new(name, vocabulary)).collect();
        let mut stream = decoder.container.ops;
        let mut reader = Self {
            decoder,
            typed: None,
            module: Module::default(),
            values: Values::default(),
            depth: 0,
            is_in_function: false,
            parameter_names: None,
            spare_slots: stream.rest().len(),
        };
        reader.block(&kinds, &mut stream)?;
        Ok(reader.module)
    }

    fn fill_slot(&mut self, stream: &Stream, value: Value) -> Result<()> {
        let slot = self.values.slots.get_mut(self.values.next_slot);
        *slot.ok_or_else(|| stream.corrupt("a region has more values than it declares"))? =
            Some(value);
        self.values.next_slot += 1;
        Ok(())
    }

    fn define(&mut self, stream: &Stream, ty: Type) -> Result<Value> {
        let value = self.values.types.len() as Value;
        self.values.types.push(ty);
        self.fill_slot(stream, value).map(|()| value)
    }

    fn region(&mut self, kinds: &[Kind], stream: &mut Stream) -> Result<Region> {
        // A module and a function surround the regions that users count.
        if self.depth > limits::NESTING + 2 {
            return Err(limits::too_deep());
        }
        let blocks = stream.index()?;
        if blocks == 0 {
            return Ok(Region::default());
        }
        require!(blocks == 1, "a region may have only one block");
        let (count, base) = (stream.index()?, self.values.slots.len());
        let spare = self.spare_slots.checked_sub(count);
        self.spare_slots = spare.ok_or_else(|| stream.corrupt("too many values"))?;
        self.values.slots.resize(base + count, None);
        let outer_slot = mem::replace(&mut self.values.next_slot, base);
        self.depth += 1;
        let region = self.block(kinds, stream)?;
        self.depth -= 1;
        self.values.slots.truncate(base);
        self.values.next_slot = outer_slot;
        Ok(region)
    }

    fn block(&mut self, kinds: &[Kind], stream: &mut Stream) -> Result<Region> {
        let version = self.decoder.container.version;
        let (op_count, has_parameters) = stream.flagged()?;
        let (mut region, mut names) = (Region::default(), Vec::new());
        if has_parameters {
            for _ in 0..stream.count()? {
                let (ty, has_location) = match version >= since::OPTIONAL_LOCATIONS {
                    true => stream.flagged()?,
                    false => (stream.index()?, true),
                };
                let ty = self.decoder.type_at(stream, ty)?;
                region.parameters.push(self.define(stream, ty)?);
                names.push(has_location.then(|| self.decoder.location_name(*stream)).flatten());
                has_location.then(|| stream.index()).transpose()?;
            }
            if version >= since::USE_ORDERS && stream.byte()? != 0 {
                skip_use_orders(stream, region.parameters.len())?;
            }
        }
        self.parameter_names.get_or_insert(names);
        for _ in 0..op_count {
            let location = read::location(stream.position..stream.position + 1);
            let op = self.op(kinds, stream, location).map_err(|error| error.at(location))?;
            region.ops.extend(op);
        }
        Ok(region)
    }

    /// Returns the op if it is part of a function's body.
    fn op(
        &mut self,
        kinds: &[Kind],
        stream: &mut Stream,
        location: Location,
    ) -> Result<Option<Op>> {
        let (kind, mask) = (stream.entry(kinds, "op name")?, stream.byte()?);
        let _source_location = stream.index()?;
        let (start, mut attributes) = (*stream, self.attributes(kind, mask, stream)?);
        if let Some(config) = self.typed_config(kind, mask, start, &attributes)? {
            attributes.push(Op::TYPED_CONFIG, config);
        }
        let types = if mask & has::RESULTS != 0 { self.decoder.types(stream)? } else { Vec::new() };
        let mut operands = Vec::new();
        if mask & has::OPERANDS != 0 {
            operands = stream.list(|stream| {
                let slot = stream.entry(&self.values.slots, "value")?;
                slot.ok_or_else(|| Error::new("a value is used before its definition"))
            })?;
        }
        require!(mask & has::SUCCESSORS == 0, "a region may have only one block");
        if mask & has::USE_ORDERS != 0 {
            skip_use_orders(stream, types.len())?;
        }

        if !self.is_in_function {
            require!(types.is_empty(), "expected a function or a module, found {}", kind.name);
            self.is_in_function = *kind.name == *"func.func";
            self.parameter_names = None;
            let mut regions = self.regions(kinds, mask, stream)?;
            if mem::take(&mut self.is_in_function) {
                let function = self.function(attributes, regions.pop(), location)?;
                self.module.add(function)?;
            } else if *kind.name == *"builtin.module" {
                self.module.attributes = attributes;
            } else if let ("sdy.mesh", Ok(name), Some(mesh)) =
                (&*kind.name, attributes.text("sym_name"), attributes.get("mesh"))
            {
                self.module.meshes.0.insert(name.into(), mesh.clone());
            }
            return Ok(None);
        }
        // Between VHLO's types and the builtin ones, which are the same here.
        if *kind.name == *"builtin.unrealized_conversion_cast"
            && mask & has::REGIONS == 0
            && operands.iter().map(|&value| &self.values.types[value as usize]).eq(&types)
        {
            return operands
                .iter()
                .try_for_each(|&value| self.fill_slot(stream, value))
                .map(|()| None);
        }
        let regions = self.regions(kinds, mask, stream)?;
        let first = self.values.types.len() as Value;
        types.into_iter().try_for_each(|ty| self.define(stream, ty).map(drop))?;
        let results = first..self.values.types.len() as Value;
        let (name, operands) = (kind.name.clone(), operands.into());
        Ok(Some(Op { name, operands, results, attributes, regions, location }))
    }

    fn attributes(&mut self, kind: &Kind, mask: u8, stream: &mut Stream) -> Result<Attributes> {
        let mut attributes = Attributes::default();
        if mask & has::ATTRIBUTES != 0 {
            attributes = self.dictionary(stream)?;
        }
        if mask & has::PROPERTIES != 0 {
            let mut stored = *stream.entry(&self.decoder.container.properties, "properties")?;
            match kind.is_registered {
                true => self.properties(kind, stored, &mut attributes)?,
                false => attributes.0.extend(self.dictionary(&mut stored)?.0),
            }
        }
        if kind.is_versioned {
            vhlo::restore_attributes(&kind.name, &mut attributes);
        }
        Ok(attributes)
    }

    /// Reads a custom call's attributes once more, for the types of the numbers in its configuration.
    fn typed_config(
        &mut self,
        kind: &Kind,
        mask: u8,
        mut stream: Stream,
        plain: &Attributes,
    ) -> Result<Option<Attribute>> {
        let is_dictionary =
            |name: &&str| *kind.name == *"stablehlo.custom_call" && plain.dictionary(name).is_ok();
        let Some(name) = ["mhlo.backend_config", "backend_config"].into_iter().find(is_dictionary)
        else {
            return Ok(None);
        };
        let mut typed = self.typed.take().unwrap_or_else(|| Decoder::new(self.decoder.container));
        typed.keeps_types = true;
        let plain = mem::replace(&mut self.decoder, typed);
        let attributes = self.attributes(kind, mask, &mut stream);
        self.typed = Some(mem::replace(&mut self.decoder, plain));
        Ok(attributes?.get(name).cloned())
    }

    fn dictionary(&mut self, stream: &mut Stream) -> Result<Attributes> {
        let attribute = self.decoder.attribute(stream)?;
        attribute.dictionary().cloned().ok_or_else(|| stream.corrupt("expected a dictionary"))
    }

    fn properties(&mut self, kind: &Kind, mut stream: Stream, into: &mut Attributes) -> Result<()> {
        let has_length = |layout: &&Vec<_>| {
            let mut ahead = stream;
            layout.iter().all(|_| ahead.varint().is_ok()) && ahead.is_empty()
        };
        let Some(layout) = kind.layouts.iter().find(has_length) else {
            // A lowering that needs a sharding says so, and unknown ops are reported together later.
            let is_known = !kind.layouts.is_empty() || kind.is_known;
            require!(
                !is_known || stream.is_empty() || kind.name.starts_with("sdy."),
                "the attributes of {} are stored in a way that hlolift does not know: \
                 save the model as a portable artifact or as text",
                kind.name
            );
            return Ok(());
        };
        for (name, is_optional) in layout {
            let (index, is_present) =
                if *is_optional { stream.flagged()? } else { (stream.index()?, true) };
            if is_present {
                into.push(name.clone(), self.decoder.attribute_at(&stream, index)?);
            }
        }
        Ok(())
    }

    fn regions(&mut self, kinds: &[Kind], mask: u8, stream: &mut Stream) -> Result<Vec<Region>> {
        if mask & has::REGIONS == 0 {
            return Ok(Vec::new());
        }
        let (count, is_isolated) = stream.flagged()?;
        let is_wrapped = is_isolated && self.decoder.container.version >= since::WRAPPED_REGIONS;
        let stream = if is_wrapped { &mut stream.section()?.1 } else { stream };
        let outer = is_isolated.then(|| mem::take(&mut self.values.slots));
        let regions = (0..count).map(|_| self.region(kinds, stream)).collect();
        if let Some(outer) = outer {
            self.values.slots = outer;
        }
        regions
    }

    fn function(
        &mut self,
        attributes: Attributes,
        body: Option<Region>,
        location: Location,
    ) -> Result<Function> {
        let Some(Attribute::Type(Type::Function(ty))) = attributes.get("function_type") else {
            return Err(Error::new("the attribute `function_type` is missing"));
        };
        let types = mem::take(&mut self.values.types);
        let mut body = body.filter(|body| !body.ops.is_empty());
        if let Some(body) = &mut body {
            require!(
                body.parameters.iter().map(|&value| &types[value as usize]).eq(&ty.parameters),
                "the parameters of the body differ from those of `function_type`"
            );
            // VHLO ends functions and regions with the same op.
            if let Some(last) = body.ops.last_mut().filter(|op| *op.name == *"stablehlo.return") {
                last.name = "func.return".into();
            }
        }
        let names = self.parameter_names.take().unwrap_or_default();
        let annotations = attributes.get("arg_attrs").and_then(Attribute::list).unwrap_or_default();
        let parameter = |(number, ty): (usize, &Type)| Parameter {
            name: names.get(number).cloned().flatten(),
            ty: ty.clone(),
            attributes: annotations
                .get(number)
                .and_then(Attribute::dictionary)
                .cloned()
                .unwrap_or_default(),
            location,
        };
        Ok(Function {
            name: attributes.text("sym_name")?.into(),
            is_public: attributes.text("sym_visibility").unwrap_or("public") == "public",
            parameters: ty.parameters.iter().enumerate().map(parameter).collect(),
            results: ty.results.clone(),
            attributes,
            body,
            types,
            location,
        })
    }
}

/// The order of a value's uses only matters to tools that reproduce a file.
fn skip_use_orders(stream: &mut Stream, values: usize) -> Result<()> {
    for _ in 0..if values > 1 { stream.count()? } else { 1 } {
        (values > 1).then(|| stream.index()).transpose()?;
        let (length, _) = stream.flagged()?;
        (0..length).try_for_each(|_| stream.varint().map(drop))?;
    }
    Ok(())
}
