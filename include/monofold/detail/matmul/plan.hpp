// Chooses the kernel of a matrix product, its tiles, and how blocks share the depth.
#pragma once

#include <monofold/detail/matmul/tiling.hpp>
#include <monofold/detail/plan/access.hpp>
#include <monofold/detail/plan/launch.hpp>
#include <monofold/detail/plan/tuning.hpp>

#include <span>

namespace monofold::detail {

// See Factor in task.cuh.
struct FactorPackets {
  FactorPackets(const Product& product, const Matrices& factor, int64_t lines)
      : size(size_of(factor.type)),
        along_lines(factor.step_stride == size ||
                    (factor.line_stride != size &&
                     std::abs(factor.step_stride) < std::abs(factor.line_stride))) {
    const int64_t inner = along_lines ? factor.step_stride : factor.line_stride;
    const int64_t starts = reinterpret_cast<int64_t>(factor.data) |
                           or_of(factor.batch_strides, 0, product.batch.rank) |
                           (along_lines ? factor.line_stride : factor.step_stride) |
                           (along_lines ? product.depth : lines) * size;
    // A window may start and end anywhere along a line.
    const bool is_dense = inner == size && (!along_lines || product.windows == nullptr);
    width = is_dense ? common_alignment(starts) / size : 1;
  }

  int size;
  bool along_lines;
  int width;
};

struct MatmulPlan {
  FactorPackets a;
  FactorPackets b;
  bool has_few_rows = false;
  // A thread's share of the result.
  int rows = 0;
  int columns = 0;
  int threads = 0;
  // So many threads lie side by side: in a tile, or in a team if the rows are few.
  int lanes = 0;
  // Teams that share the depth.
  int groups = 1;
  int resident_blocks = 0;
  int64_t parts = 1;
  MatmulArguments arguments{};
  Launch launch{};
};

class MatmulPlanner {
 public:
  MatmulPlanner(const Product& product, int working_bytes, const GpuFacts& gpu,
                const Tuning& numbers)
      : product_(product),
        bytes_(working_bytes),
        gpu_(gpu),
        numbers_(numbers),
        plan_{{product, product.a, product.rows}, {product, product.b, product.columns}} {
    plan_.arguments.product = product;
    plan_.has_few_rows = product.rows <= numbers.matmul_few_rows || product.windows != nullptr;
    plan_.has_few_rows ? plan_few_rows() : plan_tiles();
    place_subtrees();
  }

  const MatmulPlan& plan() const { return plan_; }

 private:
  struct TileShape {
    int side;  // of a thread's square
    int down;
    int across;
    int resident_blocks;
    double time;  // of a run, if the multiprocessor is full

    int rows() const { return side * down; }
    int columns() const { return side * across; }
  };

  int64_t tiles_of(int rows, int columns) const {
    return ceil_div(product_.rows, rows) * ceil_div(product_.columns, columns) *
           product_.batch.count;
  }

  void make_tasks(int rows, int columns, int64_t part_runs) {
    MatmulArguments& call = plan_.arguments;
    call.row_tiles = ceil_div(product_.rows, rows);
    call.column_tiles = ceil_div(product_.columns, columns);
    call.part_depth = part_runs * kProductRun;
    plan_.parts = ceil_div(runs_, part_runs);
    call.tasks = tiles_of(rows, columns) * plan_.parts;
  }

  // A wave of blocks that is not full takes nearly as long as one that is. Parts make the waves
  // shorter, but their results are written, and read by a second kernel. The unit is a large
  // tile's run.
  double time_of(const TileShape& shape, int64_t part_runs) const {
    constexpr double kLaunch = 1.5;
    constexpr double kElement = 1.2e-6;
    const int64_t tiles = tiles_of(shape.rows(), shape.columns());
    const int64_t parts = ceil_div(runs_, part_runs);
    const int64_t longest = min(part_runs, runs_);
    const int64_t each = ceil_div(ceil_div(tiles * runs_, longest), gpu_.multiprocessors);
    const double turns = each < shape.resident_blocks
                             ? static_cast<double>(each) + 0.2
                             : static_cast<double>(round_up(each, shape.resident_blocks));
    const auto written = static_cast<double>(parts * tiles * shape.rows() * shape.columns());
    return turns * static_cast<double>(longest + 1) * shape.time +
           (parts > 1 ? kLaunch + kElement * written : 0);
  }

  void plan_tiles() {
    constexpr int kMostWaves = 4;
    const TileShape shapes[] = {
        {4, 16, 16, bytes_ == 4 ? 3 : 2, numbers_.matmul_small_tile_time / 100.0},
        {8, 16, 8, 2, 1}};
    const TileShape* best = shapes;
    int64_t best_runs = most_runs_;
    for (const TileShape& shape : std::span(shapes, bytes_ == 4 ? 2 : 1)) {
      const int64_t most_parts = int64_t{kMostWaves} * numbers_.matmul_blocks *
                                 gpu_.multiprocessors * shape.resident_blocks /
                                 tiles_of(shape.rows(), shape.columns());
      int64_t runs = most_runs_;
      do {
        if (time_of(shape, runs) < time_of(*best, best_runs)) best = &shape, best_runs = runs;
        runs /= 2;
      } while (runs >= max(numbers_.matmul_least_runs, 1) && ceil_div(runs_, runs) <= most_parts);
    }
    make_tasks(best->rows(), best->columns(), best_runs);
    plan_.rows = plan_.columns = best->side;
    plan_.threads = best->down * best->across;
    plan_.lanes = best->across;
    plan_.resident_blocks = best->resident_blocks;
    static_bytes_ = 2 * kMatmulStepBytes * (best->rows() + best->columns() + 2 * kStepPadding);
    for (int* width : {&plan_.a.width, &plan_.b.width}) *width = min(*width, kVectorBytes / bytes_);
  }

  void plan_few_rows() {
    constexpr int kLeastLanes = 8;
    plan_.rows = static_cast<int>(ceil_pow2(min<int64_t>(product_.rows, 32 / bytes_)));
    plan_.columns = plan_.b.size == 8 ? 1 : 2;
    plan_.a.width = plan_.a.along_lines ? min(plan_.a.width, kVectorBytes / bytes_) : 1;
    const auto stage_bytes = [&](int threads, int lanes) {
      return few_rows_stage_bytes(threads, lanes, plan_.rows * bytes_,
                                  plan_.columns * plan_.b.size);
    };
    plan_.threads = stage_bytes(256, kLeastLanes) <= gpu_.block_shared_bytes ? 256 : 128;
    plan_.resident_blocks = kFewRowsThreads / plan_.threads;
    // Teams that the depth has no run for take more columns. So do all, while the GPU stays full.
    const int64_t blocks = int64_t{numbers_.matmul_blocks} * gpu_.multiprocessors;
    const int64_t wanted = ceil_pow2(ceil_div(product_.columns, plan_.columns));
    auto abreast =
        static_cast<int>(max<int64_t>(min(plan_.threads / most_runs_, wanted), kLeastLanes));
    while (abreast < min<int64_t>(wanted, kWarpSize) &&
           (product_.windows != nullptr ||
            2 * tiles_of(plan_.rows, 2 * abreast * plan_.columns) >= 3 * blocks)) {
      abreast *= 2;
    }
    plan_.lanes = min(abreast, kWarpSize);
    plan_.groups = plan_.threads / abreast;
    stage_bytes_ = stage_bytes(plan_.threads, plan_.lanes);
    int64_t runs = most_runs_;
    while (tiles_of(plan_.rows, abreast * plan_.columns) * ceil_div(runs_, runs) < blocks &&
           runs / 2 >= int64_t{numbers_.matmul_least_runs} * plan_.groups) {
      runs /= 2;
    }
    make_tasks(plan_.rows, abreast * plan_.columns, runs);
  }

  void place_subtrees() {
    MatmulArguments& call = plan_.arguments;
    const int in_registers = plan_.has_few_rows ? 0 : 1;  // Tiles add up pairs of runs.
    const int heights =
        max(floor_log2(call.part_depth / kProductRun / plan_.groups) - in_registers, 0);
    const int each = plan_.rows * plan_.columns * bytes_ * plan_.threads;
    constexpr int kDriversBytes = 512;  // of a block's shared memory, about
    const int share = gpu_.block_shared_bytes / plan_.resident_blocks - kDriversBytes;
    const int room = max(share - static_bytes_ - stage_bytes_, 0);
    call.shared_heights = min(heights, min(room / each, numbers_.matmul_shared_heights));
    call.scratch_heights = heights - call.shared_heights;
    // Each block has scratch of its own, so no more start than can run.
    const int64_t most = call.scratch_heights > 0 ? plan_.resident_blocks * gpu_.multiprocessors
                                                  : highest<int32_t>();
    const int64_t blocks = min(call.tasks, most);
    plan_.launch = {blocks,
                    plan_.threads,
                    1,
                    {0, 0, blocks * call.scratch_heights * each},
                    stage_bytes_ + call.shared_heights * each};
  }

  const Product& product_;
  int bytes_;
  const GpuFacts& gpu_;
  const Tuning& numbers_;
  MatmulPlan plan_;
  const int64_t runs_ = max<int64_t>(ceil_div(product_.depth, kProductRun), 1);
  // Of a part, so that positions have 32 bits.
  const int64_t most_runs_ = min<int64_t>(ceil_pow2(runs_), 1 << 24);
  int static_bytes_ = 0;
  int stage_bytes_ = 0;
};

}  // namespace monofold::detail
