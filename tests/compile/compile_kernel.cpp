// The library's own way to NVRTC, as a command that needs no GPU.
//
//   compile_kernel ARCHITECTURE [portable] < source > cubin
//   compile_kernel     prints the digest of the embedded headers
#include <exception>
#include <iostream>
#include <sstream>
#include <string>

#include "cuda/compiler.hpp"
#include "cuda/embedded_headers.hpp"

int main(int count, char** arguments) try {
  namespace gpu = monofold::detail::gpu;
  if (count == 1) {
    std::cout << gpu::embedded_headers().digest;
    return 0;
  }
  std::ostringstream source;
  source << std::cin.rdbuf();
  std::cout << gpu::compile(source.str(), {std::stoi(arguments[1]), count > 2});
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
