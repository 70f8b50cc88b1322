#include "support/device_test.hpp"

#include <monofold/detail/plan/tuning.hpp>

#include <cstdlib>
#include <iomanip>
#include <sstream>

namespace monofold::test {
namespace {

std::string hexadecimal(const unsigned char* element, std::size_t bytes) {
  std::ostringstream text;
  text << "0x" << std::hex << std::setfill('0');
  while (bytes-- > 0) text << std::setw(2) << int{element[bytes]};
  return text.str();
}

}  // namespace

bool DeviceTest::emulated() { return on_gpu() && std::getenv("MONOFOLD_EMULATED") != nullptr; }

void DeviceTest::SetUp() {
  if (!on_gpu()) return;
  device_ = example::best_device();
  if (device_.cuda() != nullptr) return;
  ASSERT_FALSE(emulated()) << "the emulator did not load";
  GTEST_SKIP() << "needs a GPU";
}

void DeviceTest::TearDown() { detail::tuning() = {}; }

testing::AssertionResult same_bytes(const void* actual, const void* expected, std::size_t count,
                                    std::size_t element_bytes) {
  for (std::size_t i = 0; i < count; ++i) {
    const auto* got = static_cast<const unsigned char*>(actual) + i * element_bytes;
    const auto* wanted = static_cast<const unsigned char*>(expected) + i * element_bytes;
    if (std::memcmp(got, wanted, element_bytes) != 0) {
      return testing::AssertionFailure()
             << "element " << i << " of " << count << " is " << hexadecimal(got, element_bytes)
             << ", not " << hexadecimal(wanted, element_bytes);
    }
  }
  return testing::AssertionSuccess();
}

}  // namespace monofold::test
