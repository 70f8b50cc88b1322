// A range of queries at a time becomes scores, then weights in their place, and then results.
#include <monofold/detail/plan/tuning.hpp>
#include <monofold/softmax.hpp>

#include "core/dense_copies.hpp"
#include "core/make_problem.hpp"
#include "core/message.hpp"
#include "core/storage.hpp"
#include "matmul/cpu.hpp"
#include "matmul/cuda.hpp"
#include "matmul/function.hpp"
#include "matmul/product.hpp"
#include "rowwise/call.hpp"
#include "softmax/form.hpp"

namespace monofold::detail {
namespace {

int64_t height_of(const InputView& array) { return array.shape()[array.rank() - 2]; }
int64_t width_of(const InputView& array) { return array.shape()[array.rank() - 1]; }

// Of each matrix, some rows and the first columns.
OutputView block_of(const InputView& array, int64_t first, int64_t rows, int64_t columns) {
  Dims shape = array.shape();
  shape[shape.size() - 2] = rows;
  shape[shape.size() - 1] = columns;
  char* data = static_cast<char*>(const_cast<void*>(array.data()));
  return {data + first * array.byte_strides()[shape.size() - 2], array.dtype(), shape,
          array.byte_strides()};
}

InputView transposed(const InputView& array) {
  Dims shape = array.shape();
  Dims strides = array.byte_strides();
  for (Dims* each : {&shape, &strides})
    std::swap((*each)[array.rank() - 2], (*each)[array.rank() - 1]);
  return {array.data(), array.dtype(), shape, strides};
}

Dims batch_of(const AttentionFunction& call) {
  static constexpr const char* kNames[] = {"q", "k", "v"};
  const std::array arrays{call.q, call.k, call.v};
  for (std::size_t i = 0; i < arrays.size(); ++i) {
    if (arrays[i].rank() < 2) throw ValueError(join(kNames[i], " must have two axes or more"));
  }
  return batch_shape(arrays, kNames);
}

void align_scores(const Target& target, const OutputView& weights,
                  const std::optional<InputView>& mask, Scores scores) {
  const InputView read = mask.value_or(weights);
  DenseCopies copies(target);
  const Problem problem = make_problem(Family::chunk_scan, {0, false, 1, 0}, {&read, 1},
                                       uint64_t{1} << (read.rank() - 1), {}, copies);
  scores.layout = problem.arrays.layout;
  scores.mask = problem.arrays.operands[0];
  const auto type = mask ? std::optional(mask->dtype()) : std::nullopt;
  target.queue() != nullptr ? gpu::align_scores(*target.queue(), scores, weights.dtype(), type)
                            : cpu::align_scores(scores, weights.dtype(), type);
}

}  // namespace

AttentionFunction::AttentionFunction(Arguments& in)
    : q(in.array("q")),
      k(in.array("k")),
      v(in.array("v")),
      mask(in.optional_array("mask")),
      scale(in.real("scale")),
      is_causal(in.flag()) {}

void AttentionFunction::infer_shape(Results& results) const {
  const Dims batch = batch_of(*this);
  if (width_of(q) != width_of(k) || height_of(k) != height_of(v)) {
    throw ValueError(join("k has shape ", k.shape(), ", but must have the width of q, ",
                          width_of(q), ", and the length of v, ", height_of(v)));
  }
  if (height_of(k) > 1 << 30) throw ValueError("k has more than 2^30 keys");
  const Dims of_scores = with_matrix(batch, height_of(q), height_of(k));
  if (mask && !broadcasts_to(mask->shape(), of_scores)) {
    throw ValueError(
        join("mask has shape ", mask->shape(), ", which does not broadcast to ", of_scores));
  }
  results.shape = with_matrix(batch, height_of(q), width_of(v));
}

void AttentionFunction::infer_types(Results& results) const {
  check_factor("q", q);
  check_dtype("k", k, q.dtype());
  check_dtype("v", v, q.dtype());
  if (mask && mask->dtype() != DType::boolean) check_factor("mask", *mask);
  results.add(q.dtype());
}

void AttentionFunction::run(const Device& device, Outputs out) const {
  const Target target(device);
  for (const auto& [name, array] :
       {std::pair{"q", q}, {"k", k}, {"v", v}, {"mask", mask.value_or(q)}}) {
    check_real_input(target, name, array, out[0]);
  }
  if (out[0].size() == 0) return;
  const Dims batch = batch_of(*this);
  const auto stacked = [&](const InputView& array) {
    return broadcast_to(array, with_matrix(batch, height_of(array), width_of(array)));
  };
  const int64_t queries = height_of(q);
  const int64_t keys = height_of(k);
  const int64_t matrices = out[0].size() / queries / width_of(v);
  // So the scores are never much larger than the keys.
  constexpr int64_t kLeastQueries = 64;
  const int64_t room = target.queue() != nullptr
                           ? tuning().attention_scores
                           : int64_t{tuning().attention_cpu_scores} * get_num_threads();
  const int64_t each =
      min(queries, max(floor_pow2(room / matrices / max<int64_t>(keys, 1)), kLeastQueries));
  const DType working = working_type(q.dtype());
  Storage storage(target, Storage::Life::call);
  void* scores = storage.vector(target, working, matrices * each * keys).data();
  auto* windows =
      static_cast<Window*>(storage.vector(target, DType::int64, matrices * each).data());

  for (int64_t first = 0; first < queries; first += each) {
    const int64_t rows = min(each, queries - first);
    const int64_t seen = is_causal ? min(keys, first + rows) : keys;
    const Dims shape = with_matrix(batch, rows, seen);
    const OutputView weights(scores, working, shape,
                             dense_byte_strides(shape, working, Order::row_major));
    multiply_stacks(target, block_of(stacked(q), first, rows, width_of(q)),
                    transposed(block_of(stacked(k), 0, seen, width_of(k))), weights);
    std::optional<InputView> own_mask;
    if (mask)
      own_mask =
          block_of(broadcast_to(*mask, with_matrix(batch, queries, keys)), first, rows, seen);
    align_scores(target, weights, own_mask,
                 {{}, {}, scores, windows, scale, rows, is_causal ? first : keys});
    softmax(device, weights, -1, weights);
    multiply_stacks(target, weights, block_of(stacked(v), 0, seen, width_of(v)),
                    block_of(out[0], first, rows, width_of(v)), windows);
  }
}

}  // namespace monofold::detail
