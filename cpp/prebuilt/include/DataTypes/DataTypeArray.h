#pragma once

#include <DataTypes/IDataType.h>

namespace DB
{

class DataTypeArray : public IDataType
{
public:
    const DataTypePtr & getNestedType() const { return nested; }

private:
    DataTypePtr nested;
};

}
