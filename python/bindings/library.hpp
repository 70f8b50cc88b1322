// What a call needs from an array library. NumPy and PyTorch are handled in C++, since their users
// count microseconds; the others are written in Python (see monofold/_arrays/library.py).
#pragma once

#include <array>
#include <memory>
#include <optional>

#include "arguments.hpp"

namespace monofold::python {

inline constexpr int kOnCpu = -1;

struct Array {
  OutputView view;
  bool writable;
  nb::object owner;  // keeps the memory alive
  // Whether the array could be read only through a copy.
  bool is_copy = false;
};

inline void* to_pointer(nb::handle address) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr): Python has addresses only as integers
  return reinterpret_cast<void*>(nb::cast<uint64_t>(address));
}

// Python's `with`, for a manager that swallows no exception.
template <class Body>
auto with(const nb::object& manager, const Body& body) {
  const auto leave = [&] { manager.attr("__exit__")(nb::none(), nb::none(), nb::none()); };
  manager.attr("__enter__")();
  std::optional<decltype(body())> result;
  try {
    result.emplace(body());
  } catch (...) {
    leave();
    throw;
  }
  leave();
  return *std::move(result);
}

// An array that takes a result, and a view of it.
struct Output {
  nb::object array;
  Array memory;
};

// In each method, `name` is that of the argument, for messages. Libraries are never destroyed.
class Library {
 public:
  virtual ~Library() = default;

  // The Adapter that takes over a call on this array, or null. There is one for
  // an array that has no memory yet, or whose library has to record what is done with it.
  virtual nb::handle adapter(nb::handle /*array*/) const { return {}; }

  // The ordinal of the array's GPU, or kOnCpu.
  virtual int gpu_of(std::string_view name, nb::handle array) const = 0;

  // A view of an array, which is then ready for work on the stream.
  virtual Array read(std::string_view name, nb::handle array, uint64_t stream) const = 0;
  virtual Array write(std::string_view name, nb::handle array, uint64_t stream) const = 0;

  // Follows a call's writing to an array from `write`.
  virtual void mark_written(nb::handle /*array*/) const {}

  // Whether an array that was read earlier has other memory by now.
  virtual bool has_moved(std::string_view /*name*/, const Array& /*memory*/) const { return false; }

  // Keeps the library from reusing memory while a stream that is not its current one works on it.
  // Returns what has to be held for so long, or null. `stream` is the caller's object, or None.
  virtual nb::object reserve(const Array& memory, nb::handle /*stream*/) const {
    return memory.owner;
  }

  // A new array on the device of `like`, which is `gpu`.
  virtual Output empty(nb::handle like, int gpu, const Dims& shape, DType dtype,
                       uint64_t stream) const = 0;

  virtual uint64_t current_stream(nb::handle /*like*/, int /*gpu*/) const { return 0; }

  // A context manager that makes the stream current, so that `empty` allocates for it.
  virtual nb::object inside(uint64_t /*stream*/, int /*gpu*/) const { return nb::none(); }

  // Throws if a result computed from the array would be expected to carry a gradient.
  virtual void check_no_gradient(std::string_view /*name*/, nb::handle /*array*/) const {}

  virtual DType unsigned_sum() const { return DType::uint64; }

  // Whether the library's own indices are int32, as things stand.
  virtual bool narrows_indices() const { return false; }

  virtual bool is_mutable() const { return true; }

  // What the caller gets for an array from `empty`, once the work on it is under way.
  virtual nb::object deliver(const Output& result, uint64_t /*stream*/) const {
    return result.array;
  }
};

const Library& library_of(nb::handle array);

// The adapter of an array, or of the first in a tuple of arrays that has one. Otherwise null.
nb::handle adapter_for(nb::handle arrays);

std::unique_ptr<Library> make_numpy_library();
std::unique_ptr<Library> make_torch_library();

// A library's own objects for the element types, which it uses again and again.
class DTypeObjects {
 public:
  // `look_up` takes a type's name.
  explicit DTypeObjects(nb::object look_up) : look_up_(std::move(look_up)) {}

  nb::handle operator[](DType dtype) const {
    nb::object& object = objects_[static_cast<std::size_t>(dtype)];
    if (!object.is_valid()) object = look_up_(name_of(dtype));
    return object;
  }

  DType parse(std::string_view argument, nb::handle object) const {
    for (std::size_t i = 0; i < objects_.size(); ++i) {
      if (objects_[i].is(object)) return static_cast<DType>(i);
    }
    const DType dtype = parse_dtype(argument, object);
    (*this)[dtype];
    return dtype;
  }

 private:
  nb::object look_up_;
  mutable std::array<nb::object, detail::kDTypeCount> objects_;
};

}  // namespace monofold::python
