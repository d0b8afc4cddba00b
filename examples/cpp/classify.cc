// Draws a square, and asks examples/shapes/shapes.onnx what it is.
#include <sanderling/sanderling.h>

#include <algorithm>
#include <iostream>
#include <iterator>
#include <sstream>

namespace {

constexpr int kSize = 32;

sanderling::Tensor draw_square(int first, int last) {
  sanderling::Tensor image(sanderling::DType::F32, {1, 1, kSize, kSize});
  const std::span<float> pixels = image.elements<float>();
  for (int i = first; i <= last; ++i) {
    for (const int edge : {first, last}) pixels[edge * kSize + i] = pixels[i * kSize + edge] = 1;
  }
  return image;
}

std::vector<std::string> words_of(const std::string& text) {
  std::istringstream stream(text);
  return {std::istream_iterator<std::string>(stream), {}};
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2) {
    std::cerr << "usage: classify shapes.onnx\n";
    return 2;
  }
  try {
    sanderling::Session session(argv[1]);
    const std::vector<sanderling::Tensor> outputs = session.run({{"image", draw_square(7, 24)}});

    const std::span<const float> chances = outputs[0].elements<const float>();
    const auto best = std::ranges::max_element(chances);
    const std::vector<std::string> labels = words_of(session.model().metadata.at("labels"));
    std::cout << labels.at(best - chances.begin()) << " (" << *best << ") on "
              << session.device().name << '\n';
  } catch (const sanderling::Error& error) {
    std::cerr << name_of(error.code()) << ": " << error.what() << '\n';
    return 1;
  }
}
