//! Scaled dot-product attention over whole sequences.
//!
//! A step's input is its query, its key and its value, each cut into heads. One head is taken for a block of queries at
//! a time, and the backward pass finds that block's weights again, so no scores are kept.
//!
//! Scores lie as `[key][query]`. Each lane of a vector then has a query of its own, and softmax never sums across lanes.

pub mod cache;
mod softmax;

use crate::Real;
use crate::kernel::gemm::{Gemm, long_gemm};
use crate::kernel::{HAS_SIMD, Plan, Start, Varying, Vector, kernel, min, spans, transpose};
use bytemuck::fill_zeroes;
use core::ops::Range;
use softmax::{Mask, Scores};

/// The sizes of one attention layer.
#[derive(Clone, Copy, Debug)]
pub struct Attention {
    pub steps: usize,
    pub heads: usize,
    /// The numbers of one head's query, key or value.
    pub head_len: usize,
    /// How many steps a query sees, ending with its own. Without a window it sees the whole sequence.
    pub window: Option<usize>,
}

/// Drops out some attention weights: `dropout(part, from, to)`. The same `part` loses the same numbers.
pub type Dropout<'a, T> = Option<&'a dyn Fn(usize, &[T], &mut [T])>;

/// The most queries of a block.
const QUERIES: usize = 32;
/// The most lanes of a vector. Rows of scores and of operands are padded to whole vectors.
const LANES: usize = if HAS_SIMD { 16 } else { 1 };

impl Attention {
    #[inline(always)]
    pub const fn features(&self) -> usize {
        self.heads * self.head_len
    }

    /// The most keys that a block sees.
    const fn most_keys(&self) -> usize {
        match self.window {
            Some(window) => min(self.steps, window.saturating_add(QUERIES - 1)),
            None => self.steps,
        }
    }

    const fn scores_len(&self) -> usize {
        self.most_keys() * min(self.steps, QUERIES).next_multiple_of(LANES)
    }

    /// Room for the right-hand matrix of any product.
    const fn operand_len(&self) -> usize {
        self.most_keys().next_multiple_of(LANES) * self.head_len.next_multiple_of(LANES)
    }

    /// The scratch of a pass that needs so many blocks of scores.
    pub const fn scratch_len(&self, blocks: usize) -> usize {
        self.operand_len() + blocks * self.scores_len()
    }

    /// What each score is multiplied by.
    #[inline(always)]
    fn scale<V: Vector>(&self, zero: V) -> V {
        zero.constant(1.0) / zero.splat(V::Real::count(self.head_len)).sqrt()
    }

    /// The blocks of a batch of so many numbers.
    #[inline(always)]
    fn blocks(self, len: usize) -> impl Iterator<Item = Block> {
        let per_head = self.steps.div_ceil(QUERIES);
        (0..len / (3 * self.steps * self.head_len) * per_head).map(move |number| {
            let (sample, head) = (number / per_head / self.heads, number / per_head % self.heads);
            let first = number % per_head * QUERIES;
            let queries = first..self.steps.min(first + QUERIES);
            let keys = self.window.map_or(0..self.steps, |window| (first + 1).saturating_sub(window)..queries.end);
            let in_batch = |steps: Range<usize>| sample * self.steps + steps.start..sample * self.steps + steps.end;
            Block { sizes: self, number, head, queries: in_batch(queries), keys: in_batch(keys) }
        })
    }
}

/// Some queries of one head, and the keys that any of them sees. Both are rows of the batch.
struct Block {
    sizes: Attention,
    number: usize,
    head: usize,
    queries: Range<usize>,
    keys: Range<usize>,
}

/// Where one head's part of some rows lies.
#[derive(Clone, Copy)]
struct Rows {
    start: usize,
    stride: usize,
    count: usize,
}

impl Block {
    /// The block's queries, keys and values in the input, and its part of the output.
    #[inline(always)]
    fn rows(&self) -> [Rows; 4] {
        let features = self.sizes.features();
        let rows = |rows: &Range<usize>, parts: usize, part: usize| Rows {
            start: (rows.start * parts + part) * features + self.head * self.sizes.head_len,
            stride: parts * features,
            count: rows.len(),
        };
        [rows(&self.queries, 3, 0), rows(&self.keys, 3, 1), rows(&self.keys, 3, 2), rows(&self.queries, 1, 0)]
    }

    /// The distance between two keys' scores.
    #[inline(always)]
    fn width(&self) -> usize {
        self.queries.len().next_multiple_of(LANES)
    }

    /// Room for the block's scores.
    #[inline(always)]
    fn split_scores<'a, T>(&self, scratch: &mut &'a mut [T]) -> Scores<'a, T> {
        let numbers = scratch.split_off_mut(..self.keys.len() * self.width()).expect("the layer asked for this");
        Scores { numbers, width: self.width() }
    }

    /// `scores[key][query] = of_keys[key] · of_queries[query]`
    #[inline(always)]
    fn dot_products<T: Real>(
        &self,
        of_keys: (&[T], Rows),
        of_queries: (&[T], Rows),
        operand: &mut [T],
        scores: &mut [T],
    ) {
        let ((a, keys), (b, queries), width, len) = (of_keys, of_queries, self.width(), self.sizes.head_len);
        if queries.count < width {
            fill_zeroes(&mut operand[..len * width]);
        }
        transpose(&b[queries.start..], [queries.count, len], operand, [queries.stride, width]);
        let plan = Varying(Gemm::plain([keys.stride, 1], width, width));
        long_gemm(plan, [keys.count, len], &a[keys.start..], operand, scores, Start::ZERO);
    }

    /// `to = start + weights from`. `steps` are the distances between the weights of two rows of `to`, and of `from`.
    #[inline(always)]
    fn mix<V: Vector>(
        &self,
        zero: V,
        (weights, steps): (&[V::Real], [usize; 2]),
        (from, sources): (&[V::Real], Rows),
        operand: &mut [V::Real],
        (to, results): (&mut [V::Real], Rows),
        start: Start<V::Real>,
    ) {
        // Rows are copied as whole vectors. What follows a head lands in lanes that the product leaves out.
        let (len, padded) = (self.sizes.head_len, self.sizes.head_len.next_multiple_of(V::LANES));
        for row in 0..sources.count {
            let (from, to) = (&from[sources.start + row * sources.stride..], &mut operand[row * padded..][..padded]);
            spans!(V, padded.min(from.len()), |span| zero.read(from, span).write(to, span));
        }
        let plan = Varying(Gemm { b_stride: padded, ..Gemm::plain(steps, len, results.stride) });
        long_gemm(plan, [results.count, sources.count], weights, operand, &mut to[results.start..], start);
    }

    /// `softmax(q kᵀ / √head_len)`
    #[inline(always)]
    fn weigh<V: Vector>(&self, zero: V, x: &[V::Real], operand: &mut [V::Real], weights: &mut Scores<V::Real>) {
        let [queries, keys, ..] = self.rows();
        self.dot_products((x, keys), (x, queries), operand, weights.numbers);
        let mask = self.sizes.window.map(|window| Mask { window, lead: self.queries.start - self.keys.start });
        weights.softmax(zero, self.sizes.scale(zero), mask);
    }
}

/// The numbers after any dropout, which needs as many in `spare`.
#[inline(always)]
fn dropped<'a, T>(dropout: Dropout<T>, part: usize, numbers: &'a [T], spare: &'a mut [T]) -> &'a [T] {
    let Some(dropout) = dropout else { return numbers };
    dropout(part, numbers, &mut spare[..numbers.len()]);
    &spare[..numbers.len()]
}

kernel! {
    /// Attends over each sequence of a batch. It needs one block of scores, and another for dropout.
    pub fn attend(plan: Attention, dropout: Dropout<T>, x: &[T], scratch: &mut [T], y: &mut [T]) = attended
}

kernel! {
    /// The backward pass of [`attend`]. It needs one more block of scores.
    pub fn attend_backward(plan: Attention, dropout: Dropout<T>, x_dy: [&[T]; 2], scratch: &mut [T], dx: &mut [T]) = slopes
}

#[inline(always)]
fn attended<V: Vector>(
    zero: V,
    plan: impl Plan<Attention>,
    dropout: Dropout<V::Real>,
    x: &[V::Real],
    scratch: &mut [V::Real],
    y: &mut [V::Real],
) {
    let (operand, scratch) = scratch.split_at_mut(plan.get().operand_len());
    for block in plan.get().blocks(x.len()) {
        let ([_, _, values, outputs], mut spare) = (block.rows(), &mut *scratch);
        let mut weights = block.split_scores(&mut spare);
        block.weigh(zero, x, operand, &mut weights);
        let kept = dropped(dropout, block.number, weights.numbers, spare);
        block.mix(zero, (kept, [1, block.width()]), (x, values), operand, (y, outputs), Start::ZERO);
    }
}

#[inline(always)]
fn slopes<V: Vector>(
    zero: V,
    plan: impl Plan<Attention>,
    dropout: Dropout<V::Real>,
    [x, dy]: [&[V::Real]; 2],
    scratch: &mut [V::Real],
    dx: &mut [V::Real],
) {
    let (operand, scratch) = scratch.split_at_mut(plan.get().operand_len());
    fill_zeroes(dx);
    for block in plan.get().blocks(x.len()) {
        let ([queries, keys, values, outputs], mut spare) = (block.rows(), &mut *scratch);
        let (for_each_query, for_each_key) = ([1, block.width()], [block.width(), 1]);
        let mut weights = block.split_scores(&mut spare);
        block.weigh(zero, x, operand, &mut weights);

        // dv = Pᵀ dy
        let kept = dropped(dropout, block.number, weights.numbers, spare);
        block.mix(zero, (kept, for_each_key), (dy, outputs), operand, (dx, values), Start::Existing);

        // dP = dy vᵀ, and then dS in the place of P
        let gradient = block.split_scores(&mut spare).numbers;
        block.dot_products((x, values), (dy, outputs), operand, gradient);
        weights.softmax_backward(zero, plan.get().scale(zero), dropped(dropout, block.number, gradient, spare));

        // dq = dS k and dk = dSᵀ q
        block.mix(zero, (weights.numbers, for_each_query), (x, keys), operand, (dx, queries), Start::ZERO);
        block.mix(zero, (weights.numbers, for_each_key), (x, queries), operand, (dx, keys), Start::Existing);
    }
}
