#include "results.hpp"

#include <monofold/error.hpp>

#include <cstring>
#include <unordered_map>

#include "core/message.hpp"

namespace monofold::python {
namespace {

using detail::join;
using detail::Result;

// Item i of an `out` that has to be None or a tuple of `count`.
nb::handle part_of(std::string_view name, nb::handle out, std::size_t i, std::size_t count) {
  if (out.is_none()) return out;
  if (!is_tuple(out) || nb::len(out) != count) {
    throw TypeError(join(name, " must be a tuple of ", count, " arrays"));
  }
  return item(out, i);
}

// The named tuple whose fields these outputs are.
nb::handle named_tuple(std::span<const char* const> names) {
  static auto& known = *new std::unordered_map<const void*, nb::handle>;
  if (const auto found = known.find(names.data()); found != known.end()) return found->second;
  nb::list fields;
  for (const char* name : names) fields.append(name + std::strlen("out."));
  const nb::handle type = nb::object(hook("NAMED_TUPLES")[nb::tuple(fields)]).release();
  return known[names.data()] = type;
}

// `array` gives each in turn, from its type.
template <class Make>
nb::object nest(const detail::Results& results, nb::handle op, const Make& array) {
  const auto nest_one = [&](const Result& result, nb::handle member) -> nb::object {
    if (result.names.size() == 1) return array(result.types[0]);
    nb::list arrays;
    for (std::size_t i = 0; i < result.names.size(); ++i) arrays.append(array(result.types[i]));
    return result.is_users ? member.attr("_make_result")(arrays)
                           : named_tuple(result.names)(*arrays);
  };
  if (!is_tuple(op)) return nest_one(results.all()[0], op);
  nb::list nested;
  for (const Result& result : results.all())
    nested.append(nest_one(result, item(op, nested.size())));
  return nb::tuple(nested);
}

}  // namespace

ResultArrays::ResultArrays(const Call& call, const detail::Results& results, nb::handle op,
                           nb::handle out)
    : call_(call), results_(results), op_(op), out_(out) {
  arrays_.reserve(2);
  views_.reserve(2);
  const bool is_several = is_tuple(op);
  for (std::size_t member = 0; member < results.all().size(); ++member) {
    const Result& result = results.all()[member];
    const std::size_t count = result.names.size();
    const std::string name = is_several ? join("out[", member, "]") : "out";
    const nb::handle own = is_several ? part_of("out", out, member, results.all().size()) : out;
    for (std::size_t i = 0; i < count; ++i) {
      const nb::handle given = count == 1 ? own : part_of(name, own, i, count);
      if (!out.is_none() && given.is_none())
        throw TypeError(join(name, " must hold arrays, not None"));
      const std::string_view own_name = result.names[i];
      const std::string_view part = own_name.substr(std::strlen("out"));
      arrays_.push_back(call.output(is_several ? std::string_view(join(name, part)) : own_name,
                                    given, results.shape, result.types[i]));
      views_.push_back(arrays_.back().memory.view);
    }
  }
}

nb::object ResultArrays::deliver() const {
  const Output* next = arrays_.data();
  return nest(results_, op_, [&](DType /*type*/) { return call_.deliver(*next++, out_); });
}

nb::object describe(const detail::Results& results, nb::handle op) {
  return nest(results, op,
              [&](DType type) { return hook("Shaped")(to_tuple(results.shape), name_of(type)); });
}

}  // namespace monofold::python
