// A descriptor is the one definition of a function for callers whose types are run-time values:
// Python, and programs that XLA has compiled. It is a struct with
//
//   kName                  the function's name
//   kArity, kArrays        how many arguments it has, and how many of the first may be arrays
//   Descriptor(Arguments&) reads them, in their order
//   infer_shape(Results&)  checks the shapes, and gives those of the results
//   infer_types(Results&)  checks the types, and gives each result's name and type
//   run(device, outputs)   fills the results' arrays, of which a named tuple has several
//
// Inference reads no element and no address. functions.hpp lists the descriptors.
#pragma once

#include <monofold/scan.hpp>
#include <monofold/segments.hpp>
#include <monofold/sparse.hpp>

#include <vector>

#include "core/broadcast.hpp"
#include "core/builtins.hpp"
#include "core/checks.hpp"

namespace monofold::detail {

using Outputs = std::span<const OutputView>;

// Three arguments: one or more arrays, the operators that fold them, and a choice of type.
struct Operands {
  std::span<const InputView> arrays;  // not yet broadcast
  std::span<const char* const> names;
  std::span<const Op> ops;
  std::optional<DType> chosen;

  Dims shape() const { return broadcast_shape(arrays, names); }
};

// A Python number has no type of its own, and takes that of the other arguments if it can.
struct WeaklyTyped {
  ArrayOrNumber value;
  std::optional<DType> type = {};
  bool is_long_integer = false;  // of over 64 bits, and so rounded
};

// What inference needs of a plan. The plan itself may be missing until the call runs.
struct SegmentsArgument {
  int64_t count = 0;
  std::optional<int64_t> size = {};
  bool has_ids = false;
  const Segments* plan = nullptr;
};

struct MatrixArgument {
  int64_t rows = 0;
  int64_t columns = 0;
  DType dtype = DType::boolean;
  const CsrMatrix* plan = nullptr;
};

// Each method reads the next argument, and `name` is for messages. Views last as long as this does.
class Arguments {
 public:
  // Skips the next argument if it is None.
  virtual bool skip_none() = 0;

  virtual const InputView& array(const char* name) = 0;
  virtual std::span<const InputView> arrays(const char* name) = 0;
  virtual Operands operands() = 0;
  virtual WeaklyTyped array_or_number(const char* name) = 0;
  virtual std::optional<DType> dtype() = 0;
  virtual Dims integers(const char* name) = 0;
  virtual int64_t integer(const char* name) = 0;
  virtual bool flag() = 0;
  virtual std::string_view text(const char* name) = 0;
  virtual Number number(const char* name) = 0;
  virtual std::vector<Number> numbers(const char* name) = 0;
  // `divided` is the name of the array that they divide, and `size` the extent of that axis.
  virtual SegmentsArgument segments(const char* divided, std::optional<int64_t> size) = 0;
  virtual MatrixArgument matrix() = 0;

  Axes axes() { return skip_none() ? Axes(all_axes) : Axes(integers("axis")); }
  std::optional<InputView> optional_array(const char* name) {
    return skip_none() ? std::nullopt : std::optional(array(name));
  }
  std::optional<int64_t> optional_integer(const char* name) {
    return skip_none() ? std::nullopt : std::optional(integer(name));
  }
  double real(const char* name);
  ScanOptions scan_options() { return {flag(), flag(), flag()}; }
  // The position of a text among these.
  int choice(const char* name, std::span<const std::string_view> choices);

 protected:
  ~Arguments() = default;
};

// One array, or a named tuple of them. Names are "out", or "out.index" and so on.
struct Result {
  std::span<const char* const> names;
  std::array<DType, kMaxOutputs> types;
  bool is_users;
};

// What the caller's library and `out` decide.
struct Conventions {
  DType unsigned_sum = DType::uint64;
  // Whether indices are int32 where they fit.
  bool narrows_indices = false;
  bool has_out = false;
};

// A call has a result for each of its operators, or else one.
class Results {
 public:
  explicit Results(Conventions conventions) : conventions_(conventions) {}

  void add(DType type);
  void add(std::span<const char* const> names, std::array<DType, kMaxOutputs> types) {
    results_[count_++] = {names, types, false};
  }
  void add(std::span<const Op> ops, DType elements, std::optional<DType> chosen);
  void add(const Operands& operands) {
    add(operands.ops, common_type(operands.arrays), operands.chosen);
  }

  DType index_type() const {
    return conventions_.narrows_indices && length <= INT32_MAX ? DType::int32 : DType::int64;
  }

  bool has_out() const { return conventions_.has_out; }
  std::span<const Result> all() const { return {results_, count_}; }

  const Dims& shape_of(std::size_t output) const {
    return output == 0 || later_shapes.empty() ? shape : later_shapes[output - 1];
  }

  Dims shape;
  // Of the outputs after the first, if they have others.
  std::vector<Dims> later_shapes;
  // Every index is under this.
  int64_t length = 0;

 private:
  Conventions conventions_;
  Result results_[kMaxOutputs];
  std::size_t count_ = 0;
};

}  // namespace monofold::detail
