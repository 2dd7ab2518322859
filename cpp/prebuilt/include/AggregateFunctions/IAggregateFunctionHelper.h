#pragma once

#include <AggregateFunctions/IAggregateFunction.h>
#include <Columns/ColumnSparse.h>
#include <IO/ReadBuffer.h>

#include <algorithm>
#include <span>

namespace DB
{

/// ClickHouse's is a template, so the engine has no copy for our class. This one gives the batch functions that
/// the shim does not write itself, with the ownership rules that the engine expects of each.
template <typename Derived>
class IAggregateFunctionHelper : public IAggregateFunction
{
public:
    using IAggregateFunction::IAggregateFunction;

    AddFunc getAddressOfAddFunction() const override
    {
        return [](const IAggregateFunction * function, AggregateDataPtr place, const IColumn ** columns, size_t row, Arena * arena)
        { static_cast<const Derived *>(function)->add(place, columns, row, arena); };
    }

    void addBatchSparse(
        size_t begin, size_t end, AggregateDataPtr * places, size_t offset, const IColumn ** columns, Arena * arena) const override
    {
        const auto & sparse = static_cast<const ColumnSparse &>(*columns[0]);
        const IColumn * values = &sparse.getValuesColumn();
        const auto & rows_with_values = sparse.getOffsetsData();
        size_t passed = valuesBefore(sparse, begin);
        for (size_t row = begin; row < end; ++row)
        {
            const size_t value = passed < rows_with_values.size() && rows_with_values[passed] == row ? ++passed : 0;
            if (places[row])
                self().add(places[row] + offset, &values, value, arena);
        }
    }

    void addBatchSparseSinglePlace(size_t begin, size_t end, AggregateDataPtr place, const IColumn ** columns, Arena * arena) const override
    {
        const auto & sparse = static_cast<const ColumnSparse &>(*columns[0]);
        const IColumn * values = &sparse.getValuesColumn();
        const size_t first = 1 + valuesBefore(sparse, begin);
        const size_t last = 1 + valuesBefore(sparse, end);
        self().addBatchSinglePlace(first, last, place, &values, arena, -1);
        self().addManyDefaults(place, &values, (end - begin) - (last - first), arena);
    }

    void addBatchArray(
        size_t begin, size_t end, AggregateDataPtr * places, size_t offset, const IColumn ** columns, const UInt64 * ends, Arena * arena)
        const override
    {
        for (size_t row = begin; row < end; ++row)
        {
            if (places[row])
                self().addBatchSinglePlace(row ? ends[row - 1] : 0, ends[row], places[row] + offset, columns, arena, -1);
        }
    }

    void addBatchLookupTable8(
        size_t begin,
        size_t end,
        AggregateDataPtr * table,
        size_t offset,
        std::function<void(AggregateDataPtr &)> init,
        const UInt8 * keys,
        const IColumn ** columns,
        Arena * arena) const override
    {
        std::vector<AggregateDataPtr> places(end);
        for (size_t row = begin; row < end; ++row)
        {
            if (!table[keys[row]])
                init(table[keys[row]]);
            places[row] = table[keys[row]];
        }
        self().addBatch(begin, end, places.data(), offset, columns, arena, -1);
    }

    void mergeBatch(
        size_t begin,
        size_t end,
        AggregateDataPtr * places,
        size_t offset,
        const AggregateDataPtr * others,
        ThreadPool &,
        std::atomic<bool> &,
        Arena * arena) const override
    {
        for (size_t row = begin; row < end; ++row)
        {
            if (places[row])
                self().merge(places[row] + offset, others[row], arena);
        }
    }

    /// The caller has already let go of `sources`, so a merge that throws must not leave the rest behind.
    void mergeAndDestroyBatch(
        AggregateDataPtr * targets,
        AggregateDataPtr * sources,
        size_t count,
        size_t offset,
        ThreadPool &,
        std::atomic<bool> &,
        Arena * arena) const override
    {
        size_t row = 0;
        try
        {
            for (; row < count; ++row)
            {
                self().merge(targets[row] + offset, sources[row] + offset, arena);
                self().destroy(sources[row] + offset);
            }
        }
        catch (...)
        {
            destroyBatch(row, count, sources, offset);
            throw;
        }
    }

    void destroyBatch(size_t begin, size_t end, AggregateDataPtr * places, size_t offset) const noexcept override
    {
        for (size_t row = begin; row < end; ++row)
            self().destroy(places[row] + offset);
    }

    void serializeBatch(
        const PaddedPODArray<AggregateDataPtr> & states, size_t begin, size_t end, WriteBuffer & out, Version version) const override
    {
        for (size_t row = begin; row < end; ++row)
            self().serialize(states[row], out, version);
    }

    /// A state belongs to `states` only once it is in there.
    void createAndDeserializeBatch(
        PaddedPODArray<AggregateDataPtr> & states,
        AggregateDataPtr place,
        size_t stride,
        size_t limit,
        ReadBuffer & in,
        Version version,
        Arena * arena) const override
    {
        for (; limit > 0 && !in.eof(); --limit, place += stride)
        {
            self().create(place);
            try
            {
                self().deserialize(place, in, version, arena);
                states.push_back(place);
            }
            catch (...)
            {
                self().destroy(place);
                throw;
            }
        }
    }

private:
    const Derived & self() const { return static_cast<const Derived &>(*this); }

    static size_t valuesBefore(const ColumnSparse & sparse, size_t row)
    {
        const std::span rows_with_values(sparse.getOffsetsData().data(), sparse.getOffsetsData().size());
        return static_cast<size_t>(std::ranges::lower_bound(rows_with_values, row) - rows_with_values.begin());
    }
};

}
