// The few lines of source that instantiate one kernel. Every call builds them to find its kernel,
// so they are kept as a list of tokens, and spelled out only when the kernel has to be compiled.
#pragma once

#include <monofold/detail/plan/precompiled.hpp>
#include <monofold/dtype.hpp>

#include <algorithm>
#include <concepts>
#include <string>
#include <string_view>

namespace monofold::detail::gpu {

// A template argument that is spelled by its name.
struct Enumerator {
  template <class Enum, std::size_t N>
  Enumerator(const char* const (&names)[N], Enum which)
      : name(names[static_cast<int>(which)]), value(static_cast<int>(which)) {}

  const char* name;
  int value;
};

// Text, as non-negative numbers and as strings that live as long as the process.
class Tokens {
 public:
  template <class... Parts>
  explicit Tokens(const Parts&... parts) {
    add(parts...);
  }
  Tokens(const Tokens& other) : size_(other.size_) { std::copy_n(other.tokens_, size_, tokens_); }
  Tokens& operator=(const Tokens&) = delete;

  template <class... Parts>
  void add(const Parts&... parts) {
    (push(parts), ...);
  }

  // Equal keys mean equal text.
  std::string_view key() const {
    return {reinterpret_cast<const char*>(tokens_), size_ * sizeof(tokens_[0])};
  }

  std::string text() const;

  // Those that stand in the place of an operator's name, or null; and what picks one of them.
  const PrecompiledKernels* precompiled() const;
  KernelNumbers numbers() const;

 private:
  static constexpr std::size_t kCapacity = 256;
  // No address has these bits.
  static constexpr uint64_t kNumber = uint64_t{1} << 63;
  static constexpr uint64_t kUnspelled = uint64_t{1} << 62;

  void push(const char* text) { push_token(reinterpret_cast<uint64_t>(text)); }
  void push(DType dtype) { push(facts(dtype).spelling); }
  void push(std::integral auto number) { push_token(static_cast<uint64_t>(number) | kNumber); }
  void push(const Enumerator& enumerator) {
    push(enumerator.name);
    push_token(static_cast<uint64_t>(enumerator.value) | kNumber | kUnspelled);
  }
  void push(const PrecompiledKernels& kernels) {
    push_token(reinterpret_cast<uint64_t>(&kernels) | kUnspelled);
  }
  void push(const Tokens& other) {
    for (std::size_t i = 0; i < other.size_; ++i) push_token(other.tokens_[i]);
  }

  void push_token(uint64_t token) {
    if (size_ == kCapacity) throw_too_long();
    tokens_[size_++] = token;
  }
  [[noreturn]] static void throw_too_long();

  std::size_t size_ = 0;
  uint64_t tokens_[kCapacity];
};

struct OperatorSource {
  Tokens definition;
  Tokens type;
};

inline OperatorSource builtin_source(const char* name, DType elements) {
  return {Tokens("#include <monofold/ops/", name, ".hpp>\n"),
          Tokens("ops::", name, "::Operator<", elements, ">")};
}

struct KernelSource {
  // The kernel is the type name<arguments...> from monofold/detail/`header`.cuh.
  template <class First, class... Rest>
  KernelSource(const char* header, const Tokens& definitions, const char* name, const First& first,
               const Rest&... rest)
      : file(header),
        type(name),
        tokens("#include <monofold/detail/", header, ".cuh>\n", definitions,
               "\nnamespace monofold::detail::cuda {\nusing Kernel = ", name, "<", first) {
    (tokens.add(", ", rest), ...);
    tokens.add(">;\nMONOFOLD_KERNEL(monofold_", name, ", Kernel)\n}\n");
  }

  // Null unless the operator has precompiled kernels. Throws if this one is not among them.
  const PrecompiledKernel* precompiled() const;

  std::string entry_point() const { return std::string("monofold_") + type; }

  const char* file;
  const char* type;
  Tokens tokens;
};

}  // namespace monofold::detail::gpu
