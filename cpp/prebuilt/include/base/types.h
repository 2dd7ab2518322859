#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

#include <sys/types.h>

using UInt8 = char8_t;
using UInt64 = uint64_t;
using Int64 = int64_t;
using Float64 = double;
using String = std::string;

/// Holds the place of a virtual function that the shim neither calls nor overrides.
#define UNUSED_SLOT(number) virtual void unusedSlot##number() = 0;
/// Ten of them, numbered from `tens` times ten.
// clang-format off
#define UNUSED_SLOTS_10(tens) \
    UNUSED_SLOT(tens##0) UNUSED_SLOT(tens##1) UNUSED_SLOT(tens##2) UNUSED_SLOT(tens##3) UNUSED_SLOT(tens##4) \
    UNUSED_SLOT(tens##5) UNUSED_SLOT(tens##6) UNUSED_SLOT(tens##7) UNUSED_SLOT(tens##8) UNUSED_SLOT(tens##9)
// clang-format on
