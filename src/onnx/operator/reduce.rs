//! Reductions, global pools included.

use super::movement::axes;
use crate::import::kind::Kind;
use crate::import::operand::Operand;
use crate::import::operation::reduce::Reduction;
use crate::import::prelude::*;
use crate::import::value::Element;
use crate::onnx::node::Node;

pub fn global_pool(node: Node) -> Result<Operand> {
    let (x, reduction) =
        (node.operand(0)?, if node.operator() == "GlobalMaxPool" { Reduction::Max } else { Reduction::Mean });
    x.reduced(&(2..x.rank()).collect::<Vec<_>>(), reduction)
}

pub fn reduce(node: Node) -> Result<Operand> {
    let x = node.operand(0)?;
    let mut axes = axes(&node.list("axes", 1)?.unwrap_or_default(), x.rank())?;
    if axes.is_empty() && !node.flag("noop_with_empty_axes")? {
        axes.extend(0..x.rank());
    }
    let sum = |terms: &Operand| terms.reduced(&axes, Reduction::Sum);
    let reduced = match node.operator() {
        "ReduceMax" => x.reduced(&axes, Reduction::Max)?,
        "ReduceMin" => x.reduced(&axes, Reduction::Min)?,
        "ReduceMean" => x.reduced(&axes, Reduction::Mean)?,
        // The layer takes a mean, so a sum of integers has to be made whole again.
        "ReduceSum" if x.as_data().is_some() && x.element() != Element::Float => {
            sum(x)?.plus(&0.5.into())?.floored()?
        }
        "ReduceSum" => sum(x)?,
        "ReduceSumSquare" => sum(&x.times(x)?)?,
        "ReduceL1" => sum(&x.activated(Kind::Abs)?)?,
        "ReduceL2" => sum(&x.times(x)?)?.activated(Kind::Sqrt)?,
        "ReduceLogSumExp" => {
            let largest = x.reduced(&axes, Reduction::Max)?;
            sum(&x.minus(&largest)?.activated(Kind::Exp)?)?.activated(Kind::Log)?.plus(&largest)?
        }
        _ => axes
            .iter()
            .try_fold(node.constant(0)?.clone(), |array, &axis| array.folded(axis, 1.0, |a, b| a * b))?
            .into(),
    };
    let keeps_axes = node.integer("keepdims", 1)? != 0;
    let kept = (0..x.rank()).filter(|axis| keeps_axes || !axes.contains(axis));
    reduced.reshaped(&kept.map(|axis| reduced.shape()[axis]).collect::<Vec<_>>())
}
