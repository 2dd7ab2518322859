#pragma once

#include <AggregateFunctions/IAggregateFunction.h>

namespace DB
{

class IAggregateFunctionCombinator
{
public:
    UNUSED_SLOT(0)
    UNUSED_SLOT(1)
    UNUSED_SLOT(2)
    virtual DataTypes transformArguments(const DataTypes &) const;
    UNUSED_SLOT(4)
    virtual AggregateFunctionPtr
    transformAggregateFunction(const AggregateFunctionPtr &, const AggregateFunctionProperties &, const DataTypes &, const Array &) const;

protected:
    ~IAggregateFunctionCombinator() = default;
};

class AggregateFunctionCombinatorFactory
{
public:
    static AggregateFunctionCombinatorFactory & instance();
    std::shared_ptr<const IAggregateFunctionCombinator> tryFindSuffix(const String & name) const;
};

}
