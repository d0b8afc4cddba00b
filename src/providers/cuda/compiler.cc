#include "providers/cuda/compiler.h"

#include "base/fail.h"
#include "base/native/cache.h"
#include "base/thread_pool.h"
#include "providers/cuda/dialect.h"

namespace sanderling::cuda {

std::string compile(const std::string& code, int architecture) {
  const std::string whole = prelude(architecture) + code;
  const std::string target = text("--gpu-architecture=sm_{}", architecture);
  const std::array options = {target.c_str(), "--std=c++17", "--device-as-default-execution-space"};

  Handle program = nullptr;
  nvrtc().create(&program, whole.c_str(), "kernel.cu", 0, nullptr, nullptr);
  const Owned owner(program, [](Handle done) { nvrtc().destroy.unchecked(&done); });
  const auto fetch = [&](const Call<Handle, size_t*>& measure, const Call<Handle, char*>& get) {
    size_t size = 0;
    measure(program, &size);
    std::string contents(size, '\0');
    get(program, contents.data());
    return contents;
  };
  if (const int status = nvrtc().compile.unchecked(program, options.size(), options.data())) {
    fail(ErrorCode::DeviceFailure, "NVRTC did not compile a kernel ({}): {}",
         nvrtc().describe(status), fetch(nvrtc().log_size, nvrtc().log).c_str());
  }
  return fetch(nvrtc().binary_size, nvrtc().binary);
}

std::string compile_once(const std::string& code, int architecture) {
  int major = 0, minor = 0;
  nvrtc().version(&major, &minor);
  const std::string name = text("sm_{}\n{}", architecture, code);
  const std::string key = text("NVRTC {}.{}\n{}", major, minor, prelude(architecture));
  if (auto earlier = read_cached(name, key)) return std::move(*earlier);
  std::string binary = compile(code, architecture);
  write_cached(name, key, binary);
  return binary;
}

std::vector<Owned> load_functions(std::span<const std::string* const> codes, int architecture) {
  std::vector<std::string> binaries(codes.size());
  ThreadPool().run(std::ssize(codes),
                   [&](int64_t i, int) { binaries[i] = compile_once(*codes[i], architecture); });
  std::vector<Owned> functions;
  for (const std::string& binary : binaries) {
    const Owned module = create(driver().load_module, driver().unload_module, binary.data());
    Handle function = nullptr;
    driver().find_function(&function, module.get(), "kernel");
    functions.emplace_back(module, function);
  }
  return functions;
}

}  // namespace sanderling::cuda
