#include "results.hpp"

#include <monofold/error.hpp>

#include <cstring>
#include <unordered_map>

#include "core/message.hpp"

namespace monofold::python {
namespace {

using detail::join;
using detail::Result;

// Item i of an `out` that has to be a tuple of `count`.
nb::handle part_of(std::string_view name, nb::handle out, std::size_t i, std::size_t count) {
  if (!is_tuple(out) || nb::len(out) != count) {
    throw TypeError(join(name, " must be a tuple of ", count, " arrays"));
  }
  return item(out, i);
}

// The named tuple whose fields these outputs are.
nb::handle named_tuple(std::span<const char* const> names) {
  static auto& known = *new std::unordered_map<const char* const*, nb::handle>;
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
    if (result.is_users) return member.attr("_make_result")(arrays);
    // The class's own constructor is written in Python, and so is slower.
    static const nb::handle kNewTuple = nb::object(nb::tuple().attr("__new__")).release();
    return kNewTuple(named_tuple(result.names), arrays);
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
  const auto add = [&](std::string_view name, nb::handle given, DType type) {
    const Output& added = arrays_.add(
        [&] { return call.output(name, given, results.shape_of(views_.size()), type); });
    views_.add([&] { return added.memory.view; });
  };
  const bool is_several = is_tuple(op);
  for (std::size_t member = 0; member < results.all().size(); ++member) {
    const Result& result = results.all()[member];
    const std::size_t count = result.names.size();
    if (out.is_none()) {
      for (std::size_t i = 0; i < count; ++i) add("out", out, result.types[i]);
      continue;
    }
    const std::string name = is_several ? join("out[", member, "]") : "out";
    const nb::handle own = is_several ? part_of("out", out, member, results.all().size()) : out;
    for (std::size_t i = 0; i < count; ++i) {
      const nb::handle given = count == 1 ? own : part_of(name, own, i, count);
      if (given.is_none()) throw TypeError(join(name, " must hold arrays, not None"));
      add(name + (result.names[i] + std::strlen("out")), given, result.types[i]);
    }
  }
}

nb::object ResultArrays::deliver() const {
  const Output* next = arrays_.begin();
  return nest(results_, op_, [&](DType /*type*/) { return call_.deliver(*next++, out_); });
}

nb::object describe_results(const detail::Results& results, nb::handle op) {
  std::size_t output = 0;
  return nest(results, op, [&](DType type) {
    return hook("Shaped")(to_tuple(results.shape_of(output++)), name_of(type));
  });
}

}  // namespace monofold::python
