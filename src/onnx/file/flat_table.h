// A FlatBuffer's tables, verified as they are read. Tables can share their parts, so a small file
// could stand for any amount, and verifying all of it beforehand could take as long.
#pragma once

#include <flatbuffers/table.h>

#include <string_view>
#include <vector>

#include "base/allowance.h"
#include "base/fail.h"

namespace sanderling::onnx {

class FlatFile {
 public:
  /// The bytes must be aligned to 8.
  explicit FlatFile(std::span<const std::byte> bytes)
      : start(reinterpret_cast<const uint8_t*>(bytes.data())),
        verifier(start, bytes.size(), {.max_tables = UINT32_MAX}),
        budget_(kMostGrowth * bytes.size() + (1 << 20)) {}

  static void check(bool holds) {
    if (!holds) fail(ErrorCode::InvalidModel, "the .ort file is damaged or cut short");
  }

  /// For memory that the reader is about to take.
  void spend(uint64_t bytes) {
    spent_ += bytes;
    if (spent_ > budget_) fail(ErrorCode::InvalidModel, "the .ort file's parts overlap too much");
    allowance_.cover(spent_);
  }

  /// What the offset at `place` points to.
  const uint8_t* follow(const uint8_t* place) const {
    const size_t offset = verifier.VerifyOffset<flatbuffers::uoffset_t>(place - start);
    check(offset != 0);
    return place + offset;
  }

  const uint8_t* start;
  flatbuffers::Verifier verifier;

 private:
  /// Writers share the names of values, which can be long.
  static constexpr uint64_t kMostGrowth = 32;

  uint64_t budget_, spent_ = 0;
  Allowance allowance_;
};

/// Fields go by their place in the schema. One that is absent is zero, empty, or a table that lacks
/// all fields.
class FlatTable {
 public:
  static FlatTable root_of(FlatFile& file) { return {file, file.follow(file.start)}; }

  explicit operator bool() const { return table_ != nullptr; }

  template <class T>
  T number(int field, T otherwise = 0) const {
    if (!table_) return otherwise;
    FlatFile::check(table_->VerifyField<T>(file_->verifier, slot_of(field), sizeof(T)));
    return table_->GetField<T>(slot_of(field), otherwise);
  }

  FlatTable table(int field) const { return {*file_, target_of(field)}; }
  std::string string(int field) const { return string_at(target_of(field)); }
  /// In the file itself.
  std::string_view bytes(int field) const { return elements_at(target_of(field), 1); }

  template <class T>
  std::vector<T> numbers(int field) const {
    const std::string_view stored = elements_at(target_of(field), sizeof(T));
    file_->spend(stored.size());
    std::vector<T> list(stored.size() / sizeof(T));
    stored.copy(reinterpret_cast<char*>(list.data()), stored.size());
    return list;
  }

  std::vector<std::string> strings(int field) const {
    std::vector<std::string> list;
    for (const uint8_t* each : targets_of(field)) list.push_back(string_at(each));
    return list;
  }

  std::vector<FlatTable> tables(int field) const {
    std::vector<FlatTable> list;
    for (const uint8_t* each : targets_of(field)) list.push_back({*file_, each});
    return list;
  }

 private:
  /// About what a reader makes of a table.
  static constexpr uint64_t kTableBytes = 128;

  FlatTable(FlatFile& file, const uint8_t* at)
      : file_(&file), table_(reinterpret_cast<const flatbuffers::Table*>(at)) {
    if (!table_) return;
    file.spend(kTableBytes);
    FlatFile::check(table_->VerifyTableStart(file.verifier) && file.verifier.EndTable());
  }

  static flatbuffers::voffset_t slot_of(int field) {
    return static_cast<flatbuffers::voffset_t>((field + 2) * sizeof(flatbuffers::voffset_t));
  }

  const uint8_t* target_of(int field) const {
    const uint8_t* place = table_ ? table_->GetAddressOf(slot_of(field)) : nullptr;
    return place ? file_->follow(place) : nullptr;
  }

  std::string_view elements_at(const uint8_t* vector, size_t width) const {
    if (!vector) return {};
    FlatFile::check(file_->verifier.VerifyVectorOrString(vector, width));
    const size_t count = flatbuffers::ReadScalar<flatbuffers::uoffset_t>(vector);
    return {reinterpret_cast<const char*>(vector) + sizeof(flatbuffers::uoffset_t), count * width};
  }

  std::string string_at(const uint8_t* vector) const {
    const std::string_view stored = elements_at(vector, 1);
    file_->spend(sizeof(std::string) + stored.size());
    return std::string(stored);
  }

  std::vector<const uint8_t*> targets_of(int field) const {
    const std::string_view offsets = elements_at(target_of(field), sizeof(flatbuffers::uoffset_t));
    std::vector<const uint8_t*> targets;
    for (size_t at = 0; at < offsets.size(); at += sizeof(flatbuffers::uoffset_t)) {
      targets.push_back(file_->follow(reinterpret_cast<const uint8_t*>(&offsets[at])));
    }
    return targets;
  }

  FlatFile* file_;
  const flatbuffers::Table* table_;
};

}  // namespace sanderling::onnx
