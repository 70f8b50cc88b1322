// Runs the steps of plan/index_steps.hpp on either device, and reads what they find.
#pragma once

#include <monofold/detail/cpu/runtime.hpp>
#include <monofold/detail/plan/index_steps.hpp>

#include "core/integers_of.hpp"
#include "core/storage.hpp"

namespace monofold::detail {

// The narrowest type that kernels take for positions up to this one.
inline DType position_type(int64_t highest_position) {
  return highest_position <= highest<uint32_t>() ? DType::uint32 : DType::int64;
}

// Throws unless the array is a vector that the device can use.
void check_vector(const Target& target, std::string_view name, const InputView& array);

// And of integers of 32 or 64 bits.
void check_positions(const Target& target, std::string_view name, const InputView& array);

// Waits for the stream.
int64_t read_integer(const Target& target, const InputView& array, int64_t position);

void launch_step(const gpu::Queue& queue, const char* definition, const char* name,
                 const void* arguments, int64_t count);
void raise_on_cpu(uint64_t& finding, uint64_t value);

// A step that is not in plan/ needs a `definition`, which includes its header.
template <class Step>
void for_each(const Target& target, int64_t count, const Step& step, const char* definition = "") {
  if (count == 0) return;
  if (target.queue() != nullptr) {
    const StepArguments<Step> arguments{step, count};
    return launch_step(*target.queue(), definition, Step::kName, &arguments, count);
  }
  const int64_t each = cpu::least_task_length();
  cpu::parallel_for(ceil_div(count, each), [&](int64_t task) {
    const Step own = step;  // which no store can alias
    for (int64_t i = task * each; i < min(count, (task + 1) * each); ++i) own(i, raise_on_cpu);
  });
}

// A new vector, whose element i is from[order[i]].
OutputView gather(const Target& target, Storage& storage, const InputView& from,
                  const InputView& order);

// A new vector with the same elements. Integers may change their type, and keep the low bits.
OutputView copy_vector(const Target& target, Storage& storage, const InputView& from, DType dtype);

// Where steps leave their findings. The Target outlives it.
class Inspection {
 public:
  explicit Inspection(const Target& target);

  Findings* findings() const { return findings_; }
  // Waits for the stream.
  Findings read() const;

 private:
  const Target& target_;
  Storage storage_;
  Findings* findings_;
};

// Throws if the findings name a bad element. `rule` completes the message.
void report_bad_index(const Target& target, const Findings& findings, std::string_view name,
                      const InputView& indices, std::string_view rule);

// Throws for the first element that is bad for the range. Waits for the stream.
void check_indices(const Target& target, std::string_view name, const InputView& indices,
                   const IdRange& range, std::string_view rule);

}  // namespace monofold::detail
