// The library's own way to NVRTC, as a command that needs no GPU.
//
//   compile_kernel ARCHITECTURE [portable | round_up] < source > cubin
//   compile_kernel     prints the digest of the embedded headers
#include <cfenv>
#include <exception>
#include <iostream>
#include <sstream>
#include <string>

#include "runtime/cuda/compiler.hpp"
#include "runtime/cuda/embedded_headers.hpp"

int main(int count, char** arguments) try {
  namespace gpu = monofold::detail::gpu;
  if (count == 1) {
    std::cout << gpu::embedded_headers().digest;
    return 0;
  }
  std::ostringstream source;
  source << std::cin.rdbuf();
  const std::string option = count > 2 ? arguments[2] : "";
  if (option == "round_up") std::fesetround(FE_UPWARD);
  std::cout << gpu::compile(source.str(), {std::stoi(arguments[1]), option == "portable"});
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
