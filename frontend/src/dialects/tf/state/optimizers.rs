//! The fused optimizers, as formulas from their operands to the new values of their variables.

use hlo::{Result, Tensor};

use super::variables::{exactly, update};
use super::{Lowering, on_values};
use crate::lower::Source;

/// Two tables of the same formulas: one for resources, one for references.
macro_rules! optimizers {
    ($($name:literal => |$op:ident, [$($operand:ident),*]| $body:expr,)*) => {
        pub const OPS: &[Lowering] = &[$(on_values(concat!("ResourceApply", $name), |$op| {
            let [$($operand),*] = exactly($op)?;
            update($op, &$body)
        }),)*];

        pub const ON_REFERENCES: &[Lowering] = &[$(on_values(concat!("Apply", $name), |op| {
            op.forward_to(concat!("tf.ResourceApply", $name))
        }).stateful(),)*];
    };
}

optimizers! {
    "GradientDescent" => |op, [x, rate, g]| [x - g * rate],
    "ProximalGradientDescent" => |op, [x, rate, l1, l2, g]| [proximal(x, rate, l1, l2, g)],
    "Momentum" => |op, [x, velocity, rate, g, momentum]| {
        let velocity = velocity * momentum + g;
        let step = if is_nesterov(op)? { g * rate + velocity * momentum * rate } else { velocity * rate };
        [x - step, velocity]
    },
    "KerasMomentum" => |op, [x, velocity, rate, g, momentum]| {
        let velocity = velocity * momentum - g * rate;
        [x + if is_nesterov(op)? { velocity * momentum - g * rate } else { velocity }, velocity]
    },
    "Adagrad" => |op, [x, squares, rate, g]| {
        let squares = accumulated(op, squares, g)?;
        [x - g * rate * squares.rsqrt(), squares]
    },
    "AdagradV2" => |op, [x, squares, rate, epsilon, g]| {
        let squares = accumulated(op, squares, g)?;
        [x - g * rate / (squares.sqrt() + epsilon), squares]
    },
    "ProximalAdagrad" => |op, [x, squares, rate, l1, l2, g]| {
        op.check(rate.gt(0), "the learning rate {} is not positive", &[rate]);
        op.check(l1.ge(0) & l2.ge(0), "the regularization {} or {} is negative", &[l1, l2]);
        let squares = squares + g * g;
        [proximal(x, rate * squares.rsqrt(), l1, l2, g), squares]
    },
    "AdagradDA" => |op, [x, sum, squares, g, rate, l1, l2, step]| {
        let (sum, squares, step) = (sum + g, squares + g * g, step.convert(x.element()));
        [-rate * shrink(sum, l1 * step) / (l2 * step * rate + squares.sqrt()), sum, squares]
    },
    "Adadelta" => |op, [x, squares, steps, rate, rho, epsilon, g]| {
        let squares = average(squares, g * g, rho);
        let step = (steps + epsilon).sqrt() * (squares + epsilon).rsqrt() * g;
        [x - step * rate, squares, average(steps, step * step, rho)]
    },
    "RMSProp" => |op, [x, squares, velocity, rate, rho, momentum, epsilon, g]| {
        let squares = average(squares, g * g, rho);
        let velocity = velocity * momentum + g * rate / (squares + epsilon).sqrt();
        [x - velocity, squares, velocity]
    },
    "CenteredRMSProp" => |op, [x, mean, squares, velocity, rate, rho, momentum, epsilon, g]| {
        let (mean, squares) = (average(mean, g, rho), average(squares, g * g, rho));
        let velocity = velocity * momentum + g * rate / (squares - mean * mean + epsilon).sqrt();
        [x - velocity, mean, squares, velocity]
    },
    "Adam" => |op, [x, m, v, power1, power2, rate, beta1, beta2, epsilon, g]| {
        let (m, v) = (average(m, g, beta1), average(v, g * g, beta2));
        let direction = if is_nesterov(op)? { average(m, g, beta1) } else { m };
        [x - direction * unbiased(rate, power1, power2) / (v.sqrt() + epsilon), m, v]
    },
    "AdamWithAmsgrad" => |op, [x, m, v, peak, power1, power2, rate, beta1, beta2, epsilon, g]| {
        let (m, v) = (average(m, g, beta1), average(v, g * g, beta2));
        let peak = peak.max(v);
        [x - m * unbiased(rate, power1, power2) / (peak.sqrt() + epsilon), m, v, peak]
    },
    "AdaMax" => |op, [x, m, v, power1, rate, beta1, beta2, epsilon, g]| {
        let (m, v) = (average(m, g, beta1), (v * beta2).max(g.abs()));
        [x - rate / (1 - power1) * (m / (v + epsilon)), m, v]
    },
    "AddSign" => |op, [x, m, rate, alpha, decay, beta, g]| {
        let m = average(m, g, beta);
        [x - rate * (alpha + decay * g.sign() * m.sign()) * g, m]
    },
    "PowerSign" => |op, [x, m, rate, log_base, decay, beta, g]| {
        let m = average(m, g, beta);
        [x - rate * (log_base * decay * g.sign() * m.sign()).exp() * g, m]
    },
    "Ftrl" => |op, [x, squares, linear, g, rate, l1, l2, power]| {
        ftrl(op, [x, squares, linear], [g, g], [rate, l1, l2, power])?
    },
    "FtrlV2" => |op, [x, squares, linear, g, rate, l1, l2, shrinkage, power]| {
        ftrl(op, [x, squares, linear], [g, g + x * shrinkage * 2], [rate, l1, l2, power])?
    },
}

fn is_nesterov(op: &Source) -> Result<bool> {
    op.flag_or("use_nesterov", false)
}

fn accumulated<'b>(op: &Source, squares: Tensor<'b>, g: Tensor<'b>) -> Result<Tensor<'b>> {
    Ok(if op.flag_or("update_slots", true)? { squares + g * g } else { squares })
}

/// A moving average that keeps the share `decay` of its old value.
fn average<'b>(old: Tensor<'b>, new: Tensor<'b>, decay: Tensor<'b>) -> Tensor<'b> {
    old + (new - old) * (1 - decay)
}

fn unbiased<'b>(rate: Tensor<'b>, power1: Tensor<'b>, power2: Tensor<'b>) -> Tensor<'b> {
    rate * (1 - power2).sqrt() / (1 - power1)
}

/// Moves towards zero by at most `amount`.
fn shrink<'b>(x: Tensor<'b>, amount: Tensor<'b>) -> Tensor<'b> {
    x.sign() * (x.abs() - amount.max(0)).max(0)
}

fn proximal<'b>(
    x: Tensor<'b>,
    rate: Tensor<'b>,
    l1: Tensor<'b>,
    l2: Tensor<'b>,
    g: Tensor<'b>,
) -> Tensor<'b> {
    shrink(x - g * rate, rate * l1) / (rate * l2 + 1)
}

fn ftrl<'b>(
    op: &Source,
    [x, squares, linear]: [Tensor<'b>; 3],
    [g, shrunk]: [Tensor<'b>; 2],
    [rate, l1, l2, power]: [Tensor<'b>; 4],
) -> Result<[Tensor<'b>; 3]> {
    let new_squares = squares + g * g;
    let (old, new) = (squares.pow(-power), new_squares.pow(-power));
    let (linear, quadratic, l1) = if op.flag_or("multiply_linear_by_lr", false)? {
        (linear + (shrunk * rate - (new - old) * x), new + l2 * rate * 2, l1 * rate)
    } else {
        (linear + (shrunk - (new - old) / rate * x), new / rate + l2 * 2, l1)
    };
    let x = linear.abs().gt(l1).select((linear.sign() * l1 - linear) / quadratic, x.full_like(0));
    Ok([x, new_squares, linear])
}
