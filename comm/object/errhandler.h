/* Error handlers, and the classes and texts of error codes. Any thread, at any time. */
#ifndef BH_COMM_OBJECT_ERRHANDLER_H
#define BH_COMM_OBJECT_ERRHANDLER_H

#include "comm/object/object.h"

#include <mpi.h>

enum bh_errhandler_kind {
    BH_ERRORS_ARE_FATAL,
    BH_ERRORS_ABORT,
    BH_ERRORS_RETURN,
    BH_ERRORS_USER
};

/* A handler of the application's, which serves one kind of object. */
struct bh_error_callback {
    enum bh_object_kind kind; /* BH_OBJECT_NONE in a predefined handler, which serves all */
    union {
        MPI_Comm_errhandler_function *comm;
        MPI_File_errhandler_function *file;
        MPI_Session_errhandler_function *session;
        MPI_Win_errhandler_function *win;
    };
};

struct bh_errhandler {
    struct bh_object object;
    enum bh_errhandler_kind kind;
    struct bh_error_callback callback;
    const char *name; /* of a predefined one, as launchers spell it */
};

/* The job's initial handler, which also serves after MPI_Finalize. MPI_Init learns it from the
 * launcher, so only the second function may run beside that call; until then it is the fatal one.
 */
struct bh_errhandler *bh_errhandler_initial(void);
struct bh_errhandler *bh_errhandler_initial_anytime(void);

/* NULL unless `handle` is a live error handler. */
struct bh_errhandler *bh_errhandler_from_handle(MPI_Errhandler handle);

/* The caller owns the one reference. */
struct bh_errhandler *bh_errhandler_create(struct bh_error_callback callback);

/* Calls the application, unless the callback is of no kind. `handle` is of that kind. */
void bh_error_callback_run(struct bh_error_callback callback, void *handle, int error);

/* Both do nothing to a predefined handler. */
struct bh_errhandler *bh_errhandler_retain(struct bh_errhandler *errhandler);
void bh_errhandler_release(struct bh_errhandler *errhandler);

/* Hand one reference to the application, and take one back. */
MPI_Errhandler bh_errhandler_to_handle(struct bh_errhandler *errhandler);
void bh_errhandler_free(struct bh_errhandler *errhandler);

/* Whether it is one of the three errors of ULFM. */
static inline bool bh_error_is_fault(int error)
{
    return error == MPIX_ERR_PROC_FAILED || error == MPIX_ERR_PROC_FAILED_PENDING ||
           error == MPIX_ERR_REVOKED;
}

/* The class of an error code, or -1 if there is no such code. */
int bh_error_class(int code);

/* "MPI_ERR_RANK: invalid rank", or the application's own string, which may be empty and is valid
 * until this thread's next call. Never NULL. */
const char *bh_error_text(int code);

/* The application's own classes and codes. All return an error class, explained. */
int bh_error_add_class(int *error_class);
int bh_error_add_code(int error_class, int *code);
int bh_error_set_text(int code, const char *text);
int bh_error_remove_class(int error_class);
int bh_error_remove_code(int code);
int bh_error_remove_text(int code);

/* The value of the attribute MPI_LASTUSEDCODE. */
extern int bh_last_error_class;

#endif
