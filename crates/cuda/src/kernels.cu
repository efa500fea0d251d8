// Tiles of map(offset(x) + offset(y) + x . y) over rows that are already centred and scaled.
// `cargo xtask ptx` compiles this file to kernels.ptx, which is what ships.
//
// Every routine either stores its values (`weights` is null) or adds their weighted sums in f64.
// No sum uses atomics, so results repeat exactly.

constexpr int TILE = 128;    // rows and columns of a block's tile
constexpr int STEP = 8;      // coordinates staged in shared memory at once
constexpr int EXP2 = -1;     // `map` is this, TANH, or a power
constexpr int TANH = -2;

__device__ inline float power_of_two(float x) {
    float result;
    asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(result) : "f"(x));
    return result;
}
__device__ inline double power_of_two(double x) { return exp2(x); }

template <typename T>
__device__ __noinline__ T rarely_mapped(T sum, int map) {
    if (map == TANH) return tanh(sum);
    T power = 1;
    for (; map > 0; map >>= 1, sum *= sum) {
        if (map & 1) power *= sum;
    }
    return power;
}

template <typename T>
__device__ inline T mapped(T sum, int map) {
    return map == EXP2 ? power_of_two(sum) : rarely_mapped(sum, map);
}

template <typename T>
struct __align__(16) Four {
    T at[4];
};

// 256 threads hold 8 x 8 values each. `depth` is a multiple of STEP. Blocks that differ in y share
// out the columns, and each writes its own row of `sums`.
template <typename T>
__device__ void dense(const T* values, const T* offsets, int depth, int map, const unsigned* rows,
                      int row_count, const unsigned* columns, int column_count,
                      const double* weights, double* sums, T* block) {
    __shared__ Four<T> left[STEP][TILE / 4 + 1], right[STEP][TILE / 4 + 1];
    const int across = threadIdx.x % 16, down = threadIdx.x / 16, top = blockIdx.x * TILE;
    const int staged = threadIdx.x / 2, half = threadIdx.x % 2 * 4;
    // A thread's i-th row or column: two groups of four, which keeps shared loads conflict-free.
    auto place = [](int thread, int i) { return i / 4 * 64 + thread * 4 + i % 4; };
    const T* row = values + (size_t)rows[min(top + staged, row_count - 1)] * depth + half;
    double totals[8] = {};
    for (int first = blockIdx.y * TILE; first < column_count; first += gridDim.y * TILE) {
        const T* column = values + (size_t)columns[min(first + staged, column_count - 1)] * depth + half;
        T tile[8][8] = {};
        Four<T> next_row = *(const Four<T>*)row, next_column = *(const Four<T>*)column;
        for (int start = 0; start < depth; start += STEP) {
            __syncthreads();
            for (int k = 0; k < 4; k++) {
                left[half + k][staged / 4].at[staged % 4] = next_row.at[k];
                right[half + k][staged / 4].at[staged % 4] = next_column.at[k];
            }
            __syncthreads();
            if (start + STEP < depth) {
                next_row = *(const Four<T>*)(row + start + STEP);
                next_column = *(const Four<T>*)(column + start + STEP);
            }
#pragma unroll
            for (int k = 0; k < STEP; k++) {
                const Four<T> x[2] = {left[k][down], left[k][down + 16]};
                const Four<T> y[2] = {right[k][across], right[k][across + 16]};
#pragma unroll
                for (int i = 0; i < 64; i++) tile[i / 8][i % 8] += x[i / 32].at[i / 8 % 4] * y[i % 8 / 4].at[i % 4];
            }
        }
        T column_offsets[8], factors[8];
#pragma unroll
        for (int j = 0; j < 8; j++) {
            const int at = first + place(across, j);
            column_offsets[j] = offsets[columns[min(at, column_count - 1)]];
            factors[j] = weights && at < column_count ? (T)weights[at] : 0;
        }
#pragma unroll
        for (int i = 0; i < 8; i++) {
            const int own = top + place(down, i);
            const T offset = offsets[rows[min(own, row_count - 1)]];
            T sum = 0;
#pragma unroll
            for (int j = 0; j < 8; j++) {
                const int at = first + place(across, j);
                const T value = mapped(tile[i][j] + (offset + column_offsets[j]), map);
                sum += factors[j] * value;
                if (!weights && own < row_count && at < column_count) block[(size_t)own * column_count + at] = value;
            }
            totals[i] += sum;
        }
    }
    if (!weights) return;
#pragma unroll
    for (int i = 0; i < 8; i++) {
        for (int distance = 8; distance > 0; distance /= 2) totals[i] += __shfl_xor_sync(~0u, totals[i], distance);
        const int own = top + place(down, i);
        if (across == 0 && own < row_count) sums[(size_t)blockIdx.y * row_count + own] = totals[i];
    }
}

// Writes up to TILE sparse rows side by side into `panel`, or erases them again. One block a row.
template <typename T>
__device__ void spread(const T* values, const size_t* starts, const unsigned* indices,
                       const unsigned* columns, int erase, T* panel) {
    const unsigned row = columns[blockIdx.x];
    for (size_t at = starts[row] + threadIdx.x; at < starts[row + 1]; at += blockDim.x) {
        panel[(size_t)indices[at] * TILE + blockIdx.x] = erase ? 0 : values[at];
    }
}

// One warp walks one sparse row across the panel of the columns from `first` on.
template <typename T>
__device__ void sparse(const T* values, const T* offsets, const size_t* starts,
                       const unsigned* indices, const T* panel, int first, int map,
                       const unsigned* rows, int row_count, const unsigned* columns,
                       int column_count, const double* weights, double* sums, T* block) {
    const int own = blockIdx.x * (blockDim.x / 32) + threadIdx.x / 32, lane = threadIdx.x % 32;
    if (own >= row_count) return;
    const unsigned row = rows[own];
    T dots[4] = {};
#pragma unroll 4
    for (size_t at = starts[row]; at < starts[row + 1]; at++) {
        const Four<T> others = ((const Four<T>*)panel)[(size_t)indices[at] * 32 + lane];
        for (int j = 0; j < 4; j++) dots[j] += values[at] * others.at[j];
    }
    double total = 0;
    for (int j = 0, at = first + 4 * lane; j < 4 && at < column_count; j++, at++) {
        const T value = mapped(dots[j] + (offsets[row] + offsets[columns[at]]), map);
        if (weights) total += weights[at] * value;
        else block[(size_t)own * column_count + at] = value;
    }
    for (int distance = 16; distance > 0; distance /= 2) total += __shfl_xor_sync(~0u, total, distance);
    if (weights && lane == 0) sums[own] = (first ? sums[own] : 0) + total;
}

#define ENTRY_POINTS(T, BLOCKS)                                                                    \
    extern "C" __global__ void __launch_bounds__(256, BLOCKS) dense_##T(                           \
        const T* values, const T* offsets, int depth, int map, const unsigned* rows, int row_count, \
        const unsigned* columns, int column_count, const double* weights, double* sums, T* block) { \
        dense(values, offsets, depth, map, rows, row_count, columns, column_count, weights, sums, block); \
    }                                                                                              \
    extern "C" __global__ void spread_##T(const T* values, const size_t* starts,                   \
        const unsigned* indices, const unsigned* columns, int erase, T* panel) {                   \
        spread(values, starts, indices, columns, erase, panel);                                    \
    }                                                                                              \
    extern "C" __global__ void sparse_##T(const T* values, const T* offsets, const size_t* starts, \
        const unsigned* indices, const T* panel, int first, int map, const unsigned* rows,         \
        int row_count, const unsigned* columns, int column_count, const double* weights,           \
        double* sums, T* block) {                                                                  \
        sparse(values, offsets, starts, indices, panel, first, map, rows, row_count, columns,      \
               column_count, weights, sums, block);                                                \
    }

ENTRY_POINTS(float, 2)
ENTRY_POINTS(double, 1)

extern "C" __global__ void narrow(const double* wide, float* single, size_t count) {
    const size_t at = (size_t)blockIdx.x * blockDim.x + threadIdx.x;
    if (at < count) single[at] = (float)wide[at];
}

// Adds the later rows of `sums` to the first.
extern "C" __global__ void fold(double* sums, int row_count, int parts) {
    const int at = blockIdx.x * blockDim.x + threadIdx.x;
    for (int part = 1; part < parts && at < row_count; part++) sums[at] += sums[(size_t)part * row_count + at];
}
