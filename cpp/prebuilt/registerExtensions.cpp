#include <AggregateFunctions/AggregateFunctionFactory.h>
#include <Functions/FunctionFactory.h>

namespace DB
{
void registerAggregateFunctionsPrestoSketches(AggregateFunctionFactory & factory);
void registerFunctionPrestoHLL(FunctionFactory & factory);
void registerFunctionPrestoKHLL(FunctionFactory & factory);
}

void registerExtensions()
{
    DB::registerAggregateFunctionsPrestoSketches(DB::AggregateFunctionFactory::instance());
    DB::registerFunctionPrestoHLL(DB::FunctionFactory::instance());
    DB::registerFunctionPrestoKHLL(DB::FunctionFactory::instance());
}
