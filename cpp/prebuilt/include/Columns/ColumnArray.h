#pragma once

#include <Columns/ColumnsNumber.h>

namespace DB
{

class ColumnArray : public IColumn
{
public:
    const IColumn & getData() const { return *data; }
    Offsets & getOffsets() const { return static_cast<ColumnUInt64 &>(*offsets).getData(); }

private:
    ColumnPtr data;
    ColumnPtr offsets;
};

}
