// read_ram BYTES   Prints the seconds that one thread takes to read that much memory, in each of several passes.

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

int main(int argc, char ** argv)
{
    const size_t count = argc == 2 ? strtoull(argv[1], NULL, 10) / sizeof(uint64_t) : 0;
    uint64_t * words = malloc(count * sizeof(uint64_t));
    if (!words)
        return 1;
    for (size_t i = 0; i < count; ++i)
        words[i] = i;
    for (int pass = 0; pass < 9; ++pass)
    {
        const double start = now();
        uint64_t sum = 0;
        for (size_t i = 0; i < count; ++i)
            sum += words[i];
        printf("%f\n", now() - start);
        if (sum != count * (count - 1) / 2)
            return 1;
    }
    free(words);
    return 0;
}
