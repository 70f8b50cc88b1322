// A piece is a batch of whole sequences, or else a subtree of each, and a summary then carries the
// batch from one piece to the next.
#include "accumulate/streaming.hpp"

#include <monofold/detail/plan/tuning.hpp>
#include <monofold/user_operator.hpp>

#include "accumulate/pipeline.hpp"
#include "core/message.hpp"
#include "reduce/cuda.hpp"
#include "scan/cuda.hpp"

namespace monofold::detail {
namespace {

constexpr int64_t kMinMemory = 1 << 18;

struct PieceShape {
  bool in_columns;
  int64_t count;
  int64_t length;
  int64_t bytes;
};

// Each slot and the summaries get an equal share of the memory, and some is left for scratch.
PieceShape choose_piece_shape(const ThroughCuda& device, Streamed what, const Problem& problem,
                              int64_t longest) {
  if (device.memory < kMinMemory) {
    throw ValueError(
        join("device's memory must be ", kMinMemory, " bytes or more, but is ", device.memory));
  }
  const auto share = static_cast<int64_t>(device.memory / (2 * Pipeline::kSlots));
  const int64_t room = min<int64_t>(share, tuning().streamed_piece_bytes) - Pipeline::kPaddingBytes;
  const int each = problem.input_bytes() + (what == Streamed::scan ? problem.output_bytes() : 0);
  const int once = what == Streamed::scan ? 0 : problem.output_bytes();
  const int64_t summary_bytes = 2 * (floor_log2(longest) + 1) * int64_t{problem.op.state_bytes};

  PieceShape cut{problem.lies_in_columns(), 1, problem.length(), 0};
  // Wide lines of columns are copied fastest.
  if (cut.in_columns)
    cut.count =
        clamp<int64_t>(room / max<int64_t>(summary_bytes, each + once), 1, problem.sequences());
  if (const int64_t most = (room / cut.count - once) / each; most < cut.length) {
    cut.length = floor_pow2(most);
  } else {
    const int64_t min_bytes = longest > problem.length() ? summary_bytes : 1;
    cut.count =
        clamp<int64_t>(room / max(cut.length * each + once, min_bytes), 1, problem.sequences());
  }
  cut.bytes = cut.count * (cut.length * each + once) + Pipeline::kPaddingBytes;
  return cut;
}

void check_has_kernels(const Fusion& fusion) {
  const UserOperator* user = fusion[0].builtin().user;
  if (user == nullptr || user->kernels.all.empty()) return;
  const auto keeps_summary = [](const PrecompiledKernel& kernel) {
    return std::string_view(kernel.family) == "summary/summary";
  };
  if (std::ranges::none_of(user->kernels.all, keeps_summary)) {
    throw TypeError("with your own operator, device must be the ThroughCuda itself, not a Device");
  }
}

class Streamer {
 public:
  Streamer(const ThroughCuda& device, Streamed what, const Fusion& fusion, const Problem& problem,
           std::span<Summary> summaries)
      : device_(device),
        scans_(what == Streamed::scan),
        fusion_(fusion),
        problem_(problem),
        given_(summaries),
        longest_(problem.length() + (summaries.empty() ? 0 : summaries[0].range().length() + 1)),
        cut_(choose_piece_shape(device, what, problem, longest_)),
        parts_(cut_.length == 0 ? 1 : ceil_div(problem.length(), cut_.length)),
        pipeline_(device.ordinal, cut_.bytes, parts_ * ceil_div(problem.sequences(), cut_.count)) {}

  void run() {
    const Target host(Cpu{});
    std::vector<Summary> before;
    std::vector<Summary> after;
    for (const Summary& summary : given_) {
      before.push_back(summary.copy_to(host, longest_));
      after.push_back(before.back().copy_to(host, longest_));
    }
    for (int64_t first = 0; first < problem_.sequences(); first += cut_.count) {
      const int64_t count = min(cut_.count, problem_.sequences() - first);
      std::vector<Summary> carried;
      for (int i = 0; (parts_ > 1 || !given_.empty()) && i < fusion_.size(); ++i) {
        const Summary start = given_.empty()
                                  ? Summary(count, fusion_[i].typed().facts.state_bytes, 0)
                                  : before[static_cast<std::size_t>(i)].slice(first, count);
        carried.push_back(start.copy_to(pipeline_.target(), longest_));
      }
      for (int64_t part = 0; part < parts_; ++part) {
        if (device_.before_piece) device_.before_piece();
        const int64_t start = part * cut_.length;
        take({first, count, start, min(cut_.length, problem_.length() - start)}, carried);
      }
      for (std::size_t i = 0; i < after.size(); ++i) after[i].assign(first, carried[i]);
    }
    pipeline_.drain();
    std::ranges::move(after, given_.begin());
  }

 private:
  void take(const cpu::Piece& piece, std::span<Summary> carried) {
    const bool ends = given_.empty() && piece.start + piece.length == problem_.length();
    // Its arrays are dense, and a number is an array like any other.
    Problem dense = problem_;
    dense.arrays.layout = {{piece.count, 1, {piece.count}}, {piece.length, 1, {piece.length}}, 0};
    std::ranges::fill(dense.constant, false);

    pipeline_.begin_piece();
    cpu::Piece inputs = piece;
    if (ends && problem_.exclusive) --inputs.length;
    const cpu::Piece outputs = scans_ ? piece : cpu::Piece{piece.first, piece.count, 0, 1};
    for (int i = 0; i < dense.operand_count(); ++i) {
      if (i < dense.op.inputs) {
        dense.arrays.operands[i] = pipeline_.load({problem_, i, inputs, cut_.in_columns});
      } else if (scans_ || ends) {
        dense.arrays.operands[i] = pipeline_.make_room({problem_, i, outputs, cut_.in_columns});
      }
    }
    pipeline_.await_loads();
    if (carried.empty()) {
      const gpu::Queue& queue = *pipeline_.target().queue();
      scans_ ? gpu::scan(queue, fusion_.source(dense), dense)
             : gpu::reduce(queue, fusion_.source(dense), dense);
    }
    for (int i = 0; i < std::ssize(carried); ++i) {
      Summary& summary = carried[static_cast<std::size_t>(i)];
      const Problem own = fusion_.member_problem(dense, i);
      scans_ ? summary.scan(pipeline_.target(), fusion_[i], own, !ends)
             : summary.append(pipeline_.target(), fusion_[i], own);
      if (!scans_ && ends) summary.finish(pipeline_.target(), fusion_[i], own);
    }
    pipeline_.end_piece();
  }

  const ThroughCuda& device_;
  const bool scans_;
  const Fusion& fusion_;
  const Problem& problem_;
  const std::span<Summary> given_;
  const int64_t longest_;  // more than a summary's range can have, if there are any given
  const PieceShape cut_;
  const int64_t parts_;
  Pipeline pipeline_;
};

}  // namespace

void stream(const ThroughCuda& device, Streamed what, const Fusion& fusion, const Problem& problem,
            std::span<Summary> summaries) {
  check_has_kernels(fusion);
  Streamer(device, what, fusion, problem, summaries).run();
}

}  // namespace monofold::detail
