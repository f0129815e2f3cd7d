#include "runtime/control/hosts.h"

#include "runtime/util/hash.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

struct key {
    uint64_t node;
    uint8_t ip[16];
};

struct proof {
    struct key key;
    UT_hash_handle hh;
};

static struct {
    pthread_mutex_t mutex;
    struct proof *proofs; /* the oldest first */
} hosts = {PTHREAD_MUTEX_INITIALIZER};

static struct key key_of(const struct bh_address *address, int index)
{
    struct key key = {address->node};

    memcpy(key.ip, address->ips[index], sizeof key.ip);
    return key;
}

static bool is_proved(const struct bh_address *address, int index)
{
    struct key key = key_of(address, index);
    struct proof *proof;

    HASH_FIND(hh, hosts.proofs, &key, sizeof key, proof);
    return proof != NULL;
}

void bh_host_prove(const struct bh_address *address, int index)
{
    pthread_mutex_lock(&hosts.mutex);
    if (!is_proved(address, index)) {
        struct proof *proof = bh_alloc(sizeof *proof);

        proof->key = key_of(address, index);
        HASH_ADD(hh, hosts.proofs, key, sizeof proof->key, proof);
    }
    pthread_mutex_unlock(&hosts.mutex);
}

bool bh_host_is_proved(const struct bh_address *address, int index)
{
    pthread_mutex_lock(&hosts.mutex);
    bool found = is_proved(address, index);
    pthread_mutex_unlock(&hosts.mutex);
    return found;
}

static int common_bits(const uint8_t *a, const uint8_t *b)
{
    int bits = 0;

    while (bits < 128 && ((a[bits / 8] ^ b[bits / 8]) & (0x80 >> bits % 8)) == 0)
        bits++;
    return bits;
}

static int likeliest(const struct bh_address *address)
{
    int best = 0;

    for (int i = 1; i < address->ip_count && hosts.proofs != NULL; i++)
        if (common_bits(address->ips[i], hosts.proofs->key.ip) >
            common_bits(address->ips[best], hosts.proofs->key.ip))
            best = i;
    return best;
}

int bh_host_choose(const struct bh_address *address, int attempt)
{
    int index = 0;

    if (address->ip_count <= 1)
        return 0;
    pthread_mutex_lock(&hosts.mutex);
    while (index < address->ip_count && !is_proved(address, index))
        index++;
    if (index == address->ip_count)
        index = (likeliest(address) + attempt) % address->ip_count;
    pthread_mutex_unlock(&hosts.mutex);
    return index;
}

void bh_hosts_fini(void)
{
    pthread_mutex_lock(&hosts.mutex);
    struct proof *proof = hosts.proofs;

    HASH_CLEAR(hh, hosts.proofs);
    for (struct proof *next; proof != NULL; proof = next) {
        next = proof->hh.next;
        free(proof);
    }
    pthread_mutex_unlock(&hosts.mutex);
}
