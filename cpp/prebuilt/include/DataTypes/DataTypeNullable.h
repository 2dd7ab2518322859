#pragma once

#include <DataTypes/IDataType.h>

namespace DB
{

DataTypePtr removeNullable(const DataTypePtr & type);
/// Leaves alone a type that cannot be inside Nullable.
DataTypePtr makeNullableSafe(const DataTypePtr & type);

}
