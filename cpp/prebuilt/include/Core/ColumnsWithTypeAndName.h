#pragma once

#include <Columns/IColumn.h>
#include <DataTypes/IDataType.h>

#include <vector>

namespace DB
{

struct ColumnWithTypeAndName
{
    ColumnPtr column;
    DataTypePtr type;
    String name;
};

using ColumnsWithTypeAndName = std::vector<ColumnWithTypeAndName>;

}
