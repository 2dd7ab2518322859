#pragma once

#include <AggregateFunctions/IAggregateFunction.h>
#include <Common/Arena.h>
#include <Common/Exception.h>
#include <DataTypes/DataTypeFactory.h>
#include <IO/ReadBuffer.h>
#include <IO/VarInt.h>
#include <IO/WriteBuffer.h>
#include <PrestoSketches/AggregateFunctionOverBatches.h>
#include <PrestoSketches/ColumnLayout.h>
#include <PrestoSketches/Compatibility.h>
#include <PrestoSketches/FunctionTable.h>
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
class AggregateFunctionPrestoSketch final : public AggregateFunctionOverBatches<AggregateFunctionPrestoSketch<Kind>>
{
    friend class AggregateFunctionOverBatches<AggregateFunctionPrestoSketch>;

    using State = typename Kind::State;
    using Options = typename Kind::Options;

public:
    /// `types` must have been checked, and have no Nullable. `on_mismatch_` is for states that `options_` cannot merge.
    AggregateFunctionPrestoSketch(
        String name_,
        bool has_key_,
        const DataTypes & types,
        const Array & parameters_,
        Options options_,
        std::optional<Options> on_mismatch_ = {})
        : AggregateFunctionOverBatches<AggregateFunctionPrestoSketch>(
              types, parameters_, DataTypeFactory::instance().get(Kind::gives_count ? "UInt64" : "String"))
        , name(std::move(name_))
        , has_key(has_key_)
        , options(options_)
        , on_mismatch(on_mismatch_)
    {
        expectColumnsOf(types);
    }

    String getName() const override { return name; }

    /// Decides what CAST and -Merge take. A state knows its own precision, so any of this kind will do.
    bool haveSameStateRepresentationImpl(const IAggregateFunction & rhs) const override { return typeid(rhs) == typeid(*this); }

    /// Decides which types are equal: which projection answers a query, and which columns mix with no CAST.
    /// The parameters change the answer, so they stay. The argument types do not.
    DataTypePtr getNormalizedStateType() const override
    {
        static const DataTypePtr plain = stateType({});
        return this->parameters.empty() ? plain : stateType(options);
    }

    /// ClickHouse's own adapter would put a flag in the state, and so give Nullable arguments a state type of their own.
    AggregateFunctionPtr getOwnNullAdapter(
        const AggregateFunctionPtr &, const DataTypes & types, const Array &, const AggregateFunctionProperties &) const override
    {
        auto adapter = std::make_shared<AggregateFunctionPrestoSketch>(name, has_key, this->argument_types, this->parameters, options);
        adapter->expectColumnsOf(types);
        return adapter;
    }

    ArgumentPositions getArgumentsThatCanBeOnlyNull() const override { return {0, 1, 2}; }

    size_t sizeOfData() const override { return state_size; }
    size_t alignOfData() const override { return Kind::alignment(); }
    bool hasTrivialDestructor() const override { return false; }
    bool allocatesMemoryInArena() const override { return Kind::can_borrow; }

    /// Fails only for a null place, and allocates nothing.
    void create(AggregateDataPtr __restrict place) const override { Kind::create(state(place), nullptr); }
    void destroy(AggregateDataPtr __restrict place) const noexcept override { Kind::destroy(state(place)); }

    /// Not `__restrict`: multiplying a state by a number merges it with itself.
    void PRESTO_SKETCHES_MERGE(AggregateDataPtr place, ConstAggregateDataPtr rhs, Arena *) const override
    {
        /// A merge that fails changes nothing.
        if (on_mismatch && Kind::merge(state(place), options, state(rhs), nullptr) == PSK_OK)
            return checkMemoryLimit();
        call(name, Kind::merge, state(place), on_mismatch.value_or(options), state(rhs));
    }

    /// The caller has already let go of `sources`, and ClickHouse's own loop would leak them when a merge throws.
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
                PRESTO_SKETCHES_MERGE(targets[row] + offset, sources[row] + offset, arena);
                destroy(sources[row] + offset);
            }
        }
        catch (...)
        {
            this->destroyBatch(row, count, sources, offset);
            throw;
        }
    }

    /// A CAST only relabels states, so this is where an INSERT holds them to the column's parameters.
    /// A background merge writes what is stored already, and must not stop over it.
    void serialize(ConstAggregateDataPtr __restrict place, WriteBuffer & out, std::optional<size_t>) const override
    {
        Buffer bytes;
        call(name, Kind::serialize_as, state(place), !this->parameters.empty() && isInQuery() ? options : Options{}, bytes.out());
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
                if (row + 4 < end)
                    Kind::prefetch(state(places[row + 4] + offset));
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
    /// The limits are checked between calls, so one call must not take a whole block.
    static constexpr size_t ROWS_PER_CALL = 1024;
    /// Values that all go into one state take little time and memory.
    static constexpr size_t VALUES_PER_CALL = 16384;

    static constexpr size_t MAX_ARGUMENTS = 2;
    static constexpr size_t MAX_REPEATS = Kind::max_repeats;

    const String name;
    const bool has_key;
    const Options options;
    const std::optional<Options> on_mismatch;
    const size_t state_size = Kind::size();
    /// Those of the arguments besides the key.
    std::vector<ColumnLayout> layouts;

    static State * state(AggregateDataPtr place) { return reinterpret_cast<State *>(place); }
    static const State * state(ConstAggregateDataPtr place) { return reinterpret_cast<const State *>(place); }

    static DataTypePtr stateType(Options of)
    {
        const String own = Kind::stateType(of);
        return DataTypeFactory::instance().get(
            "AggregateFunction(" + (own.empty() ? "presto" + String(Kind::name) + "Union, String" : own) + ")");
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

    void insertResult(ConstAggregateDataPtr place, [[maybe_unused]] Buffer & bytes, IColumn & to) const
    {
        if constexpr (Kind::gives_count)
        {
            uint64_t count = 0;
            call(name, Kind::count, state(place), &count);
            to.insertData(reinterpret_cast<const char *>(&count), sizeof(count));
        }
        else
        {
            call(name, Kind::serialize, state(place), bytes.out());
            to.insertData(bytes.data(), bytes.size());
        }
    }

    void expectColumnsOf(const DataTypes & types)
    {
        layouts.clear();
        for (size_t i = 0; positionOf(i) < types.size(); ++i)
            layouts.push_back(*ColumnLayout::of(types[positionOf(i)]));
    }

    size_t positionOf(size_t layout) const { return layout + (has_key && layout >= KEY_POSITION); }

    /// Uses up `batch`. A copy of it would stall on the fields just written, which shows when it is one row.
    void addRows(psk_batch & batch, const IColumn ** columns, ssize_t if_position) const
    {
        std::array<psk_column, MAX_ARGUMENTS> described;
        std::array<const psk_column *, MAX_ARGUMENTS> arguments{};
        for (size_t i = 0; i < layouts.size(); ++i)
        {
            if (layouts[i].valueless)
                return;
            arguments[i] = &(described[i] = layouts[i].describe(*columns[positionOf(i)]));
        }
        if (if_position >= 0)
            batch.filter = flagsOf(*columns[if_position]);

        const size_t step = options.building && !batch.places ? VALUES_PER_CALL : ROWS_PER_CALL;
        for (const size_t end = batch.end; batch.begin < end; batch.begin = batch.end)
        {
            batch.end = std::min(end, batch.begin + step);
            checkTimeLimit();
            if (options.building)
                call(name, Kind::insert, &batch, options, arguments.data());
            else
                call(name, Kind::add, &batch, options, arguments[0]);
        }
    }
};

}

}
