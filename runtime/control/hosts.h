/* Which of a peer's IP addresses leads to its host. An address may lead nowhere, or to another
 * host, as that of a container bridge leads to this one. It is *proved* once a process of the
 * peer's node has identified itself there, and only then does a refusal from it show a death.
 * Any thread. */
#ifndef BH_RUNTIME_CONTROL_HOSTS_H
#define BH_RUNTIME_CONTROL_HOSTS_H

#include "runtime/proc/peer.h"

/* `index` is into address->ips. */
void bh_host_prove(const struct bh_address *address, int index);
bool bh_host_is_proved(const struct bh_address *address, int index);

/* The index to try: the first that is proved. Without one, attempt 0 gets the address most like one
 * that was proved for another host, and later attempts get the others in turn. */
int bh_host_choose(const struct bh_address *address, int attempt);

void bh_hosts_fini(void);

#endif
