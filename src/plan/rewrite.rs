//! Changes to a graph that save work and keep its results.
//!
//! | Found | Becomes |
//! |---|---|
//! | A copy, or a node that no output needs | Nothing |
//! | A batch norm, then a ReLU | One layer, forward and backward |
//! | An increasing activation, then a max pool | The pool, then the activation on fewer numbers |
//! | A convolution, then a max pool | A sparse gradient between the two |
//! | A sigmoid or softmax that is only moved to an output | Its logits, so that a loss can take them |
//! | An output | Written by the node that makes it |
//!
//! Two nodes are joined only where the second is the first's only reader.

use super::graph::{Node, Schedule};
use super::output::OutputForm;
use crate::layer::Kind;
use crate::layer::activation::{Activation, Function};
use crate::layer::kind::Operation;

/// Rewrites a graph whose last nodes are so many outputs.
pub const fn rewrite(nodes: &mut [Node], outputs: usize) {
    let (first_output, mut index) = (nodes.len() - outputs, 0);
    count_readers(nodes, first_output);
    while index < nodes.len() {
        if let Schedule::Never = nodes[index].schedule {
            index += 1;
            continue;
        }
        follow_replacements(nodes, index);
        let node = &nodes[index];
        if index >= first_output {
            nodes[index].form = match stop_at_logits(nodes, index) {
                Some(activation) => activation,
                None => form(nodes, index),
            };
            write_output_directly(nodes, index);
        } else if node.readers == 0 || matches!(node.kind, Kind::Copy) {
            (nodes[index].schedule, nodes[index].replacement) = (Schedule::Never, Some(node.inputs[0]));
        } else {
            nodes[index].form = form(nodes, index);
            fuse_relu(nodes, index);
            pool_before_activation(nodes, index);
            pass_sparse_gradient(nodes, index);
        }
        index += 1;
    }
}

/// Those who read a copy count as reading its input.
const fn count_readers(nodes: &mut [Node], first_output: usize) {
    let mut index = nodes.len();
    while index > 0 {
        index -= 1;
        let (node, mut operand) = (nodes[index], 0);
        let readers = match node.readers {
            _ if index >= first_output => 1,
            readers if readers == 0 || matches!(node.kind, Kind::Copy) => readers,
            _ => 1,
        };
        while operand < node.inputs().len() {
            nodes[node.inputs[operand]].readers += readers;
            operand += 1;
        }
    }
}

pub(super) const fn follow_replacements(nodes: &mut [Node], index: usize) {
    let mut operand = 0;
    while operand < nodes[index].inputs().len() {
        if let Some(replacement) = nodes[nodes[index].inputs[operand]].replacement {
            nodes[index].inputs[operand] = replacement;
        }
        operand += 1;
    }
}

/// A node's first input, if nothing else reads that.
pub(super) const fn private_input(nodes: &[Node], index: usize) -> Option<usize> {
    let input = nodes[index].inputs[0];
    if nodes[input].readers == 1 { Some(input) } else { None }
}

const fn fuse_relu(nodes: &mut [Node], relu: usize) {
    if let Kind::Activation(Activation { function: Function::Relu, .. }) = nodes[relu].kind
        && let Some(norm) = private_input(nodes, relu)
        && let Kind::BatchNorm(_) = nodes[norm].kind
    {
        (nodes[norm].applies_relu, nodes[norm].readers) = (true, nodes[relu].readers);
        (nodes[relu].schedule, nodes[relu].replacement) = (Schedule::Never, Some(norm));
    }
}

const fn pool_before_activation(nodes: &mut [Node], pool: usize) {
    if let Kind::MaxPool(_) = nodes[pool].kind
        && let Some(activation) = private_input(nodes, pool)
        && let Kind::Activation(Activation { is_increasing: true, .. }) = nodes[activation].kind
    {
        let (source, Node { len, readers, .. }) = (nodes[activation].inputs[0], nodes[pool]);
        if let Schedule::Moved = nodes[activation].schedule {
            nodes[source].then = None;
        }
        nodes[pool] = Node {
            inputs: [source; _],
            readers: 1,
            then: Some(activation),
            replacement: Some(activation),
            ..nodes[pool]
        };
        nodes[activation] = Node { inputs: [pool; _], readers, len, schedule: Schedule::Moved, ..nodes[activation] };
    }
}

/// The gradients and their indices must fit where the whole gradient would be, and be few enough to pay.
const fn pass_sparse_gradient(nodes: &mut [Node], pool: usize) {
    if let Kind::MaxPool(window) = nodes[pool].kind
        && let Some(convolution) = private_input(nodes, pool)
        && let Kind::Linear { layer, sparse_scratch: Some(scratch) } = nodes[convolution].kind
        && layer.sizes.feeds(window)
        && 3 * nodes[pool].len <= nodes[convolution].len
    {
        (nodes[pool].sparse_len, nodes[convolution].sparse_len) = (nodes[pool].len, nodes[pool].len);
        nodes[convolution].memory.training_scratch = scratch;
    }
}

/// Takes out the activation that an output ends in, if it gives the same result when it is applied last. It returns
/// the output's form, if that is not what [`form`] would give.
const fn stop_at_logits(nodes: &mut [Node], output: usize) -> Option<OutputForm> {
    let (Node { len, size: [_, row_len], .. }, mut reader) = (nodes[output], output);
    while let Some(index) = private_input(nodes, reader) {
        let form = match nodes[index].kind {
            Kind::Transpose(_) => {
                reader = index;
                continue;
            }
            Kind::Activation(Activation { function: Function::Sigmoid, .. }) => OutputForm::Sigmoid,
            Kind::Softmax { is_log: false, width } if width == len => OutputForm::Softmax,
            Kind::Softmax { is_log: true, width } if width == len => OutputForm::LogSoftmax,
            // A transposition would scatter the rows.
            Kind::Softmax { is_log: false, width } if width == row_len && reader == output => OutputForm::StepSoftmax,
            Kind::Softmax { is_log: true, width } if width == row_len && reader == output => OutputForm::StepLogSoftmax,
            Kind::Softmax { is_log: true, .. } => return Some(OutputForm::LogProbabilities),
            _ => break,
        };
        let logits = nodes[index].inputs[0];
        if let Schedule::Moved = nodes[index].schedule {
            nodes[logits].then = None;
        }
        (nodes[reader].inputs[0], nodes[index].schedule) = (logits, Schedule::Never);
        return Some(form);
    }
    None
}

const fn write_output_directly(nodes: &mut [Node], index: usize) {
    let (source, output) = (nodes[index].inputs[0], nodes[index].output);
    if nodes[source].output.is_none() && !matches!(nodes[source].kind, Kind::Input) {
        (nodes[source].output, nodes[index].schedule) = (output, Schedule::Never);
    }
}

/// Whether a node's output is probabilities, which a cross-entropy must not take for logits.
const fn form(nodes: &[Node], index: usize) -> OutputForm {
    let node = &nodes[index];
    let [first, others @ ..] = node.inputs() else { return OutputForm::Plain };
    let (mut form, mut others) = (nodes[*first].form, others);
    while let [other, rest @ ..] = others {
        (form, others) = (joined_form(node.kind, form, nodes[*other].form), rest);
    }
    match node.kind {
        Kind::Activation(Activation { function, coefficients: [low, high], .. }) => match function {
            Function::Sigmoid | Function::HardSigmoid => OutputForm::SigmoidProbabilities,
            // These leave numbers from 0 to 1 as they are.
            Function::Relu | Function::Relu6 | Function::LeakyRelu | Function::Elu => form,
            // A clamp to a part of that range makes probabilities of any numbers, as a hard sigmoid does.
            Function::Clamp if matches!(form, OutputForm::Plain) && 0.0 <= low && high <= 1.0 => {
                OutputForm::SigmoidProbabilities
            }
            Function::Clamp | Function::Abs => form,
            Function::Exp if is_log_softmax(nodes, *first) => OutputForm::SoftmaxProbabilities,
            _ => OutputForm::Plain,
        },
        Kind::Softmax { is_log: false, .. } => OutputForm::SoftmaxProbabilities,
        Kind::Copy | Kind::Transpose(_) | Kind::Slice | Kind::Dropout => form,
        Kind::MaxPool(_) | Kind::AveragePool | Kind::Concat | Kind::Arithmetic(_) => form,
        _ => OutputForm::Plain,
    }
}

/// Whether a node's numbers are some of those of a log-softmax.
const fn is_log_softmax(nodes: &[Node], index: usize) -> bool {
    match nodes[index].kind {
        Kind::Copy | Kind::Transpose(_) | Kind::Slice | Kind::MaxPool(_) => {
            is_log_softmax(nodes, nodes[index].inputs[0])
        }
        kind => matches!(kind, Kind::Softmax { is_log: true, .. }),
    }
}

const fn joined_form(join: Kind, a: OutputForm, b: OutputForm) -> OutputForm {
    use OutputForm::{Mixed, Plain, SigmoidProbabilities as Sigmoids, SoftmaxProbabilities as Softmaxes};
    match (join, [a, b]) {
        (_, [Plain, Plain]) | (Kind::Arithmetic(Operation::Sub | Operation::Div), _) => Plain,
        (Kind::Arithmetic(_), [Plain, _] | [_, Plain]) => Plain,
        (_, [Softmaxes, Softmaxes]) => Softmaxes,
        (Kind::Concat, [Sigmoids | Softmaxes, Sigmoids | Softmaxes]) => Sigmoids,
        (Kind::Arithmetic(Operation::Mul), [Sigmoids, Sigmoids]) => Sigmoids,
        (Kind::Arithmetic(Operation::Mul), [Sigmoids, Softmaxes] | [Softmaxes, Sigmoids]) => Softmaxes,
        _ => Mixed,
    }
}
