#pragma once

#include <Common/FunctionDocumentation.h>
#include <Common/IFactoryWithAliases.h>
#include <Functions/IFunction.h>

#include <functional>

/// In a source build this also enrols the function for start-up. Here `main` calls it.
#define REGISTER_FUNCTION(name) void registerFunction##name(::DB::FunctionFactory & factory)

namespace DB
{

class Context;
class IFunctionOverloadResolver;
using ContextPtr = std::shared_ptr<const Context>;
using FunctionCreator = std::function<std::shared_ptr<IFunctionOverloadResolver>(ContextPtr)>;
using FunctionSimpleCreator = std::function<FunctionPtr(ContextPtr)>;

class FunctionFactory : public IFactoryWithAliases<std::pair<FunctionCreator, FunctionDocumentation>>
{
public:
    static FunctionFactory & instance();
    void registerFunction(const String & name, FunctionSimpleCreator creator, FunctionDocumentation documentation, Case = Sensitive);
};

}
