#pragma once

#include <Columns/IColumn.h>

namespace DB
{

class ColumnArray : public IColumn
{
public:
    const IColumn & getData() const { return *data; }
    Offsets & getOffsets() const { return static_cast<ColumnOffsets &>(*offsets).data; }

private:
    /// ColumnVector<UInt64>.
    struct ColumnOffsets : IColumn
    {
        Offsets data;
    };

    ColumnPtr data;
    ColumnPtr offsets;
};

}
