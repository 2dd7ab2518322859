#pragma once

/// All that the shim uses of ClickHouse and that is known to differ between its versions. This is for 25.8.

#include <AggregateFunctions/AggregateFunctionFactory.h>
#include <Columns/ColumnString.h>

#include <string_view>

/// From about 26.7 the virtual function to override is `mergeImpl`.
#define PRESTO_SKETCHES_MERGE merge

namespace DB::PrestoSketches
{

/// From late 2025 `getDataAt` returns a `std::string_view` itself.
inline std::string_view stringAt(const IColumn & column, size_t row)
{
    return column.getDataAt(row).toView();
}

/// One more offset than rows, starting from the zero that ClickHouse keeps before the first.
/// Before 25.8 each row also ended in a zero byte, which the library does not expect.
inline const UInt64 * stringBoundaries(const ColumnString & column)
{
    return column.getOffsets().data() - 1;
}

/// From 26.2 an aggregate function must also bring its documentation. 25.8 has no place for any.
inline void registerAggregate(
    AggregateFunctionFactory & factory,
    const String & name,
    AggregateFunctionCreator creator,
    const AggregateFunctionProperties & properties)
{
    factory.registerFunction(name, {std::move(creator), properties});
}

}
