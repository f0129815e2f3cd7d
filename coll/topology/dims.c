/* MPI_Dims_create: a search among the factorizations for the least spread, and among those for
 * the one whose small factors are largest. */
#include "coll/topology/topology.h"

#include <limits.h>
#include <string.h>

enum {
    MAX_DIVISORS = 1600, /* no int has more */
    MAX_FACTORS = 32     /* with this many, the last is 1 for any int */
};

struct search {
    int divisors[MAX_DIVISORS], divisor_count; /* ascending */
    int count, trial[MAX_FACTORS], best[MAX_FACTORS], best_spread;
};

/* Compares base to the power of `exponent` with `value`. */
static int compare_power(int64_t base, int exponent, int value)
{
    int64_t power = 1;

    while (exponent-- > 0 && power <= value)
        power *= base;
    return (power > value) - (power < value);
}

static void list_divisors(struct search *search, int product)
{
    int count = 0;

    for (int divisor = 1; divisor <= product / divisor; divisor++)
        if (product % divisor == 0)
            search->divisors[count++] = divisor;
    for (int i = count - 1; i >= 0; i--)
        if (product / search->divisors[i] != search->divisors[i])
            search->divisors[count++] = product / search->divisors[i];
    search->divisor_count = count;
}

static bool is_better(const struct search *search)
{
    int i = search->count - 1, spread = search->trial[0] - search->trial[i];

    if (spread != search->best_spread)
        return spread < search->best_spread;
    while (i > 0 && search->trial[i] == search->best[i])
        i--;
    return search->trial[i] > search->best[i];
}

static void extend(struct search *search, int depth, int rest)
{
    int left = search->count - depth;

    if (left == 0) {
        if (is_better(search)) {
            search->best_spread = search->trial[0] - search->trial[depth - 1];
            memcpy(search->best, search->trial, sizeof search->best);
        }
        return;
    }
    for (int i = 0; i < search->divisor_count; i++) {
        int factor = search->divisors[i], needed;

        if (factor > rest || (depth > 0 && factor > search->trial[depth - 1]))
            return;
        if (rest % factor != 0 || compare_power(factor, left, rest) < 0)
            continue;
        search->trial[depth] = factor;
        /* To do as well every later factor needs this much, and a larger one here leaves less. */
        needed = search->trial[0] - search->best_spread;
        if (needed > 1 && compare_power(needed, left - 1, rest / factor) > 0)
            return;
        extend(search, depth + 1, rest / factor);
    }
}

void bh_cart_balance(int product, int dimensions, int *sizes)
{
    struct search search = {.best_spread = INT_MAX};

    for (int i = 0; i < dimensions; i++)
        if (sizes[i] == 0 && search.count < MAX_FACTORS)
            search.count++;
    if (search.count == 0)
        return;
    list_divisors(&search, product);
    extend(&search, 0, product);
    for (int i = 0, next = 0; i < dimensions; i++)
        if (sizes[i] == 0)
            sizes[i] = next < search.count ? search.best[next++] : 1;
}
