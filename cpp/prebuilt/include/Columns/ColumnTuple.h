#pragma once

#include <Columns/IColumn.h>

#include <vector>

namespace DB
{

class ColumnTuple : public IColumn
{
public:
    IColumn & getColumn(size_t index) { return *columns[index]; }

private:
    std::vector<ColumnPtr> columns;
};

}
