"""Writes src/dialects/tf/signatures.txt: TensorFlow's signature of each op named in that folder.

A line is `name | inputs | attributes | outputs`, in the words of REGISTER_OP. Inputs have the
names of `tf.raw_ops`. Attributes that follow from the inputs are left out, and those with a
default come last: this is the order of a call's arguments.
"""

import inspect
import re
from pathlib import Path
from typing import Any

import tensorflow as tf
from tensorflow.python.framework import op_def_registry

Message = Any  # A part of an OpDef, whose class is generated.

SOURCE = Path(__file__).parent / "src"
KINDS = {"int", "float", "bool", "string", "type", "shape"}


def type_name(number: int) -> str:
    return str(tf.as_dtype(number).name)


def tensor(name: str, argument: Message) -> str:
    element = argument.type_attr or argument.type_list_attr or type_name(argument.type)
    count = argument.number_attr or argument.type_list_attr
    return f"{name}: {count} * {element}" if count else f"{name}: {element}"


def default(attribute: Message) -> str:
    value = attribute.default_value
    match attribute.type:
        case "int":
            return str(value.i)
        case "float":
            return f"{value.f:.9g}"
        case "bool":
            return str(value.b).lower()
        case "string":
            return f'"{value.s.decode()}"'
        case "type":
            return f"DT_{type_name(value.type).upper()}"
        case _:
            return str([*value.list.i, *value.list.f])


def signature(name: str) -> str | None:
    op = op_def_registry.get(name)
    tensors = [*op.input_arg, *op.output_arg]
    derived = {n for x in op.input_arg for n in (x.type_attr, x.number_attr, x.type_list_attr)}
    attributes = [a for a in op.attr if a.name not in derived]
    if any(x.is_ref or x.type in (tf.resource, tf.variant, tf.string) for x in tensors if x.type):
        return None
    if any(a.type.removeprefix("list(").removesuffix(")") not in KINDS for a in attributes):
        return None
    attributes.sort(key=lambda a: a.HasField("default_value"))
    keywords = inspect.signature(getattr(tf.raw_ops, name)).parameters
    parts = [
        [name],
        [tensor(keyword, x) for keyword, x in zip(keywords, op.input_arg, strict=False)],
        [
            f"{a.name}: {a.type}" + (f" = {default(a)}" if a.HasField("default_value") else "")
            for a in attributes
        ],
        [tensor(x.name, x) for x in op.output_arg],
    ]
    return " | ".join("; ".join(part) for part in parts).rstrip()


def main() -> None:
    tables = "".join(path.read_text() for path in (SOURCE / "dialects" / "tf").glob("*.rs"))
    names = sorted(set(re.findall(r'"([A-Z]\w+)"', tables)) & set(dir(tf.raw_ops)))
    lines = filter(None, map(signature, names))
    (SOURCE / "dialects/tf" / "signatures.txt").write_text("".join(f"{line}\n" for line in lines))


if __name__ == "__main__":
    main()
