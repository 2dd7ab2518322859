#pragma once

#include <PrestoSketches/Compatibility.h>

#include <presto_sketches.h>

#include <algorithm>
#include <vector>

namespace DB::PrestoSketches
{

/// Turns each of ClickHouse's ways of adding rows into `Derived::addRows`, since a call into the library for each
/// row would cost more than the row.
template <typename Derived>
class AggregateFunctionOverBatches : public AggregateFunctionBase<Derived>
{
public:
    using AggregateFunctionBase<Derived>::AggregateFunctionBase;

    void add(AggregateDataPtr __restrict place, const IColumn ** columns, size_t row, Arena *) const override
    {
        addTo(place, row, row + 1, columns);
    }

    void addManyDefaults(AggregateDataPtr __restrict place, const IColumn ** columns, size_t length, Arena *) const override
    {
        for (size_t i = 0; i < std::min(length, Derived::MAX_REPEATS); ++i)
            addTo(place, 0, 1, columns);
    }

    void addBatchSinglePlace(
        size_t begin, size_t end, AggregateDataPtr __restrict place, const IColumn ** columns, Arena *, ssize_t if_position) const override
    {
        addTo(place, begin, end, columns, if_position);
    }

    void
    addBatch(size_t begin, size_t end, AggregateDataPtr * places, size_t offset, const IColumn ** columns, Arena *, ssize_t if_position)
        const override
    {
        psk_batch batch{.begin = begin, .end = end, .state = nullptr, .places = places, .place_offset = offset, .filter = nullptr};
        static_cast<const Derived &>(*this).addRows(batch, columns, if_position);
    }

    void addBatchSinglePlaceNotNull(
        size_t begin,
        size_t end,
        AggregateDataPtr __restrict place,
        const IColumn ** columns,
        const UInt8 * null_map,
        Arena *,
        ssize_t if_position) const override
    {
        while (begin < end)
        {
            const size_t first_null = std::find_if(null_map + begin, null_map + end, [](UInt8 is_null) { return is_null != 0; }) - null_map;
            addTo(place, begin, first_null, columns, if_position);
            begin = first_null + 1;
        }
    }

    void addBatchArray(
        size_t begin, size_t end, AggregateDataPtr * places, size_t offset, const IColumn ** columns, const UInt64 * ends, Arena *)
        const override
    {
        for (size_t row = begin; row < end; ++row)
        {
            if (places[row])
                addTo(places[row] + offset, row ? ends[row - 1] : 0, ends[row], columns);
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
            const size_t key = keys[row];
            if (!table[key])
                init(table[key]);
            places[row] = table[key];
        }
        addBatch(begin, end, places.data(), offset, columns, arena, -1);
    }

private:
    void addTo(AggregateDataPtr place, size_t begin, size_t end, const IColumn ** columns, ssize_t if_position = -1) const
    {
        psk_batch batch{.begin = begin, .end = end, .state = place, .places = nullptr, .place_offset = 0, .filter = nullptr};
        static_cast<const Derived &>(*this).addRows(batch, columns, if_position);
    }
};

}
