// Views: arrays in memory that the caller owns.
#pragma once

#include <monofold/dtype.hpp>

#include <algorithm>
#include <concepts>
#include <initializer_list>
#include <ranges>

namespace monofold {

// A shape, strides, or a list of axes.
class Dims {
 public:
  static constexpr int kCapacity = 32;

  // Views are copied on every call, so only the values in use are ever touched.
  Dims() {}  // NOLINT(modernize-use-equals-default): that would let `Dims{}` clear them all
  Dims(const Dims& other) { *this = other; }
  Dims& operator=(const Dims& other) {
    for (int i = 0; i < other.size_; ++i) values_[i] = other.values_[i];
    size_ = other.size_;
    return *this;
  }

  // Takes integers of any mix of types, as in {rows, 3}.
  template <std::integral... Values>
  Dims(Values... values) {
    (push_back(static_cast<int64_t>(values)), ...);
  }

  template <std::ranges::range Range>
  explicit Dims(const Range& values) {
    for (const auto value : values) push_back(static_cast<int64_t>(value));
  }

  void push_back(int64_t value) {
    if (size_ == kCapacity) throw_too_many();
    values_[size_++] = value;
  }

  int size() const { return size_; }
  int64_t operator[](int i) const { return values_[i]; }
  int64_t& operator[](int i) { return values_[i]; }
  const int64_t* begin() const { return values_; }
  const int64_t* end() const { return values_ + size_; }

  bool operator==(const Dims& other) const {
    return std::equal(begin(), end(), other.begin(), other.end());
  }

 private:
  [[noreturn]] static void throw_too_many();

  int size_ = 0;
  int64_t values_[kCapacity];
};

namespace detail {

// The address in a pointer, or in one like Thrust's.
template <class T>
T* address_in(T* pointer) {
  return pointer;
}
template <class Pointer>
concept WrappedPointer = std::is_pointer_v<decltype(std::declval<const Pointer&>().get())>;
template <WrappedPointer Pointer>
auto address_in(const Pointer& pointer) {
  return pointer.get();
}

template <class Pointer>
concept ElementPointer = Element<std::remove_cv_t<std::remove_pointer_t<Pointer>>>;

template <class Array>
concept LikeMdspan = requires(Array& array) {
  { address_in(array.data_handle()) } -> ElementPointer;
  array.extent(array.rank());
};

// As std::vector, std::array, std::span and Thrust's vectors are.
template <class Array>
concept LikeVector = requires(Array& array) {
  { address_in(array.data()) } -> ElementPointer;
  array.size();
  array.begin();
} && !requires { typename std::remove_cvref_t<Array>::traits_type; };

template <class Array>
concept Viewable = LikeMdspan<Array> || LikeVector<Array>;

template <Viewable Array>
auto* first_of(Array& array) {
  if constexpr (LikeMdspan<Array>) {
    return address_in(array.data_handle());
  } else {
    return address_in(array.data());
  }
}

template <Viewable Array>
inline constexpr bool kIsWritable =
    !std::is_const_v<std::remove_pointer_t<decltype(first_of(std::declval<Array&>()))>>;

}  // namespace detail

// An array that is only read, whose element type is a run-time value.
class InputView {
 public:
  InputView(const void* data, DType dtype, const Dims& shape, const Dims& byte_strides);

  template <detail::Viewable Array>
  InputView(const Array& array);

  const void* data() const { return data_; }
  DType dtype() const { return dtype_; }
  int rank() const { return shape_.size(); }
  int64_t size() const { return size_; }
  const Dims& shape() const { return shape_; }
  const Dims& byte_strides() const { return byte_strides_; }

  // The bytes that the array spans: from its lowest address to just past its highest.
  const char* lowest() const { return lowest_; }
  const char* end() const { return end_; }

 private:
  const void* data_;
  const char* lowest_;
  const char* end_;
  int64_t size_ = 1;
  DType dtype_;
  Dims shape_;
  Dims byte_strides_;
};

// An array that may be written.
class OutputView : public InputView {
 public:
  OutputView(void* data, DType dtype, const Dims& shape, const Dims& byte_strides)
      : InputView(data, dtype, shape, byte_strides) {}

  template <detail::Viewable Array>
    requires detail::kIsWritable<Array>
  OutputView(Array&& array);

  void* data() const { return const_cast<void*>(InputView::data()); }
};

namespace detail {

enum class Order { row_major, column_major };

Dims dense_byte_strides(const Dims& shape, DType dtype, Order order);
Dims to_byte_strides(const Dims& strides, DType dtype);
// Throws unless the view has so many elements.
void check_holds(const InputView& array, int64_t size);

}  // namespace detail

// A view that knows its element type. Only a view of non-const elements is an OutputView.
template <class T>
class View : public std::conditional_t<std::is_const_v<T>, InputView, OutputView> {
 public:
  View(T* data, const Dims& shape, const Dims& byte_strides)
      : std::conditional_t<std::is_const_v<T>, InputView, OutputView>(data, dtype_of<T>, shape,
                                                                      byte_strides) {}
};

// A dense array whose last axis is the fastest, as in C.
template <class T>
View<T> view(T* data, const Dims& shape) {
  return {data, shape, detail::dense_byte_strides(shape, dtype_of<T>, detail::Order::row_major)};
}

// Strides count elements, and may be negative or zero.
template <class T>
View<T> view(T* data, const Dims& shape, const Dims& strides) {
  return {data, shape, detail::to_byte_strides(strides, dtype_of<T>)};
}

// A dense array whose first axis is the fastest, as in Fortran and BLAS.
template <class T>
View<T> column_major(T* data, const Dims& shape) {
  return {data, shape, detail::dense_byte_strides(shape, dtype_of<T>, detail::Order::column_major)};
}

// The same for a pointer like Thrust's.
template <detail::WrappedPointer Pointer>
auto view(const Pointer& data, const Dims& shape) {
  return view(data.get(), shape);
}
template <detail::WrappedPointer Pointer>
auto view(const Pointer& data, const Dims& shape, const Dims& strides) {
  return view(data.get(), shape, strides);
}
template <detail::WrappedPointer Pointer>
auto column_major(const Pointer& data, const Dims& shape) {
  return column_major(data.get(), shape);
}

// Of a whole container or mdspan. Functions take those directly too.
template <detail::Viewable Array>
auto view(Array&& array) {
  if constexpr (detail::LikeMdspan<Array>) {
    Dims shape;
    Dims strides;
    if constexpr (std::remove_cvref_t<Array>::rank() > 0) {
      for (auto axis = decltype(array.rank()){0}; axis < array.rank(); ++axis) {
        shape.push_back(static_cast<int64_t>(array.extent(axis)));
        strides.push_back(static_cast<int64_t>(array.stride(axis)));
      }
    }
    return view(detail::first_of(array), shape, strides);
  } else {
    return view(detail::first_of(array), {array.size()});
  }
}

// A container's elements, as a dense array of another shape.
template <detail::LikeVector Array>
auto view(Array&& array, const Dims& shape) {
  auto whole = view(detail::first_of(array), shape);
  detail::check_holds(whole, static_cast<int64_t>(array.size()));
  return whole;
}

template <detail::Viewable Array>
InputView::InputView(const Array& array) : InputView(view(array)) {}

template <detail::Viewable Array>
  requires detail::kIsWritable<Array>
OutputView::OutputView(Array&& array) : OutputView(view(array)) {}

namespace detail {

template <class T>
View<T> typed_view(const View<T>& array) {
  return array;
}
template <Viewable Array>
auto typed_view(Array&& array) {
  return view(array);
}

// An array whose element type is known.
template <class Array>
concept TypedArray = requires(const Array& array) { typed_view(array); };

template <class T>
std::remove_cv_t<T> element_in(const View<T>& array);
template <TypedArray Array>
using ElementOf = decltype(element_in(typed_view(std::declval<const Array&>())));

}  // namespace detail
}  // namespace monofold
