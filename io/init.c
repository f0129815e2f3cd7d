#include "io/init.h"

#include "io/file/file.h"

void bh_io_init(void)
{
    bh_shared_pointers_init();
    bh_files_init();
}

void bh_io_fini(void)
{
    bh_files_fini();
    bh_datareps_fini();
}
