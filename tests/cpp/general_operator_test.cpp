// The reductions' loops and kernels serve any operator: this one does not commute, and has two
// inputs of different types, two outputs, the element's index and a run-time parameter.
#include <monofold/cpu/reduce.hpp>

#include "cuda/reduce.hpp"
#include "make_problem.hpp"
#include "support/device_test.hpp"
#include "support/inputs.hpp"

// Defines an operator for the CPU, and keeps its text for NVRTC.
#define DEFINE_WITH_SOURCE(name, ...) \
  __VA_ARGS__                         \
  constexpr const char* name = "namespace monofold::test {" #__VA_ARGS__ "}";

namespace monofold::test {

// Composes the maps h -> a h + b, exactly: the integers wrap.
DEFINE_WITH_SOURCE(
    kComposeSource, struct Compose {
      using Input = Tuple<uint32_t, float>;
      using Output = Tuple<uint32_t, float>;
      struct State {
        uint32_t factor;
        uint32_t term;
        float total;
      };

      MONOFOLD_INLINE State identity() const { return {1, 0, 0}; }
      MONOFOLD_INLINE State lift(Input x, int64_t index) const {
        return {x.head | 1, static_cast<uint32_t>(index), weight * x.tail.head};
      }
      MONOFOLD_INLINE State combine(State earlier, State later) const {
        return {earlier.factor * later.factor, earlier.term * later.factor + later.term,
                earlier.total + later.total};
      }
      MONOFOLD_INLINE Output finish(State state) const { return {state.term, state.total}; }

      float weight;
    };)

namespace {

MONOFOLD_DEVICE_SUITE(GeneralOperator);

void check(const Device& device, std::size_t outer, std::size_t length, std::size_t inner) {
  SCOPED_TRACE(testing::Message() << outer << " x " << length << " x " << inner);
  const Compose op{0.3F};
  const auto factors = random_values<uint32_t>(outer * length * inner, 0, 4e9);
  const auto summands = random_values<float>(factors.size(), -1, 1, 1);
  const Buffer a(device, factors);
  const Buffer b(device, summands);
  const Buffer<uint32_t> terms(device, outer * inner);
  const Buffer<float> totals(device, outer * inner);
  const InputView inputs[] = {a.view({outer, length, inner}), b.view({outer, length, inner})};
  const OutputView outputs[] = {terms.view({outer, inner}), totals.view({outer, inner})};

  detail::Problem problem = detail::make_problem(detail::Family::reduce, detail::kFactsOf<Compose>,
                                                 inputs, detail::check_axes(1, 3), outputs);
  std::memcpy(problem.arrays.parameters.bytes, &op, sizeof(op));
  if (device.cuda() != nullptr) {
    using detail::gpu::Tokens;
    detail::gpu::reduce(detail::gpu::Queue(*device.cuda()),
                        {Tokens(kComposeSource), Tokens("test::Compose")}, problem);
  } else {
    const detail::cpu::Reduction reduction{&problem, &detail::cpu::LoopsOf<Compose>::kLoops};
    detail::cpu::reduce({&reduction, 1});
  }

  std::vector<uint32_t> expected_terms;
  std::vector<float> expected_totals;
  for (std::size_t sequence = 0; sequence < outer * inner; ++sequence) {
    uint32_t h = 0;
    std::vector<float> weighted;
    for (std::size_t i = 0; i < length; ++i) {
      const std::size_t at = (sequence / inner * length + i) * inner + sequence % inner;
      h = (factors[at] | 1) * h + static_cast<uint32_t>(i);
      weighted.push_back(op.weight * summands[at]);
    }
    expected_terms.push_back(h);
    expected_totals.push_back(tree_fold(weighted));
  }
  EXPECT_TRUE(same_bits(terms.read(), expected_terms));
  EXPECT_TRUE(same_bits(totals.read(), expected_totals));
}

TEST_P(GeneralOperator, FoldsRows) {
  check(device(), 37, 61, 1);
  check(device(), 9, 3001, 1);
  check(device(), 1, 200003, 1);
}

TEST_P(GeneralOperator, FoldsManyShortRows) { check(device(), 40001, 7, 1); }

TEST_P(GeneralOperator, FoldsColumns) {
  check(device(), 2, 21, 132);
  check(device(), 1, 20011, 3);
}

}  // namespace
}  // namespace monofold::test
