//! Steps from a vector of numbers that are not negative, and a count `%k`, to another such vector.

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;

#[derive(Clone, Copy)]
pub struct Step {
    /// From the name of the vector to that of the next.
    ops: fn(&Text, &str) -> String,
    pub meaning: fn(&[i32], usize) -> Vec<i32>,
}

/// Ops in the generic form, whose values have no declared type.
#[derive(Default)]
pub struct Text {
    lines: RefCell<String>,
    count: Cell<usize>,
}

const ANY: &str = "tensor<*xi32>";

/// A value's type is told by its name.
fn type_of(name: &str) -> &'static str {
    match name.as_bytes()[1] {
        b'b' => "tensor<*xi1>",
        b'w' => "tensor<*xi64>",
        b'l' => "tensor<!tf_type.variant>",
        _ => ANY,
    }
}

fn types(names: &[&str]) -> String {
    Vec::from_iter(names.iter().map(|name| type_of(name))).join(", ")
}

type Region<'r> = &'r dyn Fn(&[&str]) -> Vec<String>;

impl Text {
    pub fn function(len: Option<usize>, chain: &[Step]) -> String {
        let (text, len) = (Self::default(), len.map_or("?".into(), |len| len.to_string()));
        let last = chain.iter().fold("%v".into(), |x: String, step| (step.ops)(&text, &x));
        format!(
            "func.func @main(%x: tensor<{len}xi32>, %count: tensor<i32>) -> {ANY} {{
%v = \"tf.Identity\"(%x) : (tensor<{len}xi32>) -> {ANY}
%k = \"tf.Identity\"(%count) : (tensor<i32>) -> {ANY}
{}return {last} : {ANY}\n}}",
            text.lines.take()
        )
    }

    /// `kinds` has a letter for each result.
    fn names(&self, kinds: &str) -> Vec<String> {
        kinds
            .chars()
            .map(|kind| format!("%{kind}{}", self.count.replace(self.count.get() + 1)))
            .collect()
    }

    fn ops(&self, kinds: &str, op: &str, operands: &[&str], more: &str) -> Vec<String> {
        let results = self.names(kinds);
        let to = types(&Vec::from_iter(results.iter().map(String::as_str)));
        *self.lines.borrow_mut() += &format!(
            "{} = \"tf.{op}\"({}) {more} : ({}) -> ({to})\n",
            results.join(", "),
            operands.join(", "),
            types(operands)
        );
        results
    }

    fn op(&self, op: &str, operands: &[&str]) -> String {
        self.ops("v", op, operands, "").remove(0)
    }

    fn test(&self, op: &str, a: &str, b: &str) -> String {
        self.ops("b", op, &[a, b], "").remove(0)
    }

    fn number(&self, number: i32) -> String {
        self.ops("v", "Const", &[], &format!("{{value = dense<{number}> : tensor<i32>}}")).remove(0)
    }

    fn pack(&self, parts: &[&str]) -> String {
        self.op("Pack", parts)
    }

    fn size(&self, x: &str) -> String {
        self.op("Size", &[x])
    }

    fn rest(&self, x: &str, divisor: i32) -> String {
        self.op("FloorMod", &[x, &self.number(divisor)])
    }

    fn plus(&self, x: &str, number: i32) -> String {
        self.op("AddV2", &[x, &self.number(number)])
    }

    fn join(&self, a: &str, b: &str) -> String {
        self.op("ConcatV2", &[a, b, &self.number(0)])
    }

    fn range(&self, limit: &str) -> String {
        self.op("Range", &[&self.number(0), limit, &self.number(1)])
    }

    /// Python's `x[from:to:step]`.
    fn slice(&self, x: &str, [from, to]: [Option<&str>; 2], step: &str) -> String {
        let masks = format!(
            "{{begin_mask = {} : i64, end_mask = {} : i64}}",
            i32::from(from.is_none()),
            i32::from(to.is_none())
        );
        let [from, to, step] =
            [from, to, Some(step)].map(|part| self.pack(&[part.unwrap_or(step)]));
        self.ops("v", "StridedSlice", &[x, &from, &to, &step], &masks).remove(0)
    }

    fn masked(&self, x: &str, mask: &str) -> String {
        self.op("GatherNd", &[x, &self.ops("w", "Where", &[mask], "")[0]])
    }

    fn odd(&self, x: &str) -> String {
        self.masked(x, &self.test("Equal", &self.rest(x, 2), &self.number(1)))
    }

    fn region(&self, kinds: &str, body: Region) -> String {
        let (outer, parameters) = (self.lines.take(), self.names(kinds));
        let results = body(&Vec::from_iter(parameters.iter().map(String::as_str)));
        let results = Vec::from_iter(results.iter().map(String::as_str));
        let parameters =
            Vec::from_iter(parameters.iter().map(|name| format!("{name}: {}", type_of(name))));
        let label = if kinds.is_empty() {
            String::new()
        } else {
            format!("^bb0({}):", parameters.join(", "))
        };
        let lines = self.lines.replace(outer);
        format!(
            "{{ {label}\n{lines}\"tf.Yield\"({}) : ({}) -> () }}",
            results.join(", "),
            types(&results)
        )
    }

    /// So many steps on a value, each of which is given the step's number.
    fn repeat(&self, steps: &str, first: &str, step: &dyn Fn(&str, &str) -> String) -> String {
        let kinds = if first.starts_with("%l") { "vl" } else { "vv" };
        let condition = self.region(kinds, &|x| vec![self.test("Less", x[0], steps)]);
        let body = self.region(kinds, &|x| vec![self.plus(x[0], 1), step(x[0], x[1])]);
        self.ops(kinds, "WhileRegion", &[&self.number(0), first], &format!("({condition}, {body})"))
            .remove(1)
    }

    /// One value where `flag` is odd, and another elsewhere.
    fn choose(&self, flag: &str, ways: [&dyn Fn() -> String; 2]) -> String {
        let kind = Cell::new("v");
        let [a, b] = ways.map(|way| {
            self.region("", &|_| {
                let result = way();
                kind.set(if result.starts_with("%l") { "l" } else { "v" });
                vec![result]
            })
        });
        self.ops(kind.get(), "IfRegion", &[&self.rest(flag, 2)], &format!("({a}, {b})")).remove(0)
    }

    fn push(&self, list: &str, item: &str) -> String {
        self.ops("l", "TensorListPushBack", &[list, item], "").remove(0)
    }

    fn list(&self, first: &str) -> String {
        self.push(
            &self.ops("l", "EmptyTensorList", &[&self.number(-1), &self.number(-1)], "")[0],
            first,
        )
    }

    fn joined(&self, list: &str) -> String {
        self.ops("vw", "TensorListConcat", &[list], "").remove(0)
    }

    fn sorted(&self, x: &str, k: &str) -> String {
        self.ops("vv", "TopKV2", &[x, k], "").remove(0)
    }
}

fn odd(x: &[i32]) -> Vec<i32> {
    x.iter().copied().filter(|x| x % 2 == 1).collect()
}

fn distinct(x: &[i32]) -> Vec<i32> {
    let mut seen = BTreeSet::new();
    x.iter().copied().filter(|&x| seen.insert(x)).collect()
}

fn count(x: &[i32], value: i32) -> i32 {
    x.iter().filter(|&&own| own == value).count() as i32
}

fn descending(x: &[i32]) -> Vec<i32> {
    let mut sorted = x.to_vec();
    sorted.sort_by(|a, b| b.cmp(a));
    sorted
}

fn part(x: &[i32], from: usize, count: usize) -> Vec<i32> {
    x.iter().copied().skip(from).take(count).collect()
}

fn below(limit: usize) -> Vec<i32> {
    (0..limit as i32).collect()
}

const fn step(ops: fn(&Text, &str) -> String, meaning: fn(&[i32], usize) -> Vec<i32>) -> Step {
    Step { ops, meaning }
}

pub const ALL: &[Step] = &[
    step(|t, x| t.odd(x), |x, _| odd(x)),
    step(|t, x| t.ops("vv", "Unique", &[x], "").remove(0), |x, _| distinct(x)),
    step(
        |t, x| {
            let results = t.ops("vvv", "UniqueWithCounts", &[x], "");
            t.join(&results[1], &results[2])
        },
        |x, _| {
            let values = distinct(x);
            let numbers = x.iter().map(|x| values.iter().position(|own| own == x).unwrap() as i32);
            numbers.chain(values.iter().map(|&value| count(x, value))).collect()
        },
    ),
    step(
        |t, x| t.ops("vv", "ListDiff", &[x, &t.range(&t.rest("%k", 4))], "").remove(0),
        |x, k| x.iter().copied().filter(|&x| x >= k as i32 % 4).collect(),
    ),
    step(|t, x| t.slice(x, [None, Some("%k")], &t.number(1)), |x, k| part(x, 0, k)),
    step(|t, x| t.slice(x, [Some("%k"), None], &t.number(1)), |x, k| part(x, k, usize::MAX)),
    step(
        |t, x| t.slice(x, [Some("%k"), Some(&t.plus("%k", 5))], &t.number(1)),
        |x, k| part(x, k, 5),
    ),
    step(
        |t, x| t.slice(x, [Some("%k"), None], &t.number(-2)),
        |x, k| part(x, 0, k + 1).into_iter().rev().step_by(2).collect(),
    ),
    step(
        |t, x| t.slice(x, [None, None], &t.plus(&t.rest("%k", 3), 1)),
        |x, k| x.iter().copied().step_by(k % 3 + 1).collect(),
    ),
    step(
        |t, x| {
            let start = t.op("Minimum", &["%k", &t.size(x)]);
            t.op("Slice", &[x, &t.pack(&[&start]), &t.pack(&[&t.number(-1)])])
        },
        |x, k| part(x, k, usize::MAX),
    ),
    step(|t, x| t.op("Tile", &[x, &t.pack(&[&t.rest("%k", 3)])]), |x, k| x.repeat(k % 3)),
    step(
        |t, x| t.op("Pad", &[x, &t.pack(&[&t.pack(&["%k", &t.rest("%k", 3)])])]),
        |x, k| [&vec![0; k][..], x, &vec![0; k % 3]].concat(),
    ),
    step(
        |t, x| {
            t.join(
                &t.op("Fill", &[&t.pack(&["%k"]), &t.size(x)]),
                &t.op("Range", &[&t.size(x), &t.number(0), &t.op("Sub", &[&t.number(-1), "%k"])]),
            )
        },
        |x, k| {
            vec![x.len() as i32; k]
                .into_iter()
                .chain((1..=x.len() as i32).rev().step_by(k + 1))
                .collect()
        },
    ),
    step(
        |t, x| t.sorted(x, &t.op("Minimum", &["%k", &t.size(x)])),
        |x, k| part(&descending(x), 0, k),
    ),
    step(
        |t, x| {
            let width = t.plus(&t.rest("%k", 3), 1);
            let whole = t.op("Sub", &[&t.size(x), &t.op("FloorMod", &[&t.size(x), &width])]);
            let rows = t.op(
                "Reshape",
                &[
                    &t.slice(x, [None, Some(&whole)], &t.number(1)),
                    &t.pack(&[&t.number(-1), &width]),
                ],
            );
            t.op("Sum", &[&rows, &t.number(1)])
        },
        |x, k| x.chunks_exact(k % 3 + 1).map(|row| row.iter().sum()).collect(),
    ),
    step(
        |t, x| t.op("DenseBincount", &[x, "%k", &t.range(&t.number(0))]),
        |x, k| below(k).into_iter().map(|bin| count(x, bin)).collect(),
    ),
    step(
        |t, x| {
            let numbers = t
                .op("ReverseV2", &[&t.sorted(&t.rest(x, 7), &t.size(x)), &t.pack(&[&t.number(0)])]);
            t.op("SegmentSum", &[&t.op("OnesLike", &[x]), &numbers])
        },
        |x, _| {
            let numbers = Vec::from_iter(x.iter().map(|x| x % 7));
            (0..numbers.iter().max().map_or(0, |last| last + 1))
                .map(|number| count(&numbers, number))
                .collect()
        },
    ),
    step(
        |t, x| {
            let [values, places] = [x, &t.range(&t.size(x))]
                .map(|all| t.ops("vv", "DynamicPartition", &[all, &t.rest(x, 2)], ""));
            t.op("DynamicStitch", &[&places[0], &places[1], &t.plus(&values[0], 3), &values[1]])
        },
        |x, _| x.iter().map(|x| x + 3 * (1 - x % 2)).collect(),
    ),
    step(
        |t, x| {
            let sizes = t.pack(&[&t.op("Minimum", &["%k", &t.size(x)]), &t.number(-1)]);
            let parts = t.ops("vv", "SplitV", &[x, &sizes, &t.number(0)], "");
            t.join(&parts[1], &parts[0])
        },
        |x, k| [part(x, k, usize::MAX), part(x, 0, k)].concat(),
    ),
    // The second operand has the size of the first, or 1.
    step(
        |t, x| t.op("AddV2", &[x, &t.choose("%k", [&|| t.pack(&["%k"]), &|| x.into()])]),
        |x, k| x.iter().map(|&x| x + if k % 2 == 1 { k as i32 } else { x }).collect(),
    ),
    step(
        |t, x| t.choose("%k", [&|| t.odd(x), &|| t.join(x, &t.range("%k"))]),
        |x, k| if k % 2 == 1 { odd(x) } else { [x, &below(k)].concat() },
    ),
    step(
        |t, x| t.repeat("%k", x, &|i, x| t.join(x, &t.pack(&[i]))),
        |x, k| [x, &below(k)].concat(),
    ),
    step(
        |t, x| t.repeat("%k", x, &|i, x| t.join(&t.pack(&[i]), x)),
        |x, k| [&descending(&below(k)), x].concat(),
    ),
    step(
        |t, x| t.repeat(&t.rest("%k", 4), x, &|_, x| t.op("FloorDiv", &[&t.odd(x), &t.number(2)])),
        |x, k| (0..k % 4).fold(x.to_vec(), |x, _| odd(&x).iter().map(|x| x / 2).collect()),
    ),
    step(
        |t, x| {
            t.repeat(&t.rest("%k", 5), x, &|i, x| {
                t.repeat(i, x, &|j, x| {
                    t.choose(j, [&|| t.join(x, &t.pack(&[i])), &|| t.plus(x, 1)])
                })
            })
        },
        |x, k| {
            let steps = (0..k as i32 % 5).flat_map(|i| (0..i).map(move |j| (i, j)));
            steps.fold(x.to_vec(), |x, (i, j)| {
                if j % 2 == 1 { [x, vec![i]].concat() } else { x.iter().map(|x| x + 1).collect() }
            })
        },
    ),
    step(
        |t, x| {
            let list = t.repeat("%k", &t.list(&t.size(x)), &|i, list| {
                t.choose(i, [&|| t.push(list, i), &|| list.into()])
            });
            t.op("TensorListStack", &[&list, &t.number(-1)])
        },
        |x, k| [vec![x.len() as i32], odd(&below(k))].concat(),
    ),
    step(
        |t, x| {
            t.joined(&t.repeat(&t.rest("%k", 6), &t.list(x), &|i, list| t.push(list, &t.range(i))))
        },
        |x, k| x.iter().copied().chain((0..k % 6).flat_map(below)).collect(),
    ),
    step(
        |t, x| {
            let list = t.list(&t.odd(x));
            t.joined(&t.choose("%k", [&|| t.push(&list, &t.range("%k")), &|| list.clone()]))
        },
        |x, k| [odd(x), below(k * (k % 2))].concat(),
    ),
    step(
        |t, x| {
            let head = t.op("Minimum", &["%k", &t.size(x)]);
            let lengths =
                t.ops("w", "Cast", &[&t.pack(&[&head, &t.op("Sub", &[&t.size(x), &head])])], "");
            let list = t.ops("l", "TensorListSplit", &[x, &t.number(-1), &lengths[0]], "");
            t.op("TensorListGetItem", &[&list[0], &t.rest("%k", 2), &t.number(-1)])
        },
        |x, k| if k % 2 == 0 { part(x, 0, k) } else { part(x, k, usize::MAX) },
    ),
];
