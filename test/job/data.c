/* Seeded data, and what a process can measure about itself. */
#include "check.h"

#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

/* SplitMix64. */
uint64_t test_random(uint64_t *state)
{
    uint64_t bits = *state += 0x9e3779b97f4a7c15;

    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    return bits ^ bits >> 31;
}

/* A pattern is a run of words with an odd stride: cheap to make, and no word in it repeats. */
void test_fill(void *buffer, size_t bytes, uint64_t seed)
{
    uint64_t word = test_random(&seed), stride = test_random(&seed) | 1;
    char *next = buffer;

    for (; bytes >= sizeof word; bytes -= sizeof word, next += sizeof word, word += stride)
        memcpy(next, &word, sizeof word);
    if (bytes > 0)
        memcpy(next, &word, bytes);
}

void test_check_pattern(const void *buffer, size_t bytes, uint64_t seed, const char *file, int line)
{
    uint64_t state = seed, word = test_random(&state), stride = test_random(&state) | 1;
    const unsigned char *data = buffer, *expected = (const unsigned char *)&word;
    size_t offset = 0;

    for (; bytes - offset >= sizeof word; offset += sizeof word, word += stride)
        if (memcmp(data + offset, &word, sizeof word) != 0)
            break;
    for (size_t i = 0; i < sizeof word && offset + i < bytes; i++)
        if (data[offset + i] != expected[i])
            test_fail(file, line, "byte %zu of %zu is 0x%02x, expected 0x%02x (pattern %llu)",
                      offset + i, bytes, data[offset + i], expected[i], (unsigned long long)seed);
}

void *test_alloc(size_t bytes)
{
    void *memory = calloc(bytes > 0 ? bytes : 1, 1);

    if (memory == NULL)
        FAIL("no memory for %zu bytes", bytes);
    return memory;
}

void *test_alloc_pattern(size_t bytes, uint64_t seed)
{
    void *memory = test_alloc(bytes);

    test_fill(memory, bytes, seed);
    return memory;
}

void test_block_signal(sigset_t *awaited)
{
    sigemptyset(awaited);
    sigaddset(awaited, SIGUSR1);
    CHECK(pthread_sigmask(SIG_BLOCK, awaited, NULL) == 0);
}

void test_sleep(double seconds)
{
    int64_t nanoseconds = (int64_t)(seconds * 1e9);
    struct timespec left = {nanoseconds / 1000000000, nanoseconds % 1000000000};

    while (nanosleep(&left, &left) != 0 && nanoseconds > 0)
        continue;
}

size_t test_resident_bytes(void)
{
    FILE *file = fopen("/proc/self/statm", "r");
    char line[200];

    CHECK(file != NULL && fgets(line, sizeof line, file) != NULL);
    fclose(file);
    return strtoull(line + strcspn(line, " "), NULL, 10) * (size_t)sysconf(_SC_PAGESIZE);
}

int test_open_descriptors(void)
{
    DIR *directory = opendir("/proc/self/fd");
    int count = -1; /* the directory's own */

    CHECK(directory != NULL);
    for (const struct dirent *entry; (entry = readdir(directory)) != NULL;)
        count += entry->d_name[0] != '.';
    closedir(directory);
    return count;
}
