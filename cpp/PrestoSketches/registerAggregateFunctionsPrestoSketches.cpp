#include <AggregateFunctions/AggregateFunctionFactory.h>
#include <AggregateFunctions/Combinators/AggregateFunctionCombinatorFactory.h>
#include <Common/assert_cast.h>
#include <DataTypes/DataTypeAggregateFunction.h>
#include <PrestoSketches/AggregateFunctionPrestoSketch.h>
#include <PrestoSketches/FunctionTable.h>
#include <PrestoSketches/SketchKinds.h>

namespace DB
{

namespace ErrorCodes
{
extern const int BAD_ARGUMENTS;
extern const int NUMBER_OF_ARGUMENTS_DOESNT_MATCH;
}

namespace PrestoSketches
{

namespace
{

/// With nothing but NULLs the result is '', which is no sketch, or for `prestoApproxDistinct` 0.
AggregateFunctionProperties propertiesOf(const TableEntry & entry)
{
    return {.returns_default_when_only_null = true, .is_order_dependent = entry.about.depends_on_order};
}

std::vector<double> numbersOf(const TableEntry & entry, const Array & parameters)
{
    if (!parameters.empty() && parameters.size() != entry.parameters.size())
        throw Exception(
            ErrorCodes::NUMBER_OF_ARGUMENTS_DOESNT_MATCH,
            "Aggregate function {} got {} parameter(s); its syntax is {}",
            entry.name,
            parameters.size(),
            entry.syntax);

    std::vector<double> numbers;
    for (const Field & parameter : parameters)
    {
        const psk_argument & expected = entry.parameters[numbers.size()];
        auto is = [&](Field::Types::Which which, psk_type type)
        { return parameter.getType() == which && entry.takes(entry.arguments.size() + numbers.size(), type); };
        if (is(Field::Types::Float64, PSK_FLOAT64))
            numbers.push_back(parameter.safeGet<Float64>());
        else if (is(Field::Types::UInt64, PSK_UINT64))
            numbers.push_back(static_cast<double>(parameter.safeGet<UInt64>()));
        else if (is(Field::Types::Int64, PSK_INT64) && parameter.safeGet<Int64>() > 0)
            numbers.push_back(static_cast<double>(parameter.safeGet<Int64>()));
        else
            throw Exception(
                ErrorCodes::BAD_ARGUMENTS, "Function {}: {} must be {}", entry.name, textOf(expected.name), textOf(expected.description));
    }
    return numbers;
}

template <typename Kind>
typename Kind::Options optionsOf(const TableEntry & entry, const Array & parameters)
{
    const auto numbers = numbersOf(entry, parameters);
    typename Kind::Options options{};
    call(entry.name, Kind::options_of, entry.index, numbers.data(), numbers.size(), &options);
    return options;
}

/// The parameters of a state type, if it is of this kind.
template <typename Kind>
const Array * parametersOf(const IDataType & state_type)
{
    const auto function = assert_cast<const DataTypeAggregateFunction &>(state_type).getFunction();
    const auto & base = function->getBaseAggregateFunctionWithSameStateRepresentation();
    return typeid(base) == typeid(AggregateFunctionPrestoSketch<Kind>) ? &base.getParameters() : nullptr;
}

/// `types` if the function takes them, or else some that it does.
DataTypes suitableTypes(const TableEntry & entry, DataTypes types)
{
    bool suitable = entry.takesCount(types.size());
    for (size_t i = 0; suitable && i < types.size(); ++i)
        suitable = !types[i]->isNullable() && entry.takes(i, types[i]);
    if (suitable)
        return types;

    types.clear();
    while (!entry.takesCount(types.size()))
        types.push_back(DataTypeFactory::instance().get(entry.takes(types.size(), PSK_STRING) ? "String" : "Int64"));
    return types;
}

/// ClickHouse's -Merge creates the function with the argument types of the state. Those of a build state do not
/// suit the union, nor the other way round, though either can merge it. So the -Merge forms have their own creator.
template <typename Kind>
AggregateFunctionPtr createMerge(const TableEntry & entry, const DataTypes & types, const Array & parameters)
{
    const auto combinator = AggregateFunctionCombinatorFactory::instance().tryFindSuffix("Merge");
    const DataTypes nested_types = suitableTypes(entry, combinator->transformArguments(types));

    /// A Memory table, or a part from 0.1.0, can hold states finer than its type says. Those that merge as they are
    /// stay as fine, since a Merge table's type may be coarser than its tables'.
    std::optional<typename Kind::Options> on_mismatch;
    if (const Array * own = parametersOf<Kind>(*types[0]); Kind::folds && parameters.empty() && own && !own->empty())
        on_mismatch = optionsOf<Kind>(entry, *own);
    const auto nested = std::make_shared<AggregateFunctionPrestoSketch<Kind>>(
        entry.name, entry.has_key, nested_types, parameters, optionsOf<Kind>(entry, parameters), on_mismatch);
    return combinator->transformAggregateFunction(nested, propertiesOf(entry), types, parameters);
}

template <typename Kind>
void registerEntry(AggregateFunctionFactory & factory, const TableEntry & entry)
{
    using Case = AggregateFunctionFactory::Case;
    auto add = [&](const String & name, const String & description, Case sensitivity, auto create)
    {
        FunctionDocumentation documentation = entry.document();
        documentation.description = description;
        auto creator = [entry, create](const String &, const DataTypes & types, const Array & parameters, const Settings *)
        { return create(entry, types, parameters); };
        registerAggregate(factory, name, creator, documentation, TableEntry::document(entry.parameters), propertiesOf(entry), sensitivity);
    };

    auto create = [](const TableEntry & own, const DataTypes & types, const Array & parameters) -> AggregateFunctionPtr
    {
        own.check(types);
        return std::make_shared<AggregateFunctionPrestoSketch<Kind>>(
            own.name, own.has_key, types, parameters, optionsOf<Kind>(own, parameters));
    };
    add(entry.name, String(textOf(entry.about.description)), Case::Sensitive, create);
    if (entry.about.role != PSK_COUNT && !entry.has_key)
        add(entry.name + "Merge", "The -Merge form. It takes the states of both building and uniting.", Case::Sensitive, createMerge<Kind>);

    const String alias(textOf(entry.about.alias));
    auto refuse = [](const TableEntry & own, const DataTypes &, const Array &) -> AggregateFunctionPtr { own.throwForAlias(); };
    if (!alias.empty() && entry.refusesAlias())
        add(alias, "Always fails. Write " + entry.name + ".", Case::Insensitive, refuse);
    else if (!alias.empty())
        factory.registerAlias(alias, entry.name, Case::Insensitive);

    if (entry.about.has_keyed_form && !entry.has_key)
        registerEntry<Kind>(factory, entry.keyed());
}

}

}

void registerAggregateFunctionsPrestoSketches(AggregateFunctionFactory & factory);

void registerAggregateFunctionsPrestoSketches(AggregateFunctionFactory & factory)
{
    using namespace PrestoSketches;

    for (const auto & entry : TableEntry::all())
    {
        forEachKind(
            [&]<typename Kind>(Kind)
            {
                const psk_role role = entry.about.role;
                if (role != PSK_SCALAR && textOf(entry.about.kind) == Kind::name && (role == PSK_COUNT) == Kind::gives_count)
                    registerEntry<Kind>(factory, entry);
            });
    }
}

}
