/// ClickHouse's server from the prebuilt engine, with our functions registered first.

#include <cstdio>
#include <cstdlib>
#include <string_view>

int mainEntryClickHouseServer(int argc, char ** argv);

/// Defined by whichever set of functions this executable is linked with.
void registerExtensions();

int main(int argc, char ** argv)
{
    const std::string_view mode = argc > 1 ? argv[1] : "";
    if (mode != "server" && mode != "--version")
    {
        std::fputs(
            "Usage: clickhouse server --config-file=FILE\n"
            "This build has only the server. Reach it over HTTP, at /play, or with any ClickHouse client.\n",
            stderr);
        return 2;
    }
    if (mode == "server")
    {
        argv[1] = argv[0];
        ++argv;
        --argc;
    }

    /// With its watchdog the server forks, and a supervisor would then hold the wrong process.
    setenv("CLICKHOUSE_WATCHDOG_ENABLE", "0", /* overwrite */ 0);
    registerExtensions();
    return mainEntryClickHouseServer(argc, argv);
}
