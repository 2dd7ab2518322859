#pragma once

#include <IO/ReadBuffer.h>
#include <IO/WriteBuffer.h>

namespace DB
{

/// Seven bits a byte, lowest first; the top bit says that more follow.
inline void writeVarUInt(UInt64 value, WriteBuffer & out)
{
    for (; value >= 0x80; value >>= 7)
        out.write(static_cast<char>(value | 0x80));
    out.write(static_cast<char>(value));
}

inline void readVarUInt(UInt64 & value, ReadBuffer & in)
{
    value = 0;
    char byte = static_cast<char>(0x80);
    for (unsigned shift = 0; shift < 64 && (byte & 0x80); shift += 7)
    {
        in.readStrict(&byte, 1);
        value |= static_cast<UInt64>(byte & 0x7f) << shift;
    }
}

}
