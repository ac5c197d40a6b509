//! The gradient of a large embedding, of which a batch touches a few rows.
//!
//! It lies where a dense one would, and is zeros between batches. Each job lists the rows that it has added to. Summing
//! the jobs, taking the norm and a step of plain SGD then visit only those, and leave them as zeros again.

use crate::Real;
use crate::layer::Kind;
use crate::network::workers::move_gradient;
use crate::plan::graph::FlatGraph;
use crate::plan::memory::MemoryPlan;
use alloc::vec::Vec;
use core::ops::Range;

/// A table is swept whole unless it has this many words for each token of a batch. Visiting a row at random, and
/// sorting it into the list, costs about as much as sweeping so many.
const WORDS_PER_TOKEN: usize = 8;

/// How one batch's gradient is divided. Every range counts from the first layer that learns.
#[derive(Default)]
pub struct Sparsity {
    tables: Vec<Table>,
    /// All that lies in no such table, and after [`finish`](Self::finish) the rows that were touched too.
    parts: Vec<Range<usize>>,
}

/// An embedding that learns by rows.
struct Table {
    /// The network's input that has its tokens.
    input: usize,
    start: usize,
    words: usize,
    width: usize,
}

/// The rows that a job has added to. One that many tokens share is listed as often, so a batch's size alone decides how
/// much is allocated.
pub type Rows = Vec<Range<usize>>;

impl Sparsity {
    /// Chooses the tables for a batch of so many samples or time steps.
    pub fn choose(&mut self, graph: FlatGraph, plan: &MemoryPlan, samples: usize) {
        self.tables.clear();
        self.parts.clear();
        let [first, end] = plan.totals.learned;
        let mut dense_start = 0;
        for (node, step) in graph.nodes.iter().zip(plan.steps) {
            let Kind::Embedding { words } = node.kind else { continue };
            let source = node.inputs()[0];
            let (tokens, width) = (graph.nodes[source].len, node.len / graph.nodes[source].len);
            let is_swept = step.learns && samples.saturating_mul(tokens) > words / WORDS_PER_TOKEN;
            if is_swept || !(first..end).contains(&node.block_start) {
                continue;
            }
            let start = node.block_start - first;
            self.parts.push(dense_start..start);
            dense_start = start + node.block_len;
            if step.learns {
                self.tables.push(Table { input: source / 2, start, words, width });
            }
        }
        self.parts.push(dense_start..end - first);
    }

    /// Lists the rows that a backward pass of these inputs adds to.
    pub fn touch<T: Real>(&self, inputs: &[&[T]], rows: &mut Rows) {
        for &Table { input, start, words, width } in &self.tables {
            rows.extend(inputs[input].iter().map(|token| {
                // A token out of range leaves a NaN in the first row.
                let word = Some(token.as_f64() as usize).filter(|&word| word < words).unwrap_or(0);
                start + word * width..start + (word + 1) * width
            }));
        }
    }

    /// Adds one job's gradient to another's, and leaves it as zeros.
    pub fn move_gradient<T: Real>(&self, from: &mut [T], from_rows: &mut Rows, to: &mut [T], to_rows: &mut Rows) {
        for part in self.parts.iter().chain(&*from_rows) {
            move_gradient(&mut from[part.clone()], &mut to[part.clone()]);
        }
        to_rows.append(from_rows);
    }

    /// Given the whole batch's rows, lists in order the parts that may be other than zeros, unless that is everything.
    pub fn finish(&mut self, rows: &mut Rows) -> Option<&[Range<usize>]> {
        if self.parts.len() == 1 {
            return None;
        }
        self.parts.retain(|part| !part.is_empty());
        self.parts.append(rows);
        self.parts.sort_unstable_by_key(|part| part.start);
        self.parts.dedup();
        Some(&self.parts)
    }
}
