#pragma once

#include <Columns/IColumn.h>

namespace DB
{

class ColumnString : public IColumn
{
public:
    const Offsets & getOffsets() const { return offsets; }
    const PaddedPODArray<UInt8> & getChars() const { return chars; }

private:
    Offsets offsets;
    PaddedPODArray<UInt8> chars;
};

}
