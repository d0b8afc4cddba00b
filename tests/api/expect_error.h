#pragma once

#include <gmock/gmock.h>

#include "sanderling/error.h"

namespace sanderling {

void expect_error(ErrorCode code, const char* words, auto action) {
  try {
    action();
    ADD_FAILURE() << "expected an error about " << words;
  } catch (const Error& error) {
    EXPECT_STREQ(name_of(error.code()), name_of(code)) << error.what();
    EXPECT_THAT(error.what(), testing::HasSubstr(words));
  }
}

}  // namespace sanderling
