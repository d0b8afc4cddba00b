#include "base/native/cache.h"

#include <gtest/gtest.h>

#include <filesystem>
#include <fstream>
#include <random>
#include <thread>

#include "providers/cuda/compiler.h"

namespace sanderling::test {
namespace {

namespace fs = std::filesystem;

class Cache : public testing::Test {
 protected:
  Cache() { setenv("SANDERLING_CACHE", folder.c_str(), 1); }
  ~Cache() override { fs::remove_all(folder); }

  std::vector<fs::path> files() const { return {fs::directory_iterator(folder), {}}; }

  const fs::path folder = fs::temp_directory_path() / std::to_string(std::random_device()());
};

TEST_F(Cache, KeepsAnyBytesUnderTheirKey) {
  const std::string bytes("a\0\r\n\xff", 5);
  write_cached("../a\nname", "old", bytes);
  EXPECT_EQ(read_cached("../a\nname", "old"), bytes);
  EXPECT_EQ(read_cached("../a\nname", "new"), std::nullopt);
  write_cached("../a\nname", "new", "");
  EXPECT_EQ(read_cached("../a\nname", "new"), "");
  EXPECT_EQ(files().size(), 1);
}

TEST_F(Cache, DoesNotFindWhatIsCutShortOrAnothers) {
  write_cached("first", "", "contents");
  const fs::path first = files()[0];
  write_cached("second", "", "others");
  const fs::path second = files()[files()[0] == first];
  fs::copy_file(first, second, fs::copy_options::overwrite_existing);
  EXPECT_EQ(read_cached("second", ""), std::nullopt);
  for (uintmax_t size = fs::file_size(first); size-- > 0;) {
    fs::resize_file(first, size);
    EXPECT_EQ(read_cached("first", ""), std::nullopt) << size;
  }
}

TEST_F(Cache, DropsWhatWasUsedLongestAgoAndNoOtherFile) {
  constexpr int kEntries = 40;
  fs::create_directories(folder);
  std::ofstream(folder / "notes.txt") << "the user's";
  const std::string large(kMostCachedBytes / 32, 'x');
  for (int i = 0; i < kEntries; ++i) {
    write_cached(std::to_string(i), "", i == 0 ? "small" : large);
    ASSERT_EQ(read_cached("0", ""), "small");
  }
  uintmax_t bytes = 0;
  for (const fs::path& file : files()) bytes += fs::file_size(file);
  EXPECT_LE(bytes, kMostCachedBytes);
  EXPECT_FALSE(read_cached("1", ""));
  EXPECT_TRUE(read_cached(std::to_string(kEntries - 1), ""));
  EXPECT_TRUE(fs::exists(folder / "notes.txt"));
}

TEST_F(Cache, WritersThatRaceLeaveOneWholeEntry) {
  const auto race = [](char letter) {
    for (int turn = 0; turn < 200; ++turn) {
      write_cached("shared", "", std::string(20000, letter));
      const std::string found = read_cached("shared", "").value_or("missing");
      EXPECT_EQ(found, std::string(20000, found[0]));
    }
  };
  std::thread other(race, 'a');
  race('b');
  other.join();
  EXPECT_EQ(files().size(), 1);
}

/// A hit leaves the file as it is, and a miss puts another in its place.
TEST_F(Cache, SparesNvrtcASecondCompile) {
  const std::string code = R"(extern "C" __global__ void kernel(int* x) { *x = 7; })";
  const std::string binary = cuda::compile_once(code, 90);
  const fs::path entry = files()[0], link = folder / "link";
  fs::create_hard_link(entry, link);
  EXPECT_EQ(cuda::compile_once(code, 90), binary);
  EXPECT_TRUE(fs::equivalent(entry, link));
  EXPECT_NE(cuda::compile_once(code, 75), binary);
  fs::resize_file(entry, 100);
  EXPECT_EQ(cuda::compile_once(code, 90), binary);
  EXPECT_FALSE(fs::equivalent(entry, link));
}

}  // namespace
}  // namespace sanderling::test
