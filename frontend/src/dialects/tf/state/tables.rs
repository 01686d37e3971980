//! Lookup tables with integer keys. A table is two variables: its keys in ascending order, and their
//! values. So what an initializer or a checkpoint puts in it becomes weights.

use hlo::ElementType::I64;
use hlo::{Error, Result, Shape, require};

use super::{Lowering, on_values, only};
use crate::dialects::tf::arguments::{of_rank, row_dims};
use crate::lower::{Cell, Object, Source, Value, Values, expected, to_values};
use crate::math::compaction::Picks;
use crate::math::indexing::take;
use crate::math::lookup::Table;
use crate::source::{Attribute, Element, Module, Type};

pub const OPS: &[Lowering] = &[
    on_values("HashTable", declare),
    on_values("HashTableV2", declare),
    on_values("AnonymousHashTable", declare),
    on_values("MutableHashTable", declare),
    on_values("MutableHashTableV2", declare),
    on_values("MutableHashTableOfTensors", declare),
    on_values("MutableHashTableOfTensorsV2", declare),
    on_values("InitializeTable", fill),
    on_values("InitializeTableV2", fill),
    on_values("LookupTableImport", fill),
    on_values("LookupTableImportV2", fill),
    on_values("LookupTableFind", find),
    on_values("LookupTableFindV2", find),
    on_values("LookupTableSize", size),
    on_values("LookupTableSizeV2", size),
    on_values("LookupTableExport", export),
    on_values("LookupTableExportV2", export),
];

/// A table of strings is opaque, so that only a lookup in it is refused.
fn declare<'b>(op: &Source<'b>) -> Result<Values<'b>> {
    let is_text = |name| match op.get(name) {
        Some(Attribute::Type(Type::Scalar(element))) => !matches!(element, Element::Plain(_)),
        Some(Attribute::Type(Type::Tensor(tensor))) => tensor.storage().is_err(),
        Some(Attribute::Keyword(name)) => &**name == "STRING",
        _ => false,
    };
    if is_text("key_dtype") || is_text("value_dtype") {
        return only(op.scope.new_object(Object::Opaque));
    }
    let name = match (op.integer("table_id"), op.text("shared_name").unwrap_or_default()) {
        (Ok(number), _) => format!("table {number}"),
        (_, "") => format!("unnamed {}", op.op.location.0),
        (_, name) => name.into(),
    };
    let keys = op.scope.variable(op.frame.context, &name, false)?;
    let table = op.scope.new_object(Object::Variable(keys.clone()));
    if op.op.name.contains("Mutable") && op.scope.read(keys.cell, None).is_none() {
        let row = match op.get("value_shape") {
            Some(Attribute::Type(Type::Tensor(tensor))) => tensor.static_dims().unwrap_or_default(),
            _ => Default::default(),
        };
        let keys = op.builder.zeros(Shape::new(op.element("key_dtype")?, &[0]));
        let values = Shape::new(op.element("value_dtype")?, &[&[0], &row[..]].concat());
        store(op, table, Table { keys, values: op.builder.zeros(values) })?;
    }
    only(table)
}

fn cells(op: &Source, table: Value) -> Result<[Cell; 2]> {
    match op.scope.object(table) {
        Some(Object::Variable(keys)) => {
            let name = Module::table_values(&keys.name);
            Ok([keys.cell, op.scope.variable(op.frame.context, &name, false)?.cell])
        }
        Some(Object::Opaque) => Err(Error::new("lookup tables of strings are not supported")),
        other => Err(expected("a lookup table", other)),
    }
}

fn store(op: &Source, handle: Value, table: Table) -> Result<()> {
    let [keys, values] = cells(op, handle)?;
    op.scope.write(keys, table.keys);
    op.scope.write(values, table.values);
    Ok(())
}

fn contents<'b>(op: &Source<'b>) -> Result<Table<'b>> {
    match cells(op, op.first_and_rest()?.0)?.map(|cell| op.scope.read(cell, None)) {
        [Some(keys), Some(values)] => checked(Table { keys, values }),
        _ => Err(Error::new(
            "nothing fills this table from tensors: tables from files or datasets are not supported",
        )),
    }
}

fn checked(table: Table) -> Result<Table> {
    let keys = of_rank(table.keys, 1, "the keys")?;
    require!(
        keys.element().is_integer(),
        "expected a table with integer keys, found {}",
        keys.ty()
    );
    row_dims(table.values, keys).map(|_| table)
}

fn fill<'b>(op: &Source<'b>) -> Result<Values<'b>> {
    let [handle, keys, values] = op.values()?;
    if matches!(op.scope.object(handle), Some(Object::Opaque)) {
        return Ok(Values::new());
    }
    let table = checked(Table { keys: op.tensor(keys)?, values: op.tensor(values)? })?.sorted()?;
    if !op.is_tflite() {
        let before = take(table.values, 0, table.places() - 1);
        let agrees = table.values.eq(before).all(&Vec::from_iter(1..before.rank()));
        op.check(table.is_new() | agrees, "the table has two values for the key {}", &[table.keys]);
    } else if contents(op).is_ok() {
        // LiteRT fills a table only once.
        return Ok(Values::new());
    }
    store(op, handle, table).map(|()| Values::new())
}

fn find<'b>(op: &Source<'b>) -> Result<Values<'b>> {
    let (table, [_, wanted, default]) = (contents(op)?, op.values()?);
    let default = op.tensor(default)?;
    let default = if default.count() == 1 { default.to_scalar() } else { default };
    only(table.find(op.tensor(wanted)?, default)?[0])
}

fn size<'b>(op: &Source<'b>) -> Result<Values<'b>> {
    let count = contents(op)?.is_new().convert(I64).sum(&[0]);
    only(if op.is_tflite() { count.reshape(&[1]) } else { count })
}

/// TensorFlow gives the entries in no particular order.
fn export<'b>(op: &Source<'b>) -> Result<Values<'b>> {
    let table = contents(op)?;
    let places = op.picked(&Picks::new(table.is_new()), "the number of the table's keys")?;
    Ok(to_values([table.keys, table.values].map(|x| take(x, 0, places))))
}
