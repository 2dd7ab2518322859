#pragma once

template <typename To, typename From>
To assert_cast(From && from)
{
    return static_cast<To>(from);
}
