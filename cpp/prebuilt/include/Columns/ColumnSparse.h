#pragma once

#include <Columns/IColumn.h>

namespace DB
{

/// Value 0 is the default, and value `i + 1` belongs to row `getOffsetsData()[i]`.
class ColumnSparse : public IColumn
{
public:
    const IColumn & getValuesColumn() const { return *values; }
    const Offsets & getOffsetsData() const;

private:
    ColumnPtr values;
};

}
