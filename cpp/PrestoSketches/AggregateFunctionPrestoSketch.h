#pragma once

#include <AggregateFunctions/IAggregateFunction.h>
#include <Common/Arena.h>
#include <Common/Exception.h>
#include <DataTypes/DataTypeFactory.h>
#include <IO/ReadBuffer.h>
#include <IO/VarInt.h>
#include <IO/WriteBuffer.h>
#include <PrestoSketches/ColumnLayout.h>
#include <PrestoSketches/Compatibility.h>
#include <PrestoSketches/Library.h>

#include <algorithm>
#include <array>

namespace DB
{

namespace ErrorCodes
{
extern const int INCORRECT_DATA;
}

namespace PrestoSketches
{

/** Builds a sketch from values, or unites stored sketches: `options.building` says which.
 * Both have one state, which is the library's own object in ClickHouse's arena.
 * Serialized, it is a varint length and then Presto's bytes.
 */
template <typename Kind>
class AggregateFunctionPrestoSketch final : public IAggregateFunctionHelper<AggregateFunctionPrestoSketch<Kind>>
{
    using State = typename Kind::State;
    using Options = typename Kind::Options;

public:
    /// `types` must have been checked, and have no Nullable.
    AggregateFunctionPrestoSketch(const DataTypes & types, const Array & parameters_, Options options_)
        : IAggregateFunctionHelper<AggregateFunctionPrestoSketch>(types, parameters_, DataTypeFactory::instance().get("String"))
        , name(options_.building ? Kind::build_name : Kind::union_name)
        , options(options_)
    {
        expectColumnsOf(types);
    }

    String getName() const override { return String(name); }

    bool haveSameStateRepresentationImpl(const IAggregateFunction & rhs) const override { return typeid(rhs) == typeid(*this); }

    DataTypePtr getNormalizedStateType() const override
    {
        static const DataTypePtr type = DataTypeFactory::instance().get(Kind::state_type);
        return type;
    }

    /// ClickHouse's own adapter would put a flag in the state, and so give Nullable arguments a state type of their own.
    AggregateFunctionPtr getOwnNullAdapter(
        const AggregateFunctionPtr &, const DataTypes & types, const Array &, const AggregateFunctionProperties &) const override
    {
        auto adapter = std::make_shared<AggregateFunctionPrestoSketch>(this->argument_types, this->parameters, options);
        adapter->expectColumnsOf(types);
        return adapter;
    }

    std::unordered_set<size_t> getArgumentsThatCanBeOnlyNull() const override { return {0, 1}; }

    size_t sizeOfData() const override { return state_size; }
    size_t alignOfData() const override { return Kind::alignment(); }
    bool hasTrivialDestructor() const override { return false; }
    bool allocatesMemoryInArena() const override { return Kind::can_borrow; }

    /// Fails only for a null place, and allocates nothing.
    void create(AggregateDataPtr __restrict place) const override { Kind::create(state(place), nullptr); }
    void destroy(AggregateDataPtr __restrict place) const noexcept override { Kind::destroy(state(place)); }

    void add(AggregateDataPtr __restrict place, const IColumn ** columns, size_t row, Arena *) const override
    {
        addRows(into(place, row, row + 1), columns);
    }

    /// Adding a value again changes nothing.
    void addManyDefaults(AggregateDataPtr __restrict place, const IColumn ** columns, size_t length, Arena *) const override
    {
        addRows(into(place, 0, std::min<size_t>(length, 1)), columns);
    }

    void addBatchSinglePlace(
        size_t begin, size_t end, AggregateDataPtr __restrict place, const IColumn ** columns, Arena *, ssize_t if_position) const override
    {
        addRows(into(place, begin, end), columns, if_position);
    }

    void
    addBatch(size_t begin, size_t end, AggregateDataPtr * places, size_t offset, const IColumn ** columns, Arena *, ssize_t if_position)
        const override
    {
        addRows(
            {.begin = begin, .end = end, .state = nullptr, .places = places, .place_offset = offset, .filter = nullptr},
            columns,
            if_position);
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
            addRows(into(place, begin, first_null), columns, if_position);
            begin = first_null + 1;
        }
    }

    /// Not `__restrict`: multiplying a state by a number merges it with itself.
    void PRESTO_SKETCHES_MERGE(AggregateDataPtr place, ConstAggregateDataPtr rhs, Arena *) const override
    {
        call(name, Kind::merge, state(place), options, state(rhs));
    }

    void serialize(ConstAggregateDataPtr __restrict place, WriteBuffer & out, std::optional<size_t>) const override
    {
        Buffer bytes;
        call(name, Kind::serialize, state(place), bytes.out());
        writeVarUInt(bytes.size(), out);
        out.write(bytes.data(), bytes.size());
    }

    void deserialize(AggregateDataPtr __restrict place, ReadBuffer & in, std::optional<size_t>, Arena * arena) const override
    {
        UInt64 size = 0;
        readVarUInt(size, in);
        if (size > Kind::max_bytes)
            throw Exception(
                ErrorCodes::INCORRECT_DATA, "Function {}: a state claims {} bytes, over the limit of {}", name, size, Kind::max_bytes);

        if (size <= in.available())
        {
            load(place, {in.position(), size}, arena);
            in.position() += size;
            return;
        }

        /// Grows with the bytes that really arrive, so that a false length allocates nothing.
        String bytes;
        while (bytes.size() < size)
        {
            if (in.eof())
                throw Exception(
                    ErrorCodes::INCORRECT_DATA, "Function {}: a state of {} bytes is truncated at offset {}", name, size, bytes.size());
            const size_t count = std::min<size_t>(size - bytes.size(), in.available());
            bytes.append(in.position(), count);
            in.position() += count;
        }
        load(place, bytes, arena);
    }

    void insertResultInto(AggregateDataPtr __restrict place, IColumn & to, Arena *) const override
    {
        Buffer bytes;
        insertResult(place, bytes, to);
    }

    /// With many small groups, a buffer and a cache miss for each would take most of the query's time.
    /// The caller has let go of the states, so each is destroyed here, whether or not a result fails.
    void insertResultIntoBatch(size_t row, size_t end, AggregateDataPtr * places, size_t offset, IColumn & to, Arena *) const override
    {
        try
        {
            size_t fetched = row;
            for (Buffer bytes; row < end; ++row)
            {
                /// In bursts, so that the CPU looks up several pages at once.
                if (fetched <= row + 24)
                {
                    for (; fetched < std::min(row + 32, end); ++fetched)
                    {
                        __builtin_prefetch(places[fetched] + offset);
                        __builtin_prefetch(places[fetched] + offset + state_size - 1);
                    }
                }
                insertResult(places[row] + offset, bytes, to);
                destroy(places[row] + offset);
            }
        }
        catch (...)
        {
            this->destroyBatch(row, end, places, offset);
            throw;
        }
    }

private:
    /// The memory limit is checked between calls, so one call must not take a whole block.
    static constexpr size_t ROWS_PER_CALL = 1024;

    const std::string_view name;
    const Options options;
    const size_t state_size = Kind::size();
    std::vector<ColumnLayout> layouts;

    static State * state(AggregateDataPtr place) { return reinterpret_cast<State *>(place); }
    static const State * state(ConstAggregateDataPtr place) { return reinterpret_cast<const State *>(place); }

    static psk_batch into(AggregateDataPtr place, size_t begin, size_t end)
    {
        return {.begin = begin, .end = end, .state = place, .places = nullptr, .place_offset = 0, .filter = nullptr};
    }

    /// In the arena the bytes cost no allocation each, and ClickHouse sees their size when it decides how many rows to read.
    void load(AggregateDataPtr place, std::string_view bytes, [[maybe_unused]] Arena * arena) const
    {
        if constexpr (Kind::can_borrow)
        {
            if (arena && bytes.size() > state_size)
                return call(
                    name, Kind::borrow, state(place), bytesOf({arena->insert(bytes.data(), bytes.size()), bytes.size()}), bytes.size());
        }
        call(name, Kind::deserialize, state(place), bytesOf(bytes), bytes.size());
    }

    void insertResult(ConstAggregateDataPtr place, Buffer & bytes, IColumn & to) const
    {
        call(name, Kind::serialize, state(place), bytes.out());
        to.insertData(bytes.data(), bytes.size());
    }

    void expectColumnsOf(const DataTypes & types)
    {
        layouts.clear();
        for (const auto & type : types)
            layouts.push_back(*ColumnLayout::of(type));
    }

    void addRows(psk_batch batch, const IColumn ** columns, ssize_t if_position = -1) const
    {
        std::array<psk_column, Kind::build_arity> arguments;
        for (size_t i = 0; i < layouts.size(); ++i)
        {
            if (layouts[i].valueless)
                return;
            arguments[i] = layouts[i].describe(*columns[i]);
        }
        if (if_position >= 0)
            batch.filter = flagsOf(*columns[if_position]);

        for (const size_t end = batch.end; batch.begin < end; batch.begin = batch.end)
        {
            batch.end = std::min(end, batch.begin + ROWS_PER_CALL);
            call(name, options.building ? Kind::insert : Kind::add, &batch, options, arguments.data());
        }
    }
};

}

}
