// docs/operators.md is written from the operator table.
#include <gtest/gtest.h>

#include <cstdlib>
#include <fstream>
#include <set>
#include <sstream>

#include "onnx/table.h"

namespace sanderling::onnx {
namespace {

constexpr const char* kPage = "docs/operators.md";
constexpr std::string_view kMarker = "<!-- The rest is generated from the operator table. -->\n";

std::string section_of(const Family& family) {
  std::string names;
  std::string notes;
  for (const Operator& row : family.operators) {
    names += text("{}{}", names.empty() ? "" : ", ", row.name);
    if (*row.note) notes += text("| {} | {} |\n", row.name, row.note);
  }
  const std::string domain = family.domain.empty() ? "" : text(" (`{}`)", family.domain);
  return text("\n### {}{}\n\n{}\n{}{}", family.title, domain, names,
              notes.empty() ? "" : "\n| Operator | Note |\n|---|---|\n", notes);
}

TEST(OperatorTable, HasEachOperatorOnce) {
  std::set<std::pair<std::string_view, std::string_view>> seen;
  for (const Family* family : families()) {
    for (const Operator& row : family->operators) {
      EXPECT_TRUE(seen.emplace(family->domain, row.name).second) << row.name;
    }
  }
}

TEST(OperatorTable, IsWhatTheManualSays) {
  std::stringstream contents;
  contents << std::ifstream(kPage).rdbuf();
  const std::string page = contents.str();
  ASSERT_NE(page.find(kMarker), std::string::npos) << "run this from the repository's root";

  std::string current = page.substr(0, page.find(kMarker) + kMarker.size());
  for (const Family* family : families()) current += section_of(*family);
  if (std::getenv("SANDERLING_UPDATE_DOCS")) std::ofstream(kPage) << current;
  EXPECT_TRUE(page == current) << kPage << " is out of date; SANDERLING_UPDATE_DOCS=1 rewrites it";
}

}  // namespace
}  // namespace sanderling::onnx
