#include "providers/cuda/options.h"

#include <charconv>

#include "base/fail.h"

namespace sanderling::cuda {

Options::Options(const std::map<std::string, std::string>& given) {
  for (const auto& [key, value] : given) {
    const auto require = [&](bool valid, const char* choices) {
      if (valid) return;
      fail(ErrorCode::InvalidArgument, "the CUDA option '{}' takes {}, not '{}'", key, choices,
           value);
    };
    const auto read = [&](auto& number) {
      const char* end = value.data() + value.size();
      const auto [stop, error] = std::from_chars(value.data(), end, number);
      return error == std::errc() && stop == end;
    };
    if (key == "device_id") {
      require(read(device) && device >= 0, "the number of a GPU");
    } else if (key == "gpu_mem_limit") {
      require(read(memory_limit), "a number of bytes");
    } else if (key == "use_tf32") {
      tf32 = value == "1" || value == "true" || value == "True";
      require(tf32 || value == "0" || value == "false" || value == "False", "0 or 1");
    } else if (key == "cudnn_conv_algo_search") {
      race = value == "EXHAUSTIVE";
      require(race || value == "HEURISTIC" || value == "DEFAULT",
              "EXHAUSTIVE, HEURISTIC or DEFAULT");
    } else if (key == "user_compute_stream") {
      require(value == "0", "only 0: runs keep order with the default stream");
    }
  }
}

}  // namespace sanderling::cuda
