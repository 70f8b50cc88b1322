// Chooses the kernel of a matrix product, its tiles, and how blocks share the depth.
#pragma once

#include <monofold/detail/matmul/tiling.hpp>
#include <monofold/detail/plan/access.hpp>
#include <monofold/detail/plan/launch.hpp>
#include <monofold/detail/plan/tuning.hpp>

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
  // A thread's share of the result, and how many threads lie side by side if the rows are few.
  int rows = 0;
  int columns = 0;
  int lanes = 0;
  int resident_blocks = 0;
  int64_t parts = 1;
  MatmulArguments arguments{};
  Launch launch{};

  bool has_few_rows() const { return lanes > 0; }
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
    const bool are_few = product.rows <= numbers.matmul_few_rows || product.windows != nullptr;
    are_few ? shape_few_rows() : shape_tiles();
    share_depth();
    place_subtrees();
  }

  const MatmulPlan& plan() const { return plan_; }

 private:
  // No kernel's static shared memory is larger, with what the driver keeps of each block's.
  static constexpr int kStaticBytes = 35 << 10;

  int64_t count_tiles(int rows, int columns) {
    MatmulArguments& call = plan_.arguments;
    call.row_tiles = ceil_div(product_.rows, rows);
    call.column_tiles = ceil_div(product_.columns, columns);
    return call.tasks = call.row_tiles * call.column_tiles * product_.batch.count;
  }

  void shape_tiles() {
    constexpr int kLarge = 128;
    const bool is_large = bytes_ == 4 && min(product_.rows, product_.columns) > kLarge / 2 &&
                          100 * count_tiles(kLarge, kLarge) >=
                              int64_t{numbers_.matmul_large_tiles} * gpu_.multiprocessors;
    if (!is_large) count_tiles(kLarge / 2, kLarge / 2);
    plan_.rows = plan_.columns = is_large ? 8 : 4;
    plan_.resident_blocks = is_large ? 1 : bytes_ == 4 ? 3 : 2;
    for (int* width : {&plan_.a.width, &plan_.b.width}) *width = min(*width, kVectorBytes / bytes_);
  }

  void shape_few_rows() {
    constexpr int kRegisterBytes = 8;  // of a thread, for each step of a run
    FactorPackets& b = plan_.b;
    plan_.rows = static_cast<int>(ceil_pow2(min<int64_t>(product_.rows, 32 / bytes_)));
    plan_.columns = min(kRegisterBytes / (b.width > 1 ? b.size : max(b.size, 4)), 16 / bytes_);
    plan_.a.width = plan_.a.along_lines ? min(plan_.a.width, kVectorBytes / bytes_) : 1;
    if (!b.along_lines) b.width = min(b.width, plan_.columns);
    // Threads that the depth has no run for take more columns.
    const int64_t groups = ceil_pow2(ceil_div(product_.depth, kProductRun));
    const int64_t wanted = ceil_pow2(ceil_div(product_.columns, plan_.columns));
    plan_.lanes = static_cast<int>(clamp<int64_t>(min(kMatmulThreads / groups, wanted), 8, 128));
    if (product_.windows != nullptr) plan_.lanes = static_cast<int>(clamp<int64_t>(wanted, 8, 32));
    plan_.resident_blocks = 2;
    count_tiles(plan_.rows, plan_.lanes * plan_.columns);
  }

  int64_t runs_at_once() const { return plan_.has_few_rows() ? kMatmulThreads / plan_.lanes : 1; }

  void share_depth() {
    constexpr int64_t kMostRuns = 1 << 24;  // for 32-bit positions
    MatmulArguments& call = plan_.arguments;
    const int64_t all = max<int64_t>(ceil_div(product_.depth, kProductRun), 1);
    const int64_t blocks = int64_t{numbers_.matmul_blocks} * gpu_.multiprocessors;
    int64_t runs = min(ceil_pow2(all), kMostRuns);
    while (call.tasks * ceil_div(all, runs) < blocks &&
           runs / 2 >= numbers_.matmul_least_runs * runs_at_once()) {
      runs /= 2;
    }
    plan_.parts = ceil_div(all, runs);
    call.part_depth = runs * kProductRun;
    call.tasks *= plan_.parts;
  }

  void place_subtrees() {
    MatmulArguments& call = plan_.arguments;
    const int in_registers = plan_.has_few_rows() ? 0 : 1;  // Tiles add up pairs of runs.
    const int heights =
        max(floor_log2(call.part_depth / kProductRun / runs_at_once()) - in_registers, 0);
    const int each = plan_.rows * plan_.columns * bytes_ * kMatmulThreads;
    const int room = max(gpu_.block_shared_bytes / plan_.resident_blocks - kStaticBytes, 0);
    call.shared_heights = min(heights, min(room / each, numbers_.matmul_shared_heights));
    call.scratch_heights = heights - call.shared_heights;
    // Each block has scratch of its own, so no more start than can run.
    const int64_t most = call.scratch_heights > 0 ? plan_.resident_blocks * gpu_.multiprocessors
                                                  : highest<int32_t>();
    const int64_t blocks = min(call.tasks, most);
    plan_.launch = {blocks,
                    kMatmulThreads,
                    1,
                    {0, 0, blocks * call.scratch_heights * each},
                    call.shared_heights * each};
  }

  const Product& product_;
  int bytes_;
  const GpuFacts& gpu_;
  const Tuning& numbers_;
  MatmulPlan plan_;
};

}  // namespace monofold::detail
