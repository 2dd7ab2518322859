#pragma once

#include <Core/ColumnsWithTypeAndName.h>
#include <Core/Field.h>

#include <atomic>
#include <functional>
#include <memory>
#include <optional>
#include <unordered_set>

template <bool propagate_opentelemetry_context, bool global_trace_collector_allowed>
class ThreadFromGlobalPoolImpl;
template <typename Thread>
class ThreadPoolImpl;
using ThreadPool = ThreadPoolImpl<ThreadFromGlobalPoolImpl<false, true>>;

namespace llvm
{
class IRBuilderBase;
class Value;
}

namespace DB
{

class Arena;
class Context;
class IAggregateFunction;
class ReadBuffer;
class WriteBuffer;
struct ValueWithType;

using AggregateDataPtr = char *;
using ConstAggregateDataPtr = const char *;
using AggregateFunctionPtr = std::shared_ptr<const IAggregateFunction>;

struct AggregateFunctionProperties
{
    bool returns_default_when_only_null = false;
    bool is_order_dependent = false;
    bool is_window_function = false;
};

/// Every virtual function in slot order. The engine supplies each one that is not pure.
class IAggregateFunction : public std::enable_shared_from_this<IAggregateFunction>
{
public:
    using AddFunc = void (*)(const IAggregateFunction *, AggregateDataPtr, const IColumn **, size_t, Arena *);
    using Version = std::optional<size_t>;

    IAggregateFunction(const DataTypes & argument_types_, const Array & parameters_, const DataTypePtr & result_type_);

    virtual const DataTypePtr & getResultType() const;
    virtual const DataTypes & getArgumentTypes() const;
    virtual const Array & getParameters() const;
    virtual ~IAggregateFunction();
    virtual String getName() const = 0;
    virtual DataTypePtr getStateType() const;
    virtual DataTypePtr getNormalizedStateType() const;
    virtual bool haveSameStateRepresentationImpl(const IAggregateFunction &) const;
    virtual const IAggregateFunction & getBaseAggregateFunctionWithSameStateRepresentation() const;
    virtual DataTypePtr getReturnTypeToPredict() const;
    virtual bool isVersioned() const;
    virtual size_t getVersionFromRevision(size_t) const;
    virtual size_t getDefaultVersion() const;
    virtual void create(AggregateDataPtr) const = 0;
    virtual void destroy(AggregateDataPtr) const noexcept = 0;
    virtual void destroyUpToState(AggregateDataPtr) const noexcept;
    virtual bool hasTrivialDestructor() const = 0;
    virtual size_t sizeOfData() const = 0;
    virtual size_t alignOfData() const = 0;
    virtual void add(AggregateDataPtr, const IColumn **, size_t, Arena *) const = 0;
    virtual void addManyDefaults(AggregateDataPtr, const IColumn **, size_t, Arena *) const = 0;
    virtual bool isParallelizeMergePrepareNeeded() const;
    virtual void parallelizeMergePrepare(std::vector<AggregateDataPtr> &, ThreadPool &, std::atomic<bool> &) const;
    virtual void merge(AggregateDataPtr, ConstAggregateDataPtr, Arena *) const = 0;
    virtual bool isAbleToParallelizeMerge() const;
    virtual bool canOptimizeEqualKeysRanges() const;
    virtual void merge(AggregateDataPtr, ConstAggregateDataPtr, ThreadPool &, std::atomic<bool> &, Arena *) const;
    virtual void
    mergeAndDestroyBatch(AggregateDataPtr *, AggregateDataPtr *, size_t, size_t, ThreadPool &, std::atomic<bool> &, Arena *) const = 0;
    virtual void serialize(ConstAggregateDataPtr, WriteBuffer &, Version) const = 0;
    virtual void serializeBatch(const PaddedPODArray<AggregateDataPtr> &, size_t, size_t, WriteBuffer &, Version) const = 0;
    virtual void deserialize(AggregateDataPtr, ReadBuffer &, Version, Arena *) const = 0;
    virtual void
    createAndDeserializeBatch(PaddedPODArray<AggregateDataPtr> &, AggregateDataPtr, size_t, size_t, ReadBuffer &, Version, Arena *) const
        = 0;
    virtual bool allocatesMemoryInArena() const = 0;
    virtual void insertResultInto(AggregateDataPtr, IColumn &, Arena *) const = 0;
    virtual void insertMergeResultInto(AggregateDataPtr, IColumn &, Arena *) const;
    virtual void
    predictValues(ConstAggregateDataPtr, IColumn &, const ColumnsWithTypeAndName &, size_t, size_t, std::shared_ptr<const Context>) const;
    virtual bool isState() const;
    virtual AddFunc getAddressOfAddFunction() const = 0;
    virtual void addBatch(size_t, size_t, AggregateDataPtr *, size_t, const IColumn **, Arena *, ssize_t) const = 0;
    virtual void addBatchSparse(size_t, size_t, AggregateDataPtr *, size_t, const IColumn **, Arena *) const = 0;
    virtual void
    mergeBatch(size_t, size_t, AggregateDataPtr *, size_t, const AggregateDataPtr *, ThreadPool &, std::atomic<bool> &, Arena *) const = 0;
    virtual void addBatchSinglePlace(size_t, size_t, AggregateDataPtr, const IColumn **, Arena *, ssize_t) const = 0;
    virtual void addBatchSparseSinglePlace(size_t, size_t, AggregateDataPtr, const IColumn **, Arena *) const = 0;
    virtual void addBatchSinglePlaceNotNull(size_t, size_t, AggregateDataPtr, const IColumn **, const UInt8 *, Arena *, ssize_t) const = 0;
    virtual void addBatchArray(size_t, size_t, AggregateDataPtr *, size_t, const IColumn **, const UInt64 *, Arena *) const = 0;
    virtual void addBatchLookupTable8(
        size_t, size_t, AggregateDataPtr *, size_t, std::function<void(AggregateDataPtr &)>, const UInt8 *, const IColumn **, Arena *) const
        = 0;
    virtual void insertResultIntoBatch(size_t, size_t, AggregateDataPtr *, size_t, IColumn &, Arena *) const = 0;
    virtual void destroyBatch(size_t, size_t, AggregateDataPtr *, size_t) const noexcept = 0;
    virtual AggregateFunctionPtr
    getOwnNullAdapter(const AggregateFunctionPtr &, const DataTypes &, const Array &, const AggregateFunctionProperties &) const;
    virtual std::unordered_set<size_t> getArgumentsThatCanBeOnlyNull() const;
    virtual AggregateFunctionPtr getNestedFunction() const;
    virtual bool isOnlyWindowFunction() const;
    virtual bool isCompilable() const;
    virtual void compileCreate(llvm::IRBuilderBase &, llvm::Value *) const;
    virtual void compileAdd(llvm::IRBuilderBase &, llvm::Value *, const std::vector<ValueWithType> &) const;
    virtual void compileMerge(llvm::IRBuilderBase &, llvm::Value *, llvm::Value *) const;
    virtual llvm::Value * compileGetResult(llvm::IRBuilderBase &, llvm::Value *) const;

protected:
    DataTypes argument_types;
    Array parameters;
    DataTypePtr result_type;
};

}

#include <AggregateFunctions/IAggregateFunctionHelper.h>
