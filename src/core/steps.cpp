#include "core/steps.hpp"

#include <monofold/error.hpp>

#include "core/checks.hpp"
#include "core/message.hpp"

namespace monofold::detail {
namespace {

void gather_into(const Target& target, const InputView& from, const Positions& order,
                 const OutputView& to) {
  Gather step{integers_of(from), order, integers_of(to), size_of(to.dtype()) > 8};
  if (step.has_two_words) step.from.bytes = step.to.bytes = 8;
  for_each(target, to.size(), step);
}

}  // namespace

void check_vector(const Target& target, std::string_view name, const InputView& array) {
  if (array.rank() != 1) {
    throw ValueError(join(name, " must be a vector, but has shape ", array.shape()));
  }
  check_aligned(name, array);
  target.check_reaches(name, array);
}

void check_positions(const Target& target, std::string_view name, const InputView& array) {
  const DType dtype = array.dtype();
  if (dtype != DType::int32 && dtype != DType::uint32 && dtype != DType::int64 &&
      dtype != DType::uint64) {
    throw TypeError(
        join(name, " has dtype ", dtype, ", but must have int32, uint32, int64 or uint64"));
  }
  check_vector(target, name, array);
}

int64_t read_integer(const Target& target, const InputView& array, int64_t position) {
  Integers integers = integers_of(array);
  if (target.queue() == nullptr) return integers[position];
  alignas(int64_t) char copy[sizeof(int64_t)] = {};
  target.queue()->copy_to_host(copy, integers.data + position * integers.stride,
                               static_cast<std::size_t>(integers.bytes));
  integers.data = copy;
  return integers[0];
}

void launch_step(const gpu::Queue& queue, const char* definition, const char* name,
                 const void* arguments, int64_t count) {
  constexpr int64_t kBlocksPerMultiprocessor = 64;
  gpu::Context& context = queue.context();
  const int64_t blocks =
      min(ceil_div(count, kStepThreads), kBlocksPerMultiprocessor * queue.facts().multiprocessors);
  queue.launch(context.kernel({"device/for_each", gpu::Tokens(definition), "ForEach", name}),
               {blocks, kStepThreads, 1, {}}, arguments);
}

void raise_on_cpu(uint64_t& finding, uint64_t value) {
  uint64_t old = __atomic_load_n(&finding, __ATOMIC_RELAXED);
  while (old < value && !__atomic_compare_exchange_n(&finding, &old, value, true, __ATOMIC_RELAXED,
                                                     __ATOMIC_RELAXED)) {
  }
}

OutputView gather(const Target& target, Storage& storage, const InputView& from,
                  const InputView& order) {
  const OutputView to = storage.vector(target, from.dtype(), order.size());
  gather_into(target, from, {integers_of(order)}, to);
  return to;
}

OutputView copy_vector(const Target& target, Storage& storage, const InputView& from, DType dtype) {
  const OutputView to = storage.vector(target, dtype, from.size());
  if (target.queue() != nullptr && from.byte_strides() == to.byte_strides() &&
      from.dtype() == dtype) {
    target.queue()->copy(to.data(), from.data(),
                         static_cast<std::size_t>(to.size() * size_of(dtype)));
  } else {
    gather_into(target, from, {}, to);
  }
  return to;
}

Inspection::Inspection(const Target& target)
    : target_(target),
      storage_(target, Storage::Life::call),
      findings_(
          static_cast<Findings*>(storage_.vector(target, DType::uint8, sizeof(Findings)).data())) {
  if (target.queue() != nullptr) {
    target.queue()->clear(findings_, sizeof(Findings));
  } else {
    *findings_ = {};
  }
}

Findings Inspection::read() const {
  if (target_.queue() == nullptr) return *findings_;
  Findings copy{};
  target_.queue()->copy_to_host(&copy, findings_, sizeof(copy));
  return copy;
}

void report_bad_index(const Target& target, const Findings& findings, std::string_view name,
                      const InputView& indices, std::string_view rule) {
  if (findings.bad_index == 0) return;
  const auto position = static_cast<int64_t>(~findings.bad_index);
  const int64_t value = read_integer(target, indices, position);
  const std::string text =
      indices.dtype() == DType::uint64 ? join(static_cast<uint64_t>(value)) : join(value);
  throw ValueError(join(name, "[", position, "] is ", text, ", but ", rule));
}

void check_indices(const Target& target, std::string_view name, const InputView& indices,
                   const IdRange& range, std::string_view rule) {
  const Inspection inspection(target);
  for_each(target, indices.size(),
           CheckIndices{integers_of(indices), range, inspection.findings()});
  report_bad_index(target, inspection.read(), name, indices, rule);
}

}  // namespace monofold::detail
