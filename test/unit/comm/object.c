/* The handle table. */
#include "comm/object/object.h"
#include "test/unit/expect.h"

#include <pthread.h>

enum {
    MANY = 3 * BH_HANDLES_PER_BLOCK
};

static struct bh_object make(enum bh_object_kind kind)
{
    struct bh_object object;

    bh_object_init(&object, kind);
    return object;
}

static void handle_is_valid_while_it_is_held(void)
{
    struct bh_object group = make(BH_OBJECT_GROUP);
    void *handle;

    bh_handle_create(&group);
    handle = group.handle;
    EXPECT(bh_handle_object(BH_OBJECT_GROUP, handle) == NULL);
    EXPECT(bh_handle_hand_out(&group) == handle && bh_handle_hand_out(&group) == handle);
    EXPECT(bh_handle_count_held(&group) == 2);
    bh_handle_take_back(&group);
    EXPECT(bh_handle_object(BH_OBJECT_GROUP, handle) == &group);
    EXPECT(bh_handle_object(BH_OBJECT_COMM, handle) == NULL);
    EXPECT(bh_handle_from_int(bh_handle_to_int(handle)) == handle);
    bh_handle_take_back(&group);
    EXPECT(bh_handle_object(BH_OBJECT_GROUP, handle) == NULL);
    bh_handle_retire(&group);
}

static void reused_slot_rejects_the_old_handle(void)
{
    struct bh_object first = make(BH_OBJECT_REQUEST), second = make(BH_OBJECT_REQUEST);
    void *stale = bh_handle_hand_out(&first), *fresh;

    bh_handle_retire(&first);
    EXPECT(bh_handle_object(BH_OBJECT_REQUEST, stale) == NULL);
    fresh = bh_handle_hand_out(&second);
    EXPECT(bh_handle_to_int(fresh) == bh_handle_to_int(stale));
    EXPECT(bh_handle_object(BH_OBJECT_REQUEST, stale) == NULL);
    EXPECT(bh_handle_object(BH_OBJECT_REQUEST, fresh) == &second);
    bh_handle_retire(&second);
}

static void made_up_handles_are_rejected(void)
{
    static const uintptr_t values[] = {
        0, 1, BH_FIRST_HANDLE - 1, BH_FIRST_HANDLE + 1000, INT32_MAX, UINT32_MAX, UINTPTR_MAX};

    for (size_t i = 0; i < BH_COUNT_OF(values); i++) {
        EXPECT(bh_handle_object(BH_OBJECT_COMM, (void *)values[i]) == NULL);
        EXPECT(bh_handle_object(BH_OBJECT_COMM, bh_handle_from_int((int)values[i])) == NULL);
    }
    EXPECT(bh_handle_object(BH_OBJECT_COMM, values) == NULL);
}

static void *fill_and_empty(void *kind)
{
    struct bh_object *objects = bh_alloc(MANY * sizeof *objects);

    for (int i = 0; i < MANY; i++) {
        objects[i] = make((enum bh_object_kind)(uintptr_t)kind);
        bh_handle_hand_out(&objects[i]);
    }
    for (int i = 0; i < MANY; i++) {
        EXPECT(bh_handle_object(objects[i].kind, objects[i].handle) == &objects[i]);
        bh_handle_retire(&objects[i]);
    }
    free(objects);
    return NULL;
}

static void table_grows_beside_the_lock_holder(void)
{
    pthread_t threads[2];

    pthread_create(&threads[0], NULL, fill_and_empty, (void *)BH_OBJECT_INFO);
    pthread_create(&threads[1], NULL, fill_and_empty, (void *)BH_OBJECT_ERRHANDLER);
    fill_and_empty((void *)BH_OBJECT_REQUEST);
    pthread_join(threads[0], NULL);
    pthread_join(threads[1], NULL);
}

int main(void)
{
    handle_is_valid_while_it_is_held();
    reused_slot_rejects_the_old_handle();
    made_up_handles_are_rejected();
    table_grows_beside_the_lock_holder();
    return 0;
}
