/* libmpicxx.so.12 is empty. mpicxx links it into every program, but only the classes that MPI-3
 * removed need its symbols. */
