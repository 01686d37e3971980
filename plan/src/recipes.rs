//! How each prepared tensor is made, in a form that does not depend on the rest of its program. Two
//! programs that have a recipe in common can share its result.

use std::hash::{BuildHasher, Hash, Hasher};

use hlo::{Function, Literal, Op, Value};
use machine::tuning::memory::MOST_RECIPE_STEPS;
use rustc_hash::{FxBuildHasher, FxHashMap};
use smallvec::SmallVec;

/// A step, and one of its results.
type Ingredient = (usize, usize);

/// Known by its address, which it keeps taken. Reading it would page in a mapped file.
#[derive(Debug, Eq)]
struct Weight(Literal);

impl PartialEq for Weight {
    fn eq(&self, other: &Self) -> bool {
        self.0.ty() == other.0.ty() && self.0.data().as_ptr() == other.0.data().as_ptr()
    }
}

impl Hash for Weight {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.data().as_ptr().hash(state);
    }
}

#[derive(Debug, PartialEq, Eq, Hash)]
enum Step {
    Weight(Weight),
    Op(Op, SmallVec<[Ingredient; 2]>),
}

#[derive(Debug, PartialEq, Eq)]
pub struct Recipe {
    /// Hashing the steps again would page in their constants, which may have been released by then.
    hash: u64,
    /// In the order in which a walk from the result finishes them.
    steps: Vec<Step>,
    result: Ingredient,
}

impl Hash for Recipe {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u64(self.hash);
    }
}

impl Recipe {
    /// That of a value which depends only on `weights`, by parameter. `None` if it is very long, so
    /// that all recipes together take linear time.
    pub fn new(function: &Function, result: Value, weights: &[Option<Literal>]) -> Option<Self> {
        let (mut steps, mut pending) = (Vec::new(), vec![result]);
        let mut made: FxHashMap<Value, Ingredient> = FxHashMap::default();
        while let Some(&value) = pending.last() {
            if steps.len() + pending.len() > MOST_RECIPE_STEPS {
                return None;
            }
            if made.contains_key(&value) {
                pending.pop();
                continue;
            }
            let Some(node) = function.node(value) else {
                made.insert(value, (steps.len(), 0));
                let weight = weights.get(function.parameter_index(value)?)?.clone()?;
                steps.push(Step::Weight(Weight(weight)));
                continue;
            };
            match node.operands.iter().map(|operand| made.get(operand).copied()).collect() {
                Some(operands) => {
                    made.extend(node.results().zip((0..).map(|number| (steps.len(), number))));
                    steps.push(Step::Op(node.op.clone(), operands));
                }
                None => pending.extend(&node.operands),
            }
        }
        Some(Self { hash: FxBuildHasher.hash_one(&steps), steps, result: made[&result] })
    }
}
