#include "mpi/object/output.h"

#include <mpi.h>
#include <string.h>

int bh_copy_text(const char *text, char *out, size_t size)
{
    size_t length = strnlen(text, size - 1);

    memcpy(out, text, length);
    out[length] = '\0';
    return (int)length;
}

void bh_set_object_name(char *name, const char *text)
{
    size_t length = strnlen(text, MPI_MAX_OBJECT_NAME - 1);

    while (length > 0 && text[length - 1] == ' ')
        length--;
    memcpy(name, text, length);
    name[length] = '\0';
}
