#include "api/expect_error.h"
#include "api/tiny_models.h"

namespace sanderling {
namespace {

using testing::ElementsAreArray;
using testing::FloatNear;
using testing::Pointwise;

std::span<const std::byte> bytes_of(const std::string& model) {
  return std::as_bytes(std::span(model));
}

const SessionOptions kOnCpu{.providers = {{"cpu"}}};

TEST(Adapter, FileKeepsItsContents) {
  const std::vector<float> weights = {1, 2, 3, 4, 5, 6};
  const std::filesystem::path path = testing::TempDir() + "contents.onnx_adapter";
  AdapterFile{{{"w", Tensor::copy_of(weights, {2, 3})}}, 4, 5}.save(path);
  const AdapterFile read = AdapterFile::read(path);
  std::filesystem::remove(path);
  EXPECT_EQ(read.adapter_version, 4);
  EXPECT_EQ(read.model_version, 5);
  EXPECT_EQ(read.parameters.at("w").shape(), (std::vector<int64_t>{2, 3}));
  EXPECT_THAT(read.parameters.at("w").elements<float>(), ElementsAreArray(weights));
  expect_error(ErrorCode::InvalidModel, "cannot read the adapter",
               [] { LoraAdapter(bytes_of(tiny_model())); });
}

TEST(Adapter, IsTrainedAndThenLaidOverTheModel) {
  const std::string base = lookup_model();
  const TrainingOptions how{.loss = "mse", .lora = Lora{.rank = 2, .alpha = 8}};
  TrainingSession training(bytes_of(base), how, kOnCpu);
  const Tensor ids = Tensor::copy_of(std::vector<int32_t>{1}, {1});
  const std::map<std::string, Tensor> batch = {{"ids", ids},
                                               {"target", {DType::F32, {1, kTableSize}}}};
  const float before = training.train_step(batch)[0].elements<float>()[0];
  training.optimizer_step();
  const std::vector<Tensor> trained = training.eval_step(batch);
  EXPECT_LT(trained[0].elements<float>()[0], before);

  Session session(training.export_model(), kOnCpu);
  const LoraAdapter adapter(training.export_adapter());
  const Tensor adapted = session.run({{"ids", ids}}, {.adapters = {&adapter}})[0];
  EXPECT_THAT(adapted.elements<float>(), Pointwise(FloatNear(1e-5F), trained[1].elements<float>()));
  const Tensor plain = session.run({{"ids", ids}})[0];
  EXPECT_THAT(plain.elements<float>(), ElementsAreArray(std::vector<float>(kTableSize, 64)));

  expect_error(ErrorCode::InvalidArgument, "null",
               [&] { session.run({{"ids", ids}}, {.adapters = {nullptr}}); });
  expect_error(ErrorCode::InvalidArgument, "take no adapters",
               [&] { training.eval_step(batch, {.adapters = {&adapter}}); });
}

}  // namespace
}  // namespace sanderling
