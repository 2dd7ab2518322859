#pragma once

#include <cstddef>

namespace DB
{

class Arena
{
public:
    /// Returns a copy of the bytes, which lives as long as the arena.
    const char * insert(const char * data, size_t size);
};

}
