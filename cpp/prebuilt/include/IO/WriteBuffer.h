#pragma once

#include <base/types.h>

namespace DB
{

class WriteBuffer
{
public:
    void write(const char * from, size_t count);
    void write(char byte);
};

}
