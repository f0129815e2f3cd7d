/* Put, get and the accumulates. Each first tries the fast path: one predefined, contiguous type on
 * all sides, and a target whose memory is mapped. `request` is NULL in the forms without one. */
#include "mpi/rma/check.h"
#include "rma/issue.h"

/* The arguments that describe the target's side. */
struct place {
    int rank;
    MPI_Aint displacement;
    MPI_Count count;
    MPI_Datatype type;
};

/* Where the elements of `local` lie at the target, or NULL unless the fast path applies. */
static BH_INLINE char *direct(struct bh_win *win, const struct bh_buffer *local, struct place place)
{
    const struct bh_datatype *type = local->type;

    if (bh_unlikely(type->object.handle != place.type || (MPI_Count)local->count != place.count ||
                    !type->predefined || !type->contiguous || local->count == 0))
        return NULL;
    return bh_rma_direct(win, place.rank, place.displacement, bh_buffer_size(local));
}

static BH_INLINE int done(struct bh_win *win, MPI_Request *request)
{
    if (request != NULL)
        *request = bh_rma_completed_request(win);
    return MPI_SUCCESS;
}

static int check_place(const struct bh_win *win, struct place place, struct bh_buffer *target)
{
    int error = bh_check_target(win, place.rank, "target_rank");

    /* Any address will do for the check; the base is an offset. */
    return error != MPI_SUCCESS
               ? error
               : bh_check_buffer(win, place.count, place.type, "the target", target);
}

static int check_fits(const struct bh_buffer *from, const char *from_name,
                      const struct bh_buffer *to, const char *to_name)
{
    if (bh_likely(bh_buffer_size(from) <= bh_buffer_size(to)))
        return MPI_SUCCESS;
    return bh_error(MPI_ERR_TRUNCATE,
                    "%s has %zu bytes, but the count and datatype of %s leave room for %zu",
                    from_name, bh_buffer_size(from), to_name, bh_buffer_size(to));
}

static __attribute__((noinline)) int move(struct bh_win *win, int action, struct bh_buffer local,
                                          struct place place, MPI_Request *request)
{
    struct bh_rma_access access = {action, .basic = bh_datatype_from_handle(MPI_BYTE)};
    int error = check_place(win, place, &access.target);

    if (error != MPI_SUCCESS)
        return error;
    if (action == BH_RMA_PUT) {
        access.origin = local;
        access.size = bh_buffer_size(&local);
        error = check_fits(&local, "the origin", &access.target, "the target");
    } else {
        access.result = local;
        access.size = bh_buffer_size(&access.target);
        error = check_fits(&access.target, "the target", &local, "the origin");
    }
    return error != MPI_SUCCESS && place.rank != MPI_PROC_NULL
               ? error
               : bh_rma_issue(win, place.rank, place.displacement, &access, request);
}

static BH_INLINE int put(struct bh_win *win, struct bh_buffer origin, struct place place,
                         MPI_Request *request)
{
    char *at = direct(win, &origin, place);

    if (at == NULL)
        return move(win, BH_RMA_PUT, origin, place, request);
    bh_rma_move(at, origin.base, bh_buffer_size(&origin));
    return done(win, request);
}

static BH_INLINE int get(struct bh_win *win, struct bh_buffer origin, struct place place,
                         MPI_Request *request)
{
    const char *at = direct(win, &origin, place);

    if (at == NULL)
        return move(win, BH_RMA_GET, origin, place, request);
    bh_rma_move(origin.base, at, bh_buffer_size(&origin));
    return done(win, request);
}

/* -1 for an operator that windows do not take. */
static BH_INLINE int action_of(MPI_Op handle)
{
    const struct bh_op *op;

    if (handle == MPI_SUM)
        return BH_OP_SUM;
    if (handle == MPI_REPLACE || handle == MPI_NO_OP)
        return handle == MPI_REPLACE ? BH_RMA_REPLACE : BH_RMA_NO_OP;
    op = bh_op_from_handle(handle);
    return op != NULL && op->predefined ? (int)op->operation : -1;
}

static int check_operator(MPI_Op handle, const struct bh_buffer *target, bool fetches)
{
    int action = action_of(handle);
    struct bh_op *op;

    if (action == BH_RMA_NO_OP && !fetches)
        return bh_error(MPI_ERR_OP, "MPI_NO_OP serves only the calls that fetch a result");
    if (action < 0 && bh_op_from_handle(handle) != NULL)
        return bh_error(MPI_ERR_OP, "one-sided calls take only predefined operators");
    /* Programs pass any type with a count of 0. */
    if (action >= BH_RMA_REPLACE || (action >= 0 && target->count == 0))
        return MPI_SUCCESS;
    return bh_op_check(handle, target->type, &op);
}

static int check_same_elements(const struct bh_buffer *buffer, const char *name,
                               const struct bh_buffer *target)
{
    const struct bh_datatype *own = buffer->type->basic, *other = target->type->basic;

    if (own == other || bh_buffer_size(buffer) == 0 || bh_buffer_size(target) == 0 ||
        (own != NULL && other != NULL && own->size == other->size && own->format == other->format))
        return MPI_SUCCESS;
    return bh_error(MPI_ERR_TYPE, "%s holds %s, but the target holds %s", name,
                    own != NULL ? own->properties.name : "a mix of types",
                    other != NULL ? other->properties.name : "a mix of types");
}

/* Sets the size. An empty origin leaves a fetch alone. */
static int check_update(struct bh_rma_access *access)
{
    const struct bh_buffer *target = &access->target;
    int error = MPI_SUCCESS;

    if (access->origin.type != NULL) {
        access->size = bh_buffer_size(&access->origin);
        error = check_same_elements(&access->origin, "the origin", target);
        if (error == MPI_SUCCESS)
            error = check_fits(&access->origin, "the origin", target, "the target");
    }
    if (error != MPI_SUCCESS || access->result.type == NULL)
        return error;
    if (access->size == 0) {
        access->action = BH_RMA_NO_OP;
        access->origin.type = NULL;
    } else if (access->size < bh_buffer_size(target)) {
        return bh_error(MPI_ERR_TYPE, "the origin has %zu bytes, but the target has %zu",
                        access->size, bh_buffer_size(target));
    }
    access->size = bh_buffer_size(target);
    error = check_same_elements(&access->result, "the result", target);
    return error != MPI_SUCCESS ? error
                                : check_fits(target, "the target", &access->result, "the result");
}

/* A buffer that the call lacks has no type. */
static __attribute__((noinline)) int update(struct bh_win *win, struct bh_buffer origin,
                                            struct bh_buffer result, struct place place, MPI_Op op,
                                            MPI_Request *request)
{
    struct bh_rma_access access = {action_of(op), .origin = origin, .result = result};
    int error = check_place(win, place, &access.target);

    if (error == MPI_SUCCESS)
        error = check_operator(op, &access.target, result.type != NULL);
    if (error == MPI_SUCCESS && place.rank != MPI_PROC_NULL)
        error = check_update(&access);
    if (error != MPI_SUCCESS)
        return error;
    access.basic = access.target.type->basic;
    if (access.basic == NULL)
        access.basic = bh_datatype_from_handle(MPI_BYTE);
    return bh_rma_issue(win, place.rank, place.displacement, &access, request);
}

/* The fast path of an update whose buffers are all like `model`. False if it does not apply. */
static BH_INLINE bool update_directly(struct bh_win *win, const struct bh_buffer *model,
                                      struct place place, int action, const void *operand,
                                      const void *compare, void *result)
{
    enum {
        MAX_FETCHED = 256
    };
    size_t unit = model->type->size, size = bh_buffer_size(model);
    char *at = size <= (result != NULL ? MAX_FETCHED : BH_RMA_PIECE_BYTES) && action >= 0
                   ? direct(win, model, place)
                   : NULL;
    char old[MAX_FETCHED]; /* programs do pass the operand's buffer for the result */
    bh_op_kernel *kernel = NULL;
    atomic_uint *mutex;

    if (at == NULL ||
        (action < BH_RMA_REPLACE && (kernel = bh_kernel_of(action, model->type->basic)) == NULL))
        return false;
    mutex = bh_rma_mutex_of(win, &win->targets[place.rank]);
    bh_rma_mutex_lock(win, mutex);
    bh_rma_update(action, kernel, at, operand, compare, result != NULL ? old : NULL, model->count,
                  unit);
    bh_rma_mutex_unlock(mutex);
    if (result != NULL)
        bh_rma_move(result, old, size);
    return true;
}

static BH_INLINE int accumulate(struct bh_win *win, struct bh_buffer origin, struct place place,
                                MPI_Op op, MPI_Request *request)
{
    if (op != MPI_NO_OP &&
        update_directly(win, &origin, place, action_of(op), origin.base, NULL, NULL))
        return done(win, request);
    return update(win, origin, (struct bh_buffer){0}, place, op, request);
}

/* MPI_NO_OP ignores the origin's arguments. */
static BH_INLINE int get_accumulate(struct bh_win *win, const void *origin_addr,
                                    MPI_Count origin_count, MPI_Datatype origin_type,
                                    struct bh_buffer result, struct place place, MPI_Op op,
                                    MPI_Request *request)
{
    struct bh_buffer origin = {0};
    int error = op == MPI_NO_OP ? MPI_SUCCESS
                                : bh_check_buffer(origin_addr, origin_count, origin_type,
                                                  "origin_addr", &origin);

    if (error != MPI_SUCCESS)
        return error;
    if ((op == MPI_NO_OP || (origin.type == result.type && origin.count == result.count)) &&
        update_directly(win, &result, place, action_of(op), origin_addr, NULL, result.base))
        return done(win, request);
    return update(win, origin, result, place, op, request);
}

/* With MPI_PROC_NULL programs pass no buffers. */
static BH_INLINE int check_element(const void *base, MPI_Datatype type, int rank, const char *name,
                                   struct bh_buffer *buffer)
{
    int error = bh_check_buffer(base, rank != MPI_PROC_NULL, type, name, buffer);

    if (error == MPI_SUCCESS && bh_unlikely(!buffer->type->predefined))
        return bh_error(MPI_ERR_TYPE, "datatype is derived; this call takes a predefined one");
    return error;
}

static BH_INLINE int fetch_and_op(const void *origin_addr, void *result_addr, MPI_Datatype type,
                                  int rank, MPI_Aint displacement, MPI_Op op, struct bh_win *win)
{
    struct bh_buffer result;
    int error = check_element(result_addr, type, rank, "result_addr", &result);

    if (error != MPI_SUCCESS)
        return error;
    return get_accumulate(win, origin_addr, (MPI_Count)result.count, type, result,
                          (struct place){rank, displacement, 1, type}, op, NULL);
}

static BH_INLINE int compare_and_swap(const void *origin_addr, const void *compare_addr,
                                      void *result_addr, MPI_Datatype type, int rank,
                                      MPI_Aint displacement, struct bh_win *win)
{
    const struct place place = {rank, displacement, 1, type};
    struct bh_buffer origin, compare, result;
    int error = check_element(origin_addr, type, rank, "origin_addr", &origin);
    struct bh_rma_access access;

    if (error == MPI_SUCCESS)
        error = check_element(compare_addr, type, rank, "compare_addr", &compare);
    if (error == MPI_SUCCESS)
        error = check_element(result_addr, type, rank, "result_addr", &result);
    if (error == MPI_SUCCESS && origin.type->basic->format > BH_FORMAT_UNSIGNED)
        error = bh_error(MPI_ERR_TYPE, "%s is not an integer, logical or byte type",
                         origin.type->basic->properties.name);
    if (error != MPI_SUCCESS || update_directly(win, &origin, place, BH_RMA_COMPARE_AND_SWAP,
                                                origin_addr, compare_addr, result_addr))
        return error;
    access = (struct bh_rma_access){
        BH_RMA_COMPARE_AND_SWAP, origin.type->size, origin.type->basic, origin, compare, result};
    error = check_place(win, place, &access.target);
    return error != MPI_SUCCESS ? error : bh_rma_issue(win, rank, displacement, &access, NULL);
}

/* The same fast paths for the commonest calls, on unchecked arguments. */

static BH_INLINE bool try_move(int action, MPI_Win handle, const void *base, MPI_Count count,
                               MPI_Datatype type, struct place place)
{
    struct bh_win *win = bh_win_from_handle(handle);
    struct bh_buffer origin;
    char *at;

    if (win == NULL || !bh_buffer_is_plain(base, count, type, &origin) ||
        (at = direct(win, &origin, place)) == NULL)
        return false;
    bh_rma_move(action == BH_RMA_PUT ? at : origin.base, action == BH_RMA_PUT ? base : at,
                bh_buffer_size(&origin));
    return true;
}

static BH_INLINE bool try_sum(MPI_Win handle, const void *base, void *result, MPI_Count count,
                              MPI_Datatype type, struct place place, MPI_Op op)
{
    struct bh_win *win = bh_win_from_handle(handle);
    struct bh_buffer origin;

    return op == MPI_SUM && win != NULL && bh_buffer_is_plain(base, count, type, &origin) &&
           update_directly(win, &origin, place, BH_OP_SUM, base, NULL, result);
}

static BH_INLINE bool try_fetch_and_add(MPI_Win handle, const void *base, void *result,
                                        MPI_Datatype type, int rank, MPI_Aint displacement,
                                        MPI_Op op)
{
    return (uintptr_t)result > (uintptr_t)MPI_IN_PLACE &&
           try_sum(handle, base, result, 1, type, (struct place){rank, displacement, 1, type}, op);
}

#define PLACE ((struct place){target_rank, target_disp, target_count, target_datatype})

#include "mpi/rma/access.inc"
