//! The thresholds of the passes. They were set on the workloads of bench/, on two cores of Zen 3 and
//! of Zen 4. Costs are in the unit of [`crate::Machine::cost`].

/// Which operands of a product are stored anew.
pub mod packing {
    /// A line of f32. It holds whole vectors of any machine, and a wider tile reads several panels.
    pub const SHARED_PANEL_COLUMNS: usize = 16;
    /// Products with fewer multiplications are left as they are.
    pub const LEAST_MULTIPLICATIONS: usize = 512;
    /// With fewer rows, an operand is read about once, so packing it for each call would cost more
    /// than it saves.
    pub const ROWS_THAT_REPAY_A_TRANSPOSE: usize = 4;
    pub const ROWS_THAT_REPAY_A_COPY: usize = 48;
    pub const COLUMNS_THAT_REPAY_A_COPY: usize = 128;
    /// An offset of the bytes costs a pass over the other operand.
    pub const ROWS_THAT_REPAY_A_SUM: usize = 32;
    /// Up to so many rows read the right operand once, which memory delivers faster as several streams.
    pub const MOST_STREAMING_ROWS: usize = 3;
    /// They fetch each stream so far ahead.
    pub const FETCHED_BYTES: usize = 512;
    /// A smaller operand may well be in the first-level cache.
    pub const LEAST_FETCHED_BYTES: usize = 48 << 10;
    /// A smaller operand does not repay a second copy of the loops, for open rows that turn out few.
    pub const LEAST_STREAMED_BYTES: usize = 128 << 10;
    /// Addresses that are a multiple of this apart crowd into a few sets of the cache.
    pub const FAR_STEP_BYTES: usize = 1024;
    /// What keeps panels that are read side by side out of one set.
    pub const PANEL_GAP_BYTES: usize = 448;
    /// A gap would add much to a shorter panel.
    pub const LEAST_GAPPED_BYTES: usize = 8 << 10;
    /// A shorter part of a sum does not pay for storing its result.
    pub const LEAST_PARTIAL_DEPTH: usize = 128;
    pub const MOST_PARTIAL_SUMS: usize = 1 << 20;
    /// Only so many multiplications repay the zeros that make terms go in pairs.
    pub const LEAST_PADDED_MULTIPLICATIONS: usize = 1 << 12;
    /// A copy of an operand that is read less often costs more than the pairs save.
    pub const READS_THAT_REPAY_PADDING: usize = 8;
    /// A longer sum is padded to fours.
    pub const MOST_PAIRED_DEPTH: usize = 32;
    /// The terms in a piece of a very long sum, whose panels then stay in the cache.
    pub const SUM_PIECE: usize = 768;
    /// With fewer rows or columns, the operands are read about once, and need no pieces.
    pub const LEAST_PIECE_SIDE: usize = 32;
}

/// The loops of a product.
pub mod products {
    /// So many independent sums hide the latency of a multiply-add.
    pub const ACCUMULATORS: usize = 8;
    /// The steps of a sum in one turn of its loop.
    pub const UNROLLING: usize = 4;
    /// A row of a window with up to so many taps is unrolled whole.
    pub const MOST_TAPS: usize = 5;
    /// An accumulator gets a copy for every so many terms.
    pub const TERMS_FOR_A_COPY: usize = 8;
    /// With so many tiles one above another, a small right operand is read whole for each.
    pub const LEAST_TILES_IN_A_COLUMN: usize = 8;
    pub const LEAST_TILES_IN_A_TASK: usize = 4;
    /// With fewer rows in a block, reading the right operand again for each would be the limit.
    pub const LEAST_BLOCK_ROWS: usize = 144;
    /// Blocks of rows are made smaller until there are so many tasks.
    pub const LEAST_TASKS: usize = 16;
    /// A shorter sum ends before the lines of its tile could arrive.
    pub const LEAST_DEPTH_TO_FETCH: usize = 32;
    /// A longer sum is parted from a tail that would halve its lanes.
    pub const MOST_DEPTH_AT_HALF_WIDTH: usize = 16;
    /// With fewer rows, vectors are as fast as matrix registers.
    pub const LEAST_MATRIX_ROWS: usize = 6;
    /// The rows that one turn of a loop takes, when matrix registers have left only the tail to do.
    pub const ROWS_OF_A_TAIL: usize = 2;
    /// What one step of them costs, and moving their sums, in words that vectors add in that time.
    pub const MATRIX_STEP_COST: usize = 2;
    pub const MATRIX_TRANSFER_COST: usize = 8;
}

/// How many terms of floats one accumulator takes.
pub mod sums {
    pub const MOST_SERIAL_TERMS: usize = 2048;
    /// Ending a block of this many costs a product a few parts in a thousand.
    pub const BLOCK_TERMS: usize = 1024;
    /// A matrix of sums cannot be blocked, so a longer sum is left to vectors.
    pub const MOST_MATRIX_TERMS: usize = 1 << 15;
    pub const MOST_SCANNED_TERMS: usize = 1024;
    /// A scan hands the rounding error of its total on to the next block, so short ones cost nothing.
    pub const COMPENSATED_BLOCK: usize = 256;
}

/// The blocks of a sum that have one scale.
pub mod blocks {
    /// Shorter blocks would spend most of their time on their scales.
    pub const SHORTEST: usize = 16;
    pub const USUAL: usize = 32;
    /// A longer one is cut, so that its integers stay exact in f32.
    pub const LONGEST: usize = 256;
    /// One row reads its codes in so many streams. From beyond the cache that is 1.5 times as fast as one.
    pub const STREAMS: usize = 4;
    /// So many products of a byte and four bits fit the halves of a lane.
    pub const MOST_SMALL_BYTES: usize = 32;
}

pub mod attention {
    /// Less is not worth a kernel of this size.
    pub const LEAST_MULTIPLICATIONS: usize = 1 << 12;
    /// A tile's queries and averages of more features would leave the first-level cache.
    pub const MOST_FEATURES: usize = 512;
    /// The ops and moves between the first product and the softmax.
    pub const MOST_SCORE_OPS: usize = 48;
    /// The vectors of queries in a tile.
    pub const QUERY_VECTORS: usize = 2;
    /// Their weights for so many keys, and a strip of those keys' values, fit the first-level cache.
    pub const KEY_BLOCK: usize = 96;
    /// The keys whose masks a few rows test at once.
    pub const THIN_RUN: usize = 32;
    /// Keys that are a multiple of so many elements apart crowd into a few sets of the cache, and so
    /// many queries repay storing them together.
    pub const CROWDING_STRIDE: u64 = 128;
    pub const QUERIES_THAT_REPAY_A_COPY: usize = 96;
}

pub mod winograd {
    /// With fewer features on either side, the transforms cost more than they save.
    pub const LEAST_FEATURES: usize = 16;
    pub const LEAST_MULTIPLICATIONS: usize = 1 << 22;
    /// The time to transform an element, and to fetch a byte of weights, in multiplications.
    pub const TRANSFORM_COST: usize = 20;
    pub const FETCH_COST: usize = 3;
    /// Transformed weights are larger. Past this size they may grow only by the smaller tiles' 16/9.
    pub const MOST_GROWN_BYTES: usize = 4 << 20;
    /// Guarded weights are kept in both forms. Large ones must meet a tile for every so many features.
    pub const FEATURES_FOR_A_TILE: usize = 8;
    /// The tiles in a group that a thread takes, and the number of groups.
    pub const LEAST_GROUP: usize = 48;
    pub const MOST_GROUPS: usize = 16;
    /// Transforms of so many bytes are made in bands of about the second number.
    pub const LEAST_BANDED_BYTES: usize = 48 << 20;
    pub const BAND_BYTES: usize = 12 << 20;
}

/// The pieces of a huge tensor between two products.
pub mod chunks {
    /// Smaller chunks lose more to copying their inputs than they gain from the cache.
    pub const CHUNK_BYTES: usize = 2 << 20;
    pub const HUGE_BYTES: usize = CHUNK_BYTES * 3 / 2;
    /// Each chunk of rows reads all of the other operand, so it grows with that, up to this size.
    pub const MOST_CHUNK_BYTES: usize = 4 << 20;
    pub const LEAST_ROW_CHUNKS: usize = 4;
    /// With fewer rows, reading the products' other operands for each chunk would be the limit.
    pub const LEAST_ROWS: usize = 48;
}

pub mod reductions {
    /// The length of a piece of a contiguous reduction.
    pub const ROW_PIECE: usize = 4096;
    /// A reduction across rows reads one stream for each, and a cache set holds only so many.
    pub const STREAMS: usize = 8;
    /// Rows up to this long are read as a single stream, in pieces of so many.
    pub const SHORT_ROW_BYTES: usize = 512;
    pub const SHORT_ROWS_IN_A_PIECE: usize = 256;
    /// A longer row is shared between threads, so its reduction ends a kernel.
    pub const LONGEST_SERIAL_ROW: usize = 1 << 15;
    /// A reduction of so few elements is written out wherever it is used.
    pub const MOST_UNROLLED_ELEMENTS: usize = 4;
    /// A window of up to this cost is unrolled, and one of the second if its results fit one vector.
    pub const MOST_UNROLLED_COST: usize = 40;
    pub const MOST_UNROLLED_ONCE: usize = 160;
    /// What passes over a row keep for each other. More would leave the cache, and is computed again.
    pub const MOST_KEPT_BYTES: usize = 256 << 10;
    /// Up to this cost, computing an element again is quicker than keeping it.
    pub const MOST_REPEATED_COST: usize = 2;
    /// The vectors in a row that needs no loop, and in one that repays work before and after its loop.
    pub const SHORT_ROW_VECTORS: usize = 2;
    pub const LONG_ROW_VECTORS: usize = 8;
    /// An argmax of fewer vectors takes its elements one by one.
    pub const LEAST_CHOOSING_VECTORS: usize = 4;
    pub const LEAST_CHAINS: usize = 2;
    pub const MOST_MINGLED_ROWS: usize = 4;
    /// Rows overlap in blocks of up to so many, and there are at least so many blocks.
    pub const OVERLAPPED_ROWS: usize = 32;
    /// So many chains of a scan hide the latency of an addition.
    pub const SCAN_CHAINS: usize = 4;
}

pub mod sorting {
    /// A top-k kernel inserts each new element among the k so far. For more, a network is quicker, and
    /// for more than the second number any sort.
    pub const MOST_ALWAYS_INSERTED: usize = 16;
    pub const MOST_INSERTED: usize = 96;
    /// A top-k first chooses among blocks if those, and their number over k, are at least this.
    pub const LEAST_BLOCK: usize = 4;
    /// Up to this length, rows that no network takes are sorted side by side, by exchanging neighbours.
    pub const MOST_EXCHANGED: usize = 64;
    pub const EXCHANGE_COST: usize = 8;
    /// A shorter row would be mostly padding in the network, and does not repay packing its keys.
    pub const LEAST_NETWORK_ROW: usize = 16;
    /// The vectors that go through all the stages among them without leaving the registers.
    pub const BLOCK_VECTORS: usize = 4;
    /// A top-k kernel tests so many vectors at once.
    pub const SKIPPED_VECTORS: usize = 2;
    /// The cost of an element in a pass of a merge sort, and of the insertions of a row over k * k.
    pub const MERGE_COST: usize = 20;
    pub const INSERTION_COST: usize = 16;
}

pub mod fusion {
    /// Bounds the time to compile a kernel, and the depth of the walk that emits it.
    pub const MOST_OPS: usize = 256;
    /// An expression of this cost is computed again rather than stored, up to so many times.
    pub const TRIVIAL_COST: usize = 3;
    pub const MOST_COPIES: usize = 4;
    /// A tensor with fewer elements is held in scalar registers, as is one with up to the second
    /// number if its rows are shorter than half the first.
    pub const LEAST_VECTOR: usize = 8;
    pub const MOST_SCALARS: usize = 16;
    /// The most operations that a tiny reduction or product may unroll into, and a reduction with enough
    /// results for half a vector.
    pub const MOST_SCALAR_WORK: usize = 48;
    pub const MOST_SCALAR_COLUMN_WORK: usize = 24;
    /// So many tiny elements, at so much for each, repay a kernel that computes them side by side.
    pub const LEAST_DEAR_ELEMENTS: usize = 3;
    pub const LEAST_DEAR_COST: usize = 100;
    /// A user that cannot tell the pieces of a concatenation apart computes them all.
    pub const MOST_FUSED_PIECES: usize = 4;
    /// A kernel has a loop nest for each piece, so a wider concatenation is made in stages.
    pub const MOST_PIECES: usize = 64;
    /// Work that is repeated along a shorter row than this is better done beforehand, with vectors.
    pub const LEAST_ROW: usize = 8;
    /// More ops that widen a weight would crowd a product's innermost loop.
    pub const MOST_WIDENING_OPS: usize = 6;
}

/// The loops of element-wise work.
pub mod loops {
    /// The costs of a body up to which it is unrolled.
    pub const TINY_BODY: usize = 12;
    pub const CHEAP_BODY: usize = 24;
    pub const DEAR_BODY: usize = 200;
    /// A dear body waits for its own results, and that costs more than spills. So many elements repay compiling it
    /// as often as a cheap one.
    pub const LONG_MAP: usize = 1 << 18;
    pub const DEAREST_BODY: usize = 2000;
    /// An axis up to this long wastes most of a vector, and one of the second length does not.
    pub const SHORT_AXIS: usize = 4;
    pub const LONG_AXIS: usize = 16;
    /// A transpose follows this many cache lines at a time. Rows a power of two apart share a set,
    /// and a first-level cache has no more ways.
    pub const LINES_AT_ONCE: usize = 8;
    /// How many elements it follows them for.
    pub const CROSSING_BLOCK: usize = 64;
    /// Where most accesses are not transposed, long runs of those matter more.
    pub const CONTIGUOUS_RUN: usize = 128;
    pub const CONTIGUOUS_FOR_EACH_OTHER: usize = 3;
    /// The vectors in a tile of a transpose, and of a scatter's window.
    pub const MOST_CROSSING_VECTORS: usize = 2;
    pub const SCATTERED_VECTORS: usize = 2;
    /// What an element costs more for each access that is not contiguous, and for a lookup.
    pub const SCATTERED_COST: f64 = 2.0;
    pub const GATHERED_COST: f64 = 3.0;
    /// The same for each element of a stride that is short enough for shuffles.
    pub const SPACED_COST: f64 = 0.3;
    /// What it costs more to move part of a vector of narrow elements.
    pub const PARTIAL_NARROW_COST: f64 = 3.0;
    /// Threads take at least so many bytes of a scatter's window.
    pub const SCATTERED_BYTES: usize = 512;
    /// Each part of a nest between the edges of pads is a copy of the body. These bound their number
    /// and their cost together.
    pub const MOST_BOXES: usize = 32;
    pub const MOST_BOXED_COST: usize = 4096;
}

pub mod tasks {
    /// Less work than this takes about as long as waking the other threads.
    pub const LEAST_COST: usize = 24_000;
    /// What memory adds to the cost of a stored vector, the cost of a copied one, and of one that
    /// Winograd's transform takes.
    pub const STORE_COST: usize = 2;
    pub const COPY_COST: usize = 4;
    pub const MIX_COST: usize = 8;
    /// A kernel seeks a task for each least cost that it has, but between these numbers of them.
    pub const ENOUGH: usize = 64;
    pub const PLENTY: usize = 1024;
    /// A scatter of so many updates goes to up to so many partial results, one for every so many
    /// updates of an element, and at least two.
    pub const LEAST_PARTED_UPDATES: usize = 1 << 16;
    pub const MOST_PARTIAL_SCATTERS: usize = 8;
    pub const UPDATES_FOR_AN_ELEMENT: usize = 8;
    /// The elements in a task that is part of a long row.
    pub const ROW_PART: usize = 2048;
}

pub mod memory {
    /// Threads seldom divide a smaller tensor.
    pub const DIVIDED_BYTES: usize = 64 << 10;
    /// A line more for each unit of an open size would add much to a smaller slot.
    pub const LEAST_STAGGERED_BYTES: usize = 1024;
    /// How much an arena may grow so that threads keep their parts of it.
    pub const SPARE_BYTES: usize = 8 << 20;
    /// Open slots share bins if they are at least this part of the largest, and fit so many bins.
    pub const BINNED_PART: usize = 64;
    pub const MOST_BINS: usize = 24;
    /// Bins must save this part of an arena, both for the usual sizes and for so many times those.
    pub const LEAST_SAVED_PART: i64 = 5;
    pub const LARGE_SCALE: usize = 8;
    /// Giving back the pages of a smaller input is not worth a system call.
    pub const LEAST_RELEASED_BYTES: usize = 64 << 10;
    /// Work on weights is kept if its result is no larger than its sources, give or take this.
    pub const SLACK_BYTES: usize = 64 << 10;
    /// Longer work on weights is done again for each version of a model.
    pub const MOST_RECIPE_STEPS: usize = 1024;
    /// A loop of up to so many nodes is compiled twice, if that saves copying so much in each step.
    pub const MOST_DOUBLED_NODES: usize = 24;
    pub const LEAST_ALTERNATED_BYTES: usize = 1024;
}

/// The code between kernels.
pub mod procedures {
    /// The values in a procedure. Cranelift's time for each grows with their number.
    pub const MOST_VALUES: usize = 1500;
    /// A loop body gains enough from its registers to be allowed more.
    pub const MOST_VALUES_IN_LOOP: usize = 6000;
    /// What any node takes from the fuel: a call, or the latency of a few scalar operations.
    pub const NODE_WORK: u64 = 16;
    /// The cost of a library call is unknown, so it is guessed from the elements that it writes.
    pub const LIBRARY_WORK: u64 = 256;
}
