/* Ports. MPICH's programs have room for 255 characters of a name, and a UCX address may need more.
 * Such a name is published, and the program gets the service name as an alias. */
#include "bindings/mpich/convert.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/random.h>

#define ALIAS_PREFIX "bulkhead-alias-"

static int shorten(const char *name, char *out)
{
    size_t size = strlen(name) + 1;
    uint64_t random;

    if (size <= MPICH_MPI_MAX_PORT_NAME) {
        memcpy(out, name, size);
        return MPI_SUCCESS;
    }
    if (getrandom(&random, sizeof random, 0) != sizeof random)
        return to_error(bh_binding_raise(
            bh_binding_error(MPICH_MPI_ERR_PORT, "no random number for the name of a port: %m")));
    snprintf(out, MPICH_MPI_MAX_PORT_NAME, ALIAS_PREFIX "%016" PRIx64, random);
    return bh_abi.MPI_Publish_name(out, MPI_INFO_NULL, name);
}

/* An unknown alias comes back as it is, so that a collective call fails at all its ranks. */
static const char *expand(const char *name, char room[MPI_MAX_PORT_NAME])
{
    if (name == NULL || strncmp(name, ALIAS_PREFIX, strlen(ALIAS_PREFIX)) != 0)
        return name;

    char alias[MPICH_MPI_MAX_PORT_NAME];

    /* A name read from a file may end in white space. */
    snprintf(alias, sizeof alias, "%.*s", (int)strcspn(name, " \t\r\n"), name);
    return bh_abi.MPI_Lookup_name(alias, MPI_INFO_NULL, room) == MPI_SUCCESS ? room : name;
}

int bh_mpich_open_port(MPI_Info info, char *port_name)
{
    char name[MPI_MAX_PORT_NAME];
    int error = bh_abi.MPI_Open_port(info, port_name != NULL ? name : NULL);

    if (error != MPI_SUCCESS || port_name == NULL)
        return error;
    error = shorten(name, port_name);
    if (error != MPI_SUCCESS)
        bh_abi.MPI_Close_port(name);
    return error;
}

/* A program of the standard ABI may have published it. */
int bh_mpich_lookup_name(const char *service_name, MPI_Info info, char *port_name)
{
    char name[MPI_MAX_PORT_NAME];
    int error = bh_abi.MPI_Lookup_name(service_name, info, port_name != NULL ? name : NULL);

    return error != MPI_SUCCESS || port_name == NULL ? error : shorten(name, port_name);
}

int bh_mpich_close_port(const char *port_name)
{
    char room[MPI_MAX_PORT_NAME];
    const char *name = expand(port_name, room);
    int error = bh_abi.MPI_Close_port(name);

    if (error != MPI_SUCCESS || name == port_name)
        return error;
    return bh_abi.MPI_Unpublish_name(port_name, MPI_INFO_NULL, name);
}

#define MEET(verb)                                                                                 \
    int bh_mpich_comm_##verb(const char *port_name, MPI_Info info, int root, MPI_Comm comm,        \
                             MPI_Comm *made)                                                       \
    {                                                                                              \
        char room[MPI_MAX_PORT_NAME];                                                              \
                                                                                                   \
        if (bh_is_root(from_comm(comm), root))                                                     \
            port_name = expand(port_name, room);                                                   \
        return bh_abi.MPI_Comm_##verb(port_name, info, root, comm, made);                          \
    }

MEET(accept)
MEET(connect)
