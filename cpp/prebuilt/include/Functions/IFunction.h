#pragma once

#include <Core/ColumnsWithTypeAndName.h>

#include <memory>
#include <vector>

namespace llvm
{
class IRBuilderBase;
class Value;
}

namespace DB
{

struct DataTypeWithConstInfo;
struct ValueWithType;
using DataTypesWithConstInfo = std::vector<DataTypeWithConstInfo>;
using ColumnNumbers = std::vector<size_t>;

class IFunctionBase
{
public:
    struct ShortCircuitSettings;
    struct Monotonicity;
};

/// Every virtual function in slot order. The engine supplies each one that is not pure.
class IFunction
{
public:
    struct Interval;

    virtual ~IFunction();
    virtual String getName() const = 0;
    virtual ColumnPtr executeImpl(const ColumnsWithTypeAndName &, const DataTypePtr &, size_t) const = 0;
    virtual ColumnPtr executeImplDryRun(const ColumnsWithTypeAndName &, const DataTypePtr &, size_t) const;
    virtual bool useDefaultImplementationForNulls() const;
    virtual bool useDefaultImplementationForNothing() const;
    virtual bool useDefaultImplementationForConstants() const;
    virtual ColumnNumbers getArgumentsThatAreAlwaysConstant() const;
    virtual bool useDefaultImplementationForLowCardinalityColumns() const;
    virtual bool useDefaultImplementationForSparseColumns() const;
    virtual bool canBeExecutedOnLowCardinalityDictionary() const;
    virtual bool useDefaultImplementationForDynamic() const;
    virtual DataTypePtr getReturnTypeForDefaultImplementationForDynamic() const;
    virtual bool canBeExecutedOnDefaultArguments() const;
    virtual bool isSuitableForConstantFolding() const;
    virtual ColumnPtr getConstantResultForNonConstArguments(const ColumnsWithTypeAndName &, const DataTypePtr &) const;
    virtual bool isInjective(const ColumnsWithTypeAndName &) const;
    virtual bool isDeterministic() const;
    virtual bool isDeterministicInScopeOfQuery() const;
    virtual bool isServerConstant() const;
    virtual bool isStateful() const;
    virtual bool isShortCircuit(IFunctionBase::ShortCircuitSettings &, size_t) const;
    virtual bool isSuitableForShortCircuitArgumentsExecution(const DataTypesWithConstInfo &) const = 0;
    virtual bool hasInformationAboutMonotonicity() const;
    virtual bool hasInformationAboutPreimage() const;
    virtual IFunctionBase::Monotonicity getMonotonicityForRange(const IDataType &, const Field &, const Field &) const;
    virtual Interval getPreimage(const IDataType &, const Field &) const;
    virtual size_t getNumberOfArguments() const = 0;
    virtual DataTypePtr getReturnTypeImpl(const DataTypes &) const;
    virtual DataTypePtr getReturnTypeImpl(const ColumnsWithTypeAndName &) const;
    virtual bool isVariadic() const;
    virtual void getLambdaArgumentTypes(DataTypes &) const;
    virtual ColumnNumbers getArgumentsThatDontImplyNullableReturnType(size_t) const;
    virtual bool isCompilableImpl(const DataTypes &, const DataTypePtr &) const;
    virtual llvm::Value * compileImpl(llvm::IRBuilderBase &, const std::vector<ValueWithType> &, const DataTypePtr &) const;
};

using FunctionPtr = std::shared_ptr<IFunction>;

}
