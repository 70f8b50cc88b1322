#include <cfenv>
#include <cmath>
#include <complex>
#include <limits>
#include <map>

#include "elementwise/api.hpp"
#include "support/definition.hpp"
#include "support/device_test.hpp"
#include "support/random_array.hpp"

namespace monofold::test {
namespace {

MONOFOLD_DEVICE_SUITE(Elementwise);

template <class T>
Strided vector_of(const std::vector<T>& values) {
  const auto* bytes = reinterpret_cast<const unsigned char*>(values.data());
  return Strided::dense(dtype_of<T>, {values.size()}, {bytes, bytes + values.size() * sizeof(T)});
}

template <class T>
std::vector<T> elements_of(const Strided& array) {
  const Bytes bytes = array.read();
  std::vector<T> values(bytes.size() / sizeof(T));
  std::ranges::copy(bytes, reinterpret_cast<unsigned char*>(values.data()));
  return values;
}

Strided mapped(const Device& device, const char* function, const std::vector<Strided>& inputs,
               const Strided& out) {
  std::vector<Buffer<unsigned char>> buffers;
  const auto upload = [&](const Strided& array) {
    unsigned char* data = buffers.emplace_back(device, *array.memory).data();
    return OutputView(data + array.offset, array.dtype, array.shape, array.byte_strides);
  };
  std::vector<InputView> views;
  for (const Strided& input : inputs) views.push_back(upload(input));
  detail::elementwise(device, function, views, upload(out));
  *out.memory = buffers.back().read();
  return out;
}

template <class To, class... From>
std::vector<To> mapped(const Device& device, const char* function, const std::vector<From>&... x) {
  const std::vector<Strided> inputs = {vector_of(x)...};
  const std::vector<To> out(inputs[0].shape[0]);
  return elements_of<To>(mapped(device, function, inputs, vector_of(out)));
}

template <class T>
std::vector<T> awkward_floats() {
  using Limits = std::numeric_limits<T>;
  const T all_integers = 1 / Limits::epsilon();
  std::vector<T> values = {0, 0.25, 0.5, 1, 1.5, 2.5, 3, T{1} / 3, 1 + Limits::epsilon()};
  values.insert(values.end(), {all_integers - T{0.5}, all_integers, all_integers + 1,
                               Limits::denorm_min(), Limits::min() / 3, Limits::min(),
                               Limits::max(), Limits::infinity(), Limits::signaling_NaN()});
  for (const T value : std::vector(values)) values.push_back(-value);
  values.push_back(7);  // so that the last packet is not full
  return values;
}

template <class T>
void check_functions(const Device& device) {
  std::vector<T> a;
  std::vector<T> b;
  for (const T first : awkward_floats<T>()) {
    for (const T second : awkward_floats<T>()) {
      a.push_back(first);
      b.push_back(second);
    }
  }
  std::map<std::string, std::vector<T>> floats;
  std::map<std::string, std::vector<uint8_t>> bools;
  std::vector<int32_t> exponents;
  for (std::size_t i = 0; i < a.size(); ++i) {
    const auto expect = [&](const char* function, T value) {
      floats[function].push_back(std::isnan(value) ? std::numeric_limits<T>::quiet_NaN() : value);
    };
    int exponent = 0;
    expect("add", a[i] + b[i]);
    expect("subtract", a[i] - b[i]);
    expect("multiply", a[i] * b[i]);
    expect("divide", a[i] / b[i]);
    expect("ceil", std::ceil(a[i]));
    expect("fraction", std::frexp(a[i], &exponent));
    exponents.push_back(std::isfinite(a[i]) ? exponent : 0);
    bools["equal"].push_back(a[i] == b[i]);
    bools["less"].push_back(a[i] < b[i]);
  }
  // The caller's rounding mode does not count.
  std::fesetround(device.cuda() == nullptr ? FE_UPWARD : FE_TONEAREST);
  for (const char* name : {"add", "subtract", "multiply", "divide"}) {
    EXPECT_TRUE(same_bits(mapped<T>(device, name, a, b), floats[name])) << name;
  }
  for (const char* name : {"ceil", "fraction"}) {
    EXPECT_TRUE(same_bits(mapped<T>(device, name, a), floats[name])) << name;
  }
  EXPECT_TRUE(same_bits(mapped<int32_t>(device, "exponent", a), exponents));
  for (const char* name : {"equal", "less"}) {
    const Strided out = Strided::dense(DType::boolean, {a.size()}, Bytes(a.size(), 7));
    EXPECT_EQ(mapped(device, name, {vector_of(a), vector_of(b)}, out).read(), bools[name]) << name;
  }
  std::fesetround(FE_TONEAREST);
}

TEST_P(Elementwise, Float32IsIeeeArithmetic) { check_functions<float>(device()); }
TEST_P(Elementwise, Float64IsIeeeArithmetic) { check_functions<double>(device()); }

TEST_P(Elementwise, TakesAnyLayoutAndBroadcasts) {
  Random random(1);
  const Dims shapes[] = {{},      {0, 3},    {1},        {70'001},
                         {33, 3}, {5, 1032}, {3, 5, 40}, {2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2}};
  for (int round = 0; round < 200; ++round) {
    const Dims& shape = shapes[round % std::size(shapes)];
    const auto laid_out = [&](const Dims& own) {
      const Strided array = Strided::random(random, DType::float32, own);
      return random.one_in(3) ? array.scrambled(random, !on_gpu()) : array;
    };
    std::vector<Strided> inputs;
    std::vector<float> whole[2];
    for (std::vector<float>& elements : whole) {
      Dims own;
      const int dropped = random.one_in(4) ? static_cast<int>(random.below(shape.size() + 1)) : 0;
      for (int i = dropped; i < shape.size(); ++i) own.push_back(random.one_in(4) ? 1 : shape[i]);
      Strided repeated = inputs.emplace_back(laid_out(own));
      repeated.shape = repeated.byte_strides = shape;
      for (int i = -dropped; i < own.size(); ++i) {
        repeated.byte_strides[i + dropped] =
            i < 0 || own[i] == 1 ? 0 : inputs.back().byte_strides[i];
      }
      elements = elements_of<float>(repeated);
    }
    for (std::size_t i = 0; i < whole[0].size(); ++i) {
      whole[0][i] -= whole[1][i];
      if (std::isnan(whole[0][i])) whole[0][i] = NAN;
    }
    const Strided out = laid_out(shape);
    Strided expected = out;
    expected.memory = std::make_shared<Bytes>(*out.memory);
    expected.write(vector_of(whole[0]).read());
    ASSERT_TRUE(same_bits(*mapped(device(), "subtract", inputs, out).memory, *expected.memory))
        << "round " << round;
  }
}

TEST_P(Elementwise, WorksInPlace) {
  const auto x = put<float>({5, 6, 7, 8, 9});
  const auto y = put<float>({2});
  detail::elementwise(device(), "subtract", std::vector<InputView>{x.view(), y.view()}, x.view());
  EXPECT_TRUE(same_bits(x.read(), {3, 4, 5, 6, 7}));
}

TEST_P(Elementwise, CastsTo16BitsThroughFloat32) {
  // Each of the first two is just past a tie of one type, and lands on it in float32.
  std::vector<double> x = {1 + 0x1p-11 + 0x1p-40, 1 + 0x1p-8 + 0x1p-40, 65520, 0x1.8p-24};
  for (const double value : awkward_floats<double>()) x.push_back(value);
  EXPECT_TRUE(same_bits(mapped<float16>(device(), "cast", x), rounded<float16>(x)));
  EXPECT_TRUE(same_bits(mapped<bfloat16>(device(), "cast", x), rounded<bfloat16>(x)));
  const std::vector<int64_t> integers = {(1 << 30) + (1 << 22) + 1, -3};
  EXPECT_TRUE(same_bits(mapped<bfloat16>(device(), "cast", integers), rounded<bfloat16>(integers)));
}

TEST_P(Elementwise, CastsEveryFloat16) {
  std::vector<float16> x(1 << 16);
  for (std::size_t i = 0; i < x.size(); ++i) x[i].bits = static_cast<uint16_t>(i);
  std::vector<float> wide = widened(x);
  for (float& value : wide) value = std::isnan(value) ? NAN : value;
  EXPECT_TRUE(same_bits(mapped<float>(device(), "cast", x), wide));
  EXPECT_TRUE(same_bits(mapped<bfloat16>(device(), "cast", x), rounded<bfloat16>(wide)));
  EXPECT_TRUE(same_bits(mapped<std::complex<double>>(device(), "cast", x),
                        std::vector<std::complex<double>>(wide.begin(), wide.end())));
}

TEST_P(Elementwise, CastsComplexNumbersBoolsAndIntegers) {
  const std::vector<std::complex<double>> z = {{0.1, NAN}, {0, 0.1}, {-0.0, 0}};
  EXPECT_TRUE(same_bits(mapped<float>(device(), "cast", z), {0.1F, 0, -0.0F}));
  EXPECT_TRUE(same_bits(mapped<std::complex<float>>(device(), "cast", z),
                        {{0.1F, NAN}, {0, 0.1F}, {-0.0F, 0}}));
  const Strided flags = Strided::dense(DType::boolean, {3}, {7, 7, 7});
  EXPECT_EQ(mapped(device(), "cast", {vector_of(z)}, flags).read(), Bytes({1, 1, 0}));
  flags.write({0, 1, 2});
  EXPECT_TRUE(
      same_bits(elements_of<float>(mapped(device(), "cast", {flags}, vector_of<float>({7, 7, 7}))),
                {0, 1, 1}));
  EXPECT_TRUE(same_bits(mapped<int8_t>(device(), "cast", std::vector<float>{-2.9F, 1e9, NAN}),
                        {-2, 127, 0}));
  EXPECT_TRUE(same_bits(mapped<uint8_t>(device(), "cast", std::vector{-1, 258}), {255, 2}));
}

TEST_P(Elementwise, ACastToTheSameTypeKeepsEveryBit) {
  Random random(2);
  for (const DType dtype : {DType::int8, DType::float16, DType::float32, DType::complex128}) {
    Bytes bits(35 * static_cast<std::size_t>(size_of(dtype)));
    for (unsigned char& byte : bits) byte = random.of<unsigned char>({0xff, 0xff, 0xf1, 3});
    const Strided x = Strided::dense(dtype, {5, 7}, bits).scrambled(random, !on_gpu());
    const Strided out = Strided::random(random, dtype, {5, 7}).scrambled(random, !on_gpu());
    EXPECT_EQ(mapped(device(), "cast", {x}, out).read(), bits) << name_of(dtype);
  }
}

TEST_P(Elementwise, RefusesBadArgumentsBeforeWriting) {
  const auto x = put<float>({1, 2, 3});
  const auto wide = put<double>({1, 2, 3});
  const auto integers = put<int32_t>({1, 2, 3});
  const auto out = output<float>(3);
  const auto call = [&](const char* function, const std::vector<InputView>& inputs) {
    detail::elementwise(device(), function, inputs, out.view());
  };
  EXPECT_THROW(call("power", {x.view(), x.view()}), ValueError);
  EXPECT_THROW(call("add", {x.view()}), ValueError);
  EXPECT_THROW(call("cast", {}), ValueError);
  EXPECT_THROW(call("add", {x.view(), x.view({2})}), ValueError);
  EXPECT_THROW(call("add", {x.view(), x.view({1, 3})}), ValueError);
  EXPECT_THROW(call("add", {x.view(), out.view({1})}), ValueError);
  EXPECT_THROW(call("add", {x.view(), wide.view()}), TypeError);
  EXPECT_THROW(call("ceil", {integers.view()}), TypeError);
  EXPECT_THROW(call("less", {x.view(), x.view()}), TypeError);
  EXPECT_TRUE(same_bits(out.read(), poison<float>(3)));
}

}  // namespace
}  // namespace monofold::test
