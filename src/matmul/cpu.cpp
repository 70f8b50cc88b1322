// A task takes a block of the result through the whole depth, a subtree of runs at a time. For
// each, a panel of `b` stays in the first-level cache while the block's rows of `a` pass.
#include <atomic>
#include <memory>

#include "matmul/cpu_blocking.hpp"
#include "runtime/cpu/allocating.hpp"
#include "runtime/cpu/box.hpp"
#include "runtime/cpu/prefetch.hpp"

namespace monofold::detail::cpu {
namespace {

using monofold_simd::Lines;

// Lines of any strides.
struct Rectangle {
  char* first;
  int lines;
  int width;
  int64_t line_stride;
  int64_t stride;
  DType type;
};

void convert_lines(DType from_type, const Lines& from, DType to_type, const Lines& to, int lines,
                   int width) {
  const auto vectors = moves().convert[static_cast<int>(from_type)][static_cast<int>(to_type)];
  if (vectors != nullptr && width >= monofold_simd::kLeastConverted) {
    return vectors({from.first, to.first, {width}, {lines, from.stride, to.stride}});
  }
  const Copy copy = find_copy(from_type, to_type);
  for (int i = 0; i < lines; ++i) {
    copy(from.first + i * from.stride, size_of(from_type), to.first + i * to.stride,
         size_of(to_type), width);
  }
}

// Between an array and dense lines of the working type. `spare` has room for as many.
void exchange(const Rectangle& array, bool writes, const Lines& dense, DType working, char* spare,
              int64_t ahead = 0) {
  const int size = size_of(array.type);
  const bool converts = array.type != working;
  const bool moves_first = !converts || array.stride != size;
  const Lines own = !converts     ? dense
                    : moves_first ? Lines{spare, int64_t{array.width} * size}
                                  : Lines{array.first, array.line_stride};
  if (converts && writes) convert_lines(working, dense, array.type, own, array.lines, array.width);
  if (moves_first) {
    Box box(array.first, own.first);
    box.add(array.width, array.stride, size);
    box.add(array.lines, array.line_stride, own.stride);
    box.has_written_gaps = true;  // The result may lie there.
    move_box(box, size, writes, ahead);
  }
  if (converts && !writes) convert_lines(array.type, own, working, dense, array.lines, array.width);
}

class BlockMultiplier {
 public:
  BlockMultiplier(const Product& product, const ProductBlocking& blocking)
      : product_(product),
        blocking_(blocking),
        width_(blocking.loops.width),
        line_bytes_(int64_t{width_} * blocking.size),
        heights_(floor_log2(ceil_pow2(ceil_div(product.depth, blocking.depth)))) {
    const int64_t depth = min<int64_t>(blocking.depth, round_up(product.depth, kProductRun));
    // The padding keeps the rows in different sets of the cache.
    a_.stride = depth * blocking.size + kCacheLine;
    totals_.stride = int64_t{blocking.columns} * blocking.size;
    const int64_t of_a = blocking.rows * a_.stride;
    const int64_t of_totals = round_up(blocking.rows * totals_.stride, kCacheLine);
    const int64_t of_panel = depth * line_bytes_;
    const int64_t of_spare = max(of_a, max(of_totals, of_panel));
    memory_ = std::make_unique_for_overwrite<char[]>(static_cast<std::size_t>(
        kCacheLine + of_a + of_panel + of_totals * (1 + heights_) + of_spare));
    a_.first = memory_.get() + (-reinterpret_cast<int64_t>(memory_.get()) & (kCacheLine - 1));
    panel_ = a_.first + of_a;
    totals_.first = panel_ + of_panel;
    spare_ = totals_.first + of_totals;
    waiting_ = spare_ + of_spare;
    // Lanes beyond the last column are multiplied too, and subnormal ones would be slow.
    if (product.columns % width_ != 0) std::fill_n(panel_, of_panel, 0);
  }

  void run(int64_t task) const {
    const int64_t row_blocks = ceil_div(product_.rows, blocking_.rows);
    const int64_t column_blocks = ceil_div(product_.columns, blocking_.columns);
    Block block{task / row_blocks / column_blocks, task % row_blocks * blocking_.rows,
                task / row_blocks % column_blocks * blocking_.columns};
    block.rows = static_cast<int>(min<int64_t>(blocking_.rows, product_.rows - block.row));
    block.columns =
        static_cast<int>(min<int64_t>(blocking_.columns, product_.columns - block.column));
    if (product_.windows == nullptr) {
      multiply(block, 0, product_.depth);
      return write(block);
    }
    for (const int64_t end = block.row + block.rows; block.row < end; block.row += block.rows) {
      const WindowGroup group(product_, block.matrix, block.row, static_cast<int>(end - block.row));
      block.rows = group.rows;
      multiply(block, group.window.first, group.window.length);
      blocking_.working == DType::float64 ? drop_zero_weights<double>(block)
                                          : drop_zero_weights<float>(block);
      write(block);
    }
  }

 private:
  struct Block {
    int64_t matrix;
    int64_t row;
    int64_t column;
    int rows = 0;
    int columns = 0;
  };

  void multiply(const Block& block, int64_t skipped, int64_t depth) const {
    if (depth == 0) std::fill_n(totals_.first, block.rows * totals_.stride, 0);
    char* a = product_.a.line(product_.batch, block.matrix, block.row);
    char* b = product_.b.line(product_.batch, block.matrix, block.column) +
              skipped * product_.b.step_stride;
    for (int64_t done = 0; done < depth; done += blocking_.depth) {
      monofold_simd::ProductTile tile{};
      tile.depth = static_cast<int>(min<int64_t>(blocking_.depth, depth - done));
      tile.first_run = done / kProductRun;
      tile.is_last = done + tile.depth == depth;
      tile.least_height = floor_log2(blocking_.depth / kProductRun);
      present_rows(a + done * product_.a.step_stride, block, tile);
      const int swept = blocking_.reads_lines ? block.columns - block.columns % width_ : 0;
      if (swept > 0) {
        tile.b = b + done * product_.b.step_stride, tile.b_stride = product_.b.step_stride;
        tile.rows = block.rows, tile.waiting = waiting_, tile.totals = totals_;
        blocking_.loops.sweep(tile, swept);
      }
      for (int column = swept; column < block.columns; column += width_) {
        multiply_panel(b + done * product_.b.step_stride + column * product_.b.line_stride, block,
                       column, tile);
      }
    }
  }

  void present_rows(char* first, const Block& block, monofold_simd::ProductTile& tile) const {
    const Matrices& a = product_.a;
    const bool is_seldom_read = block.rows <= kMostTileRows ||
                                (block.columns <= 4 * width_ && a.step_stride == blocking_.size);
    if (a.type == blocking_.working && is_seldom_read) {
      tile.a = first, tile.a_row_stride = a.line_stride, tile.a_depth_stride = a.step_stride;
      return;
    }
    exchange({first, block.rows, tile.depth, a.line_stride, a.step_stride, a.type}, false, a_,
             blocking_.working, spare_);
    tile.a = a_.first, tile.a_row_stride = a_.stride, tile.a_depth_stride = blocking_.size;
  }

  void multiply_panel(char* first, const Block& block, int column,
                      monofold_simd::ProductTile tile) const {
    const Matrices& b = product_.b;
    const int width = min(width_, block.columns - column);
    auto loop = blocking_.loops.multiply;
    tile.b = first;
    if (width == width_ && blocking_.reads_columns && tile.depth % kProductRun == 0) {
      tile.b_stride = b.line_stride;
      loop = blocking_.loops.multiply_transposed;
    } else {
      exchange({first, tile.depth, width, b.step_stride, b.line_stride, b.type}, false,
               {panel_, line_bytes_}, blocking_.working, spare_, width_ * b.line_stride);
      tile.b = panel_, tile.b_stride = line_bytes_;
    }
    for (int row = 0; row < block.rows; row += kMostTileRows) {
      tile.rows = min(kMostTileRows, block.rows - row);
      tile.waiting =
          waiting_ + (int64_t{column} / width_ * block.rows + row) * heights_ * line_bytes_;
      tile.totals = {totals_.first + row * totals_.stride + int64_t{column} * blocking_.size,
                     totals_.stride};
      loop(tile);
      if (row + kMostTileRows < block.rows) tile.a += kMostTileRows * tile.a_row_stride;
    }
  }

  template <class T>
  void drop_zero_weights(const Block& block) const {
    for (int i = 0; i < block.rows; ++i) {
      T* totals = reinterpret_cast<T*>(totals_.first + i * totals_.stride);
      for (int j = 0; j < block.columns; ++j) {
        if (!is_nan(totals[j])) continue;
        totals[j] = convert_result<T>(without_zero_weights<T>(product_, block.matrix, block.row + i,
                                                              block.column + j, 0, product_.depth) +
                                      0);
      }
    }
  }

  void write(const Block& block) const {
    const Matrices& out = product_.out;
    exchange({out.line(product_.batch, block.matrix, block.row) + block.column * out.step_stride,
              block.rows, block.columns, out.line_stride, out.step_stride, out.type},
             true, totals_, blocking_.working, spare_);
  }

  const Product& product_;
  const ProductBlocking& blocking_;
  int width_;
  int64_t line_bytes_;
  int heights_;
  std::unique_ptr<char[]> memory_;
  Lines a_{};
  Lines totals_{};
  char* panel_;
  char* spare_;
  char* waiting_;
};

}  // namespace

void multiply(const Product& product) {
  const ProductBlocking blocking(product);
  const int64_t tasks = blocking.tasks(product);
  std::atomic<int64_t> taken = 0;
  // A thread keeps its buffers, and takes a few neighbouring tasks at a time.
  const int64_t each = ceil_div(tasks, 32 * blocking.threads);
  with_allocating_tasks(
      [&](const auto& work) { parallel_for(min<int64_t>(blocking.threads, tasks), work); },
      [&](int64_t /*thread*/) {
        const BlockMultiplier multiplier(product, blocking);
        for (int64_t first = 0; (first = taken.fetch_add(each)) < tasks;) {
          for (int64_t task = first; task < min(tasks, first + each); ++task) multiplier.run(task);
        }
      });
}

}  // namespace monofold::detail::cpu
