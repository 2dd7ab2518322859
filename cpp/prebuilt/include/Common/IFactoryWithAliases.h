#pragma once

#include <base/types.h>

namespace DB
{

/// The first base of each factory, so it shares the factory's address.
template <typename Value>
class IFactoryWithAliases
{
public:
    enum Case
    {
        Sensitive,
        Insensitive,
    };

    void registerAlias(const String & alias, const String & name, Case sensitivity = Sensitive);
};

}
