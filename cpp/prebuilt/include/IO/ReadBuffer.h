#pragma once

#include <base/types.h>

namespace DB
{

class ReadBuffer
{
public:
    char *& position() { return pos; }
    size_t available() const { return static_cast<size_t>(working_end - pos); }
    bool eof() { return pos == working_end && !next(); }
    bool next();
    void readStrict(char * to, size_t count);

private:
    [[maybe_unused]] void * vtable;
    char * pos;
    [[maybe_unused]] size_t bytes_read;
    [[maybe_unused]] char * working_begin;
    char * working_end;
};

}
