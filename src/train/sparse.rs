//! The gradient of a large embedding, of which a batch touches a few rows.
//!
//! A job does not spread it over the table. The backward pass is given 0, 1, 2 and so on in place of the tokens, so each
//! token's gradient lands in the next row from the table's start. Afterwards those rows of every job are added, in order,
//! to the rows that they belong to. The norm and a step of plain SGD then visit only these, and leave them as zeros.

use crate::kernel::Varying;
use crate::kernel::elementwise::add;
use crate::layer::Kind;
use crate::network::buffer::Buffer;
use crate::network::workers::{Job, move_gradient};
use crate::plan::graph::FlatGraph;
use crate::plan::memory::MemoryPlan;
use crate::shape::MOST_SHAPES;
use crate::{Error, Real};
use alloc::vec::Vec;
use core::ops::Range;

/// A table is swept whole unless it has this many words for each token of a job. Sorting a row into the list and
/// visiting it at random costs about as much as sweeping so many.
const WORDS_PER_TOKEN: usize = 4;

/// How one batch's gradient is divided. Every offset counts from the first layer that learns.
#[derive(Default)]
pub struct Sparsity {
    tables: Vec<Table>,
    /// All that lies in no such table, and after [`collect`](Self::collect) the rows that were touched too.
    parts: Vec<Range<usize>>,
    /// The most tokens of one input that a job has, and the numbers from 0 up to that.
    job_tokens: usize,
    counting: Buffer,
    /// One job's rows on their way.
    rows: Buffer,
}

/// An embedding that learns by rows.
struct Table {
    /// The network's input that has its tokens.
    input: usize,
    start: usize,
    words: usize,
    width: usize,
}

/// The tokens of each input that a job's backward passes have had.
pub type Seen = [Vec<u32>; MOST_SHAPES];

impl Sparsity {
    /// Chooses the tables for a batch whose jobs have at most so many samples or time steps.
    pub fn choose<T: Real>(&mut self, graph: FlatGraph, plan: &MemoryPlan, samples: usize) -> Result<(), Error> {
        self.tables.clear();
        self.parts.clear();
        self.job_tokens = 0;
        let [first, end] = plan.totals.learned;
        let mut dense_start = 0;
        for (node, step) in graph.nodes.iter().zip(plan.steps) {
            let Kind::Embedding { words } = node.kind else { continue };
            let (input, source) = (node.inputs()[0] / 2, &graph.nodes[node.inputs()[0]]);
            let (tokens, width) = (samples.saturating_mul(source.len), node.len / source.len);
            // Every table that reads an input is given the same numbers for its tokens, so the smallest decides.
            let is_swept = step.learns && Some(tokens.saturating_mul(WORDS_PER_TOKEN)) > graph.words(input);
            if is_swept || !(first..end).contains(&node.block_start) {
                continue;
            }
            let start = node.block_start - first;
            self.parts.push(dense_start..start);
            dense_start = start + node.block_len;
            if step.learns {
                self.tables.push(Table { input, start, words, width });
                self.job_tokens = self.job_tokens.max(tokens);
                self.rows.reserve::<T>(tokens * width)?;
            }
        }
        self.parts.push(dense_start..end - first);
        self.counting.reserve::<T>(self.job_tokens)
    }

    /// What the jobs share while they run.
    pub fn share<T: Real>(&mut self) -> Shared<'_, T> {
        let counting = self.counting.take(self.job_tokens);
        counting.iter_mut().enumerate().for_each(|(index, number)| *number = T::count(index));
        Shared { tables: &self.tables, dense: &self.parts, counting }
    }

    /// Moves every job's rows to where they belong in the first job's gradient, which is `len` long. It lists in order
    /// the parts of that which may be other than zeros, unless that is everything.
    pub fn collect<T: Real, Own>(
        &mut self,
        jobs: &mut [Job<Own>],
        len: usize,
        seen: fn(&mut Own) -> &mut Seen,
    ) -> Option<&[Range<usize>]> {
        if self.parts.len() == 1 {
            return None;
        }
        self.parts.retain(|part| !part.is_empty());
        for job in 0..jobs.len() {
            let mut seen_by_job = core::mem::take(seen(&mut jobs[job].own));
            for &Table { input, start, words, width } in &self.tables {
                let (tokens, rows) = (&seen_by_job[input], self.rows.take::<T>(seen_by_job[input].len() * width));
                let packed = &mut jobs[job].gradient.take(len)[start..][..rows.len()];
                rows.copy_from_slice(packed);
                bytemuck::fill_zeroes(packed);

                let total = jobs[0].gradient.take(len);
                for (&token, row) in tokens.iter().zip(rows.chunks_exact_mut(width)) {
                    if token as usize >= words {
                        // The optimiser refuses this.
                        row[0] = T::of(f64::NAN);
                    }
                    let first = start + (token as usize).min(words - 1) * width;
                    add(Varying(()), row, &mut total[first..first + width]);
                    self.parts.push(first..first + width);
                }
            }
            seen_by_job.iter_mut().for_each(Vec::clear);
            *seen(&mut jobs[job].own) = seen_by_job;
        }
        self.parts.sort_unstable_by_key(|part| part.start);
        self.parts.dedup();
        Some(&self.parts)
    }
}

/// See [`Sparsity::share`].
pub struct Shared<'a, T> {
    tables: &'a [Table],
    dense: &'a [Range<usize>],
    counting: &'a [T],
}

impl<T: Real> Shared<'_, T> {
    /// What a backward pass is given for an input. If that is not the input itself, its tokens are noted.
    pub fn renumber<'a>(&'a self, input: usize, x: &'a [T], seen: &mut Seen) -> &'a [T] {
        if !self.tables.iter().any(|table| table.input == input) {
            return x;
        }
        let first = seen[input].len();
        seen[input].extend(x.iter().map(|token| token.as_f64() as u32));
        &self.counting[first..][..x.len()]
    }

    /// Adds one job's gradient to another's and leaves it as zeros, but for the tables.
    pub fn move_dense_parts(&self, from: &mut [T], to: &mut [T]) {
        self.dense.iter().for_each(|part| move_gradient(&mut from[part.clone()], &mut to[part.clone()]));
    }
}
