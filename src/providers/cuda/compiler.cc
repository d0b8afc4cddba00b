#include "providers/cuda/compiler.h"

#include <algorithm>

#include "base/fail.h"
#include "base/thread_pool.h"
#include "providers/cuda/dialect.h"

namespace sanderling::cuda {

constexpr size_t kMostFunctions = 1024;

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

std::vector<Owned> Compiler::functions(std::span<const std::string* const> codes,
                                       const std::function<void(size_t)>& on_compile) {
  std::vector<const std::string*> missing;
  for (size_t i = 0; i < codes.size(); ++i) {
    const auto same = [&](const std::string* other) { return *other == *codes[i]; };
    if (loaded_.contains(*codes[i]) || std::ranges::any_of(missing, same)) continue;
    missing.push_back(codes[i]);
    on_compile(i);
  }
  std::vector<std::string> binaries(missing.size());
  ThreadPool().run(std::ssize(missing),
                   [&](int64_t i, int) { binaries[i] = compile(*missing[i], architecture_); });
  for (size_t i = 0; i < missing.size(); ++i) {
    const Owned module = create(driver().load_module, driver().unload_module, binaries[i].data());
    Handle function = nullptr;
    driver().find_function(&function, module.get(), "kernel");
    loaded_[*missing[i]] = Owned(module, function);
  }

  std::vector<Owned> found;
  for (const std::string* code : codes) found.push_back(loaded_.at(*code));
  return found;
}

void Compiler::trim() {
  if (loaded_.size() <= kMostFunctions) return;
  std::erase_if(loaded_, [](const auto& entry) { return entry.second.use_count() == 1; });
}

}  // namespace sanderling::cuda
