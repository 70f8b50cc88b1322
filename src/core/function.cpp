#include "core/function.hpp"

#include <monofold/error.hpp>

#include "core/message.hpp"
#include "core/numbers.hpp"

namespace monofold::detail {

int Arguments::choice(const char* name, std::span<const std::string_view> choices) {
  const std::string_view given = text(name);
  const auto found = std::ranges::find(choices, given);
  if (found != choices.end()) return static_cast<int>(found - choices.begin());
  std::string listed;
  for (const std::string_view each : choices)
    listed += join(listed.empty() ? "'" : " or '", each, "'");
  throw ValueError(join(name, " must be ", listed, ", but is '", given, "'"));
}

double Arguments::real(const char* name) {
  const Number given = number(name);
  if (is_complex(given.dtype())) throw TypeError(join(name, " must be a real number"));
  return complex_of(given.view()).real;
}

void Results::add(DType type) { add(numbered_outputs(1), {type}); }

void Results::add(std::span<const Op> ops, DType elements, std::optional<DType> chosen) {
  for (const Op op : ops) {
    const Builtin& builtin = Builtin::of(op);
    const Binding binding(builtin, elements, chosen);
    Result& result = results_[count_++] = {builtin.output_names, {}, builtin.user != nullptr};
    for (int i = 0; i < builtin.output_count(); ++i) {
      const DType type = binding.result(i);
      const bool is_unsigned_sum = type == DType::uint64 && builtin.takes_dtype && !chosen &&
                                   Binding(builtin, DType::uint8, chosen).result(i) == type;
      result.types[static_cast<std::size_t>(i)] = is_unsigned_sum ? conventions_.unsigned_sum
                                                  : type == DType::int64 && builtin.is_index(i)
                                                      ? index_type()
                                                      : type;
    }
  }
}

}  // namespace monofold::detail
