#pragma once

#include <DataTypes/IDataType.h>

namespace DB
{

class DataTypeFactory
{
public:
    static DataTypeFactory & instance();
    DataTypePtr get(const String & name) const;
};

}
