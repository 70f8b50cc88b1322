#include "dlpack.hpp"

#include <monofold/plan/layout.hpp>

#include <nanobind/stl/string_view.h>

#include <unordered_map>

namespace monofold::python {
namespace {

// Forwards to a monofold._library.Library.
class PythonLibrary : public Library {
 public:
  explicit PythonLibrary(nb::object library) : library_(std::move(library)) {}

  nb::handle delegate(nb::handle array) const override {
    if (!delegates_) return {};
    const nb::object found = library_.attr("delegate")(array);
    return found.is_none() ? nb::handle() : nb::handle(found);
  }

  int gpu_of(std::string_view name, nb::handle array) const override {
    return nb::cast<int>(library_.attr("gpu_of")(name, array));
  }

  Array read(std::string_view name, nb::handle array, uint64_t stream) const override {
    const nb::object memory = library_.attr("export")(name, array, stream);
    if (!nb::isinstance<nb::tuple>(memory)) return from_dlpack(name, memory);
    return {{to_pointer(memory[0]), parse_dtype(name, memory[1]), parse_dims("shape", memory[2]),
             parse_dims("strides", memory[3])},
            true,
            nb::borrow(array)};
  }

  Array write(std::string_view name, nb::handle array, uint64_t stream) const override {
    library_.attr("check_mutable")(name);
    return read(name, array, stream);
  }

  Output empty(nb::handle like, int /*gpu*/, const Dims& shape, DType dtype,
               uint64_t stream) const override {
    const nb::object array = library_.attr("empty")(like, to_tuple(shape), name_of(dtype));
    return {array, read("out", array, stream)};
  }

  uint64_t current_stream(nb::handle like, int gpu) const override {
    return nb::cast<uint64_t>(library_.attr("current_stream")(like, gpu));
  }

  nb::object inside(uint64_t stream, int gpu) const override {
    return library_.attr("inside")(stream, gpu);
  }

  bool holds_inputs() const override { return holds_inputs_; }

  nb::object deliver(const Output& result, uint64_t stream, nb::handle inputs) const override {
    return library_.attr("deliver")(result.array, stream, inputs);
  }

 private:
  nb::object library_;
  bool delegates_ = nb::cast<bool>(library_.attr("delegates"));
  bool holds_inputs_ = nb::cast<bool>(library_.attr("holds_inputs"));
};

std::unique_ptr<Library> make_library(nb::handle type) {
  nb::object found = nb::module_::import_("monofold._libraries").attr("library_of")(type);
  if (!nb::isinstance<nb::str>(found)) return std::make_unique<PythonLibrary>(std::move(found));
  return found.equal(nb::str("torch")) ? make_torch_library() : make_numpy_library();
}

}  // namespace

const Library& library_of(nb::handle array) {
  // The GIL guards it, and may be released while a library is made.
  static auto& by_type = *new std::unordered_map<PyObject*, std::unique_ptr<Library>>;
  const nb::handle type = array.type();
  if (const auto found = by_type.find(type.ptr()); found != by_type.end()) return *found->second;
  std::unique_ptr<Library> library = make_library(type);
  return *by_type.try_emplace(type.inc_ref().ptr(), std::move(library)).first->second;
}

nb::handle delegate_for(nb::handle arrays) {
  if (PyTuple_Check(arrays.ptr()) == 0) return library_of(arrays).delegate(arrays);
  if (nb::len(arrays) > detail::kMaxInputs) return {};
  for (const nb::handle array : nb::borrow<nb::tuple>(arrays)) {
    if (const nb::handle found = library_of(array).delegate(array)) return found;
  }
  return {};
}

}  // namespace monofold::python
