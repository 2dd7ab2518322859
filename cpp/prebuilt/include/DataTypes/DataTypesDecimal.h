#pragma once

#include <DataTypes/IDataType.h>

namespace DB
{

uint32_t getDecimalScale(const IDataType & type);

}
