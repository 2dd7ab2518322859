#pragma once

struct CurrentMemoryTracker
{
    /// Throws MEMORY_LIMIT_EXCEEDED if the query, its user or the server is over its limit.
    static void check();
};
