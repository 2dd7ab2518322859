#pragma once

#include <Columns/ColumnArray.h>
#include <Columns/ColumnTuple.h>

namespace DB
{

class ColumnMap : public IColumn
{
public:
    ColumnArray & getNestedColumn();
    ColumnTuple & getNestedData();
};

}
