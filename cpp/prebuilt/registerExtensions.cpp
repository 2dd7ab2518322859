#include <AggregateFunctions/AggregateFunctionFactory.h>
#include <Functions/FunctionFactory.h>

namespace DB
{
void registerAggregateFunctionsPrestoSketches(AggregateFunctionFactory & factory);
}

void registerExtensions()
{
    DB::registerAggregateFunctionsPrestoSketches(DB::AggregateFunctionFactory::instance());
    DB::registerEnrolledFunctions();
}
