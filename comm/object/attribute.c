#include "comm/object/attribute.h"

#include "comm/object/object.h"
#include "runtime/progress/progress.h"
#include "runtime/util/hash.h"
#include "runtime/util/log.h"

#include <assert.h>
#include <limits.h>
#include <pthread.h>
#include <stdlib.h>

struct keyval {
    int key;
    int references; /* one for each attribute, and the program's until `freed` */
    bool freed;
    struct bh_keyval_callbacks callbacks;
    UT_hash_handle hh;
};

struct bh_attribute {
    struct bh_attribute *next;
    struct keyval *keyval;
    void *value;
    /* Its delete callback is running, which may still read it. Another thread may set the key anew
     * meanwhile, so a list can have a key several times; all but the first are then `deleting`. */
    bool deleting;
    pthread_t deleter;
};

static struct keyval *keyvals;

/* Keys are never reused, so a stale one is always noticed. */
static int last_key = BH_FIRST_HANDLE;

int bh_keyval_create(const struct bh_keyval_callbacks *callbacks, int *key)
{
    struct keyval *keyval;

    if (last_key == INT_MAX)
        return bh_error(MPI_ERR_OTHER, "all attribute keys are used up");
    keyval = bh_alloc(sizeof *keyval);
    keyval->key = *key = ++last_key;
    keyval->references = 1;
    keyval->callbacks = *callbacks;
    HASH_ADD_INT(keyvals, key, keyval);
    return MPI_SUCCESS;
}

static void release_keyval(struct keyval *keyval)
{
    if (--keyval->references > 0)
        return;
    assert(keyvals != NULL);
    HASH_DEL(keyvals, keyval);
    free(keyval);
}

static int check_key(enum bh_attribute_kind kind, int key, struct keyval **found)
{
    static const char *const nouns[] = {"communicators", "datatypes", "windows"};
    struct keyval *keyval;

    HASH_FIND_INT(keyvals, &key, keyval);
    if (keyval == NULL)
        return bh_error(MPI_ERR_KEYVAL, "keyval %d is not a live key that the program created",
                        key);
    if (keyval->callbacks.kind != kind)
        return bh_error(MPI_ERR_KEYVAL, "keyval %d was created for %s", key,
                        nouns[keyval->callbacks.kind]);
    *found = keyval;
    return MPI_SUCCESS;
}

int bh_keyval_free(enum bh_attribute_kind kind, int key)
{
    struct keyval *keyval = NULL;
    int error = check_key(kind, key, &keyval);

    /* Libraries free a key from its own delete callback, once for each object that carried it. */
    if (error == MPI_SUCCESS && !keyval->freed) {
        keyval->freed = true;
        release_keyval(keyval);
    }
    return error;
}

static struct bh_attribute **find(struct bh_attribute **list, const struct keyval *keyval)
{
    while (*list != NULL && (*list)->keyval != keyval)
        list = &(*list)->next;
    return list;
}

static void push(struct bh_attribute **list, struct keyval *keyval, void *value)
{
    struct bh_attribute *attribute = bh_alloc(sizeof *attribute);

    *attribute = (struct bh_attribute){.next = *list, .keyval = keyval, .value = value};
    keyval->references++;
    *list = attribute;
}

static void pop(struct bh_attribute **list)
{
    struct bh_attribute *attribute = *list;

    *list = attribute->next;
    release_keyval(attribute->keyval);
    free(attribute);
}

static int explain_callback(int code, const char *which, const struct keyval *keyval)
{
    if (code == MPI_SUCCESS)
        return MPI_SUCCESS;
    return bh_error(code, "the %s callback of keyval %d returned %d", which, keyval->key, code);
}

static int call_delete(void *handle, const struct keyval *keyval, void *value)
{
    const struct bh_keyval_callbacks *callbacks = &keyval->callbacks;
    struct bh_lock_hold hold = bh_lock_drop();
    int code = MPI_SUCCESS;

    if (callbacks->delete_comm != NULL)
        code = callbacks->delete_comm(handle, keyval->key, value, callbacks->state);
    else if (callbacks->delete_type != NULL)
        code = callbacks->delete_type(handle, keyval->key, value, callbacks->state);
    else if (callbacks->delete_win != NULL)
        code = callbacks->delete_win(handle, keyval->key, value, callbacks->state);
    bh_lock_resume(hold);
    return explain_callback(code, "delete", keyval);
}

static int call_copy(void *handle, const struct keyval *keyval, void *value, void **copy, int *keep)
{
    const struct bh_keyval_callbacks *callbacks = &keyval->callbacks;
    struct bh_lock_hold hold = bh_lock_drop();
    int code = MPI_SUCCESS;

    *copy = value;
    *keep = 0;
    if (callbacks->copy_comm == MPI_COMM_DUP_FN || callbacks->copy_type == MPI_TYPE_DUP_FN)
        *keep = 1;
    else if (callbacks->copy_comm != NULL)
        code =
            callbacks->copy_comm(handle, keyval->key, callbacks->state, value, (void *)copy, keep);
    else if (callbacks->copy_type != NULL)
        code =
            callbacks->copy_type(handle, keyval->key, callbacks->state, value, (void *)copy, keep);
    bh_lock_resume(hold);
    return explain_callback(code, "copy", keyval);
}

static bool never(int error BH_UNUSED)
{
    return false;
}

static bool always(int error BH_UNUSED)
{
    return true;
}

static bool is_live(const struct bh_attribute *attribute)
{
    return attribute != NULL && !attribute->deleting;
}

/* The list may change during the callback, but `deleting` keeps this attribute on it. It stays
 * after an error too, unless that is overruled. */
static int delete_attribute(struct bh_attribute_owner owner, struct bh_attribute *attribute,
                            bool (*overrules)(int error))
{
    struct bh_attribute **place = owner.list;
    int error;

    if (!is_live(attribute))
        return MPI_SUCCESS;
    attribute->deleting = true;
    attribute->deleter = pthread_self();
    error = call_delete(owner.handle, attribute->keyval, attribute->value);
    attribute->deleting = false;
    while (*place != attribute)
        place = &(*place)->next;
    if (error == MPI_SUCCESS || overrules(error) || find(owner.list, attribute->keyval) != place)
        pop(place);
    return error;
}

int bh_attribute_set(struct bh_attribute_owner owner, int key, void *value)
{
    struct keyval *keyval = NULL;
    struct bh_attribute *old;
    int error = check_key(owner.kind, key, &keyval);

    if (error != MPI_SUCCESS)
        return error;
    old = *find(owner.list, keyval);
    if (old != NULL && old->deleting && pthread_equal(old->deleter, pthread_self()))
        return bh_error(MPI_ERR_KEYVAL, "keyval %d cannot be set by its own delete callback", key);
    keyval->references++;
    for (; error == MPI_SUCCESS && is_live(old); old = *find(owner.list, keyval))
        error = delete_attribute(owner, old, never);
    if (error == MPI_SUCCESS)
        push(owner.list, keyval, value);
    release_keyval(keyval);
    return error;
}

int bh_attribute_get(struct bh_attribute_owner owner, int key, void **value, int *found)
{
    struct keyval *keyval = NULL;
    const struct bh_attribute *attribute;
    int error = check_key(owner.kind, key, &keyval);

    if (error != MPI_SUCCESS)
        return error;
    attribute = *find(owner.list, keyval);
    *found = attribute != NULL;
    if (attribute != NULL)
        *value = attribute->value;
    return MPI_SUCCESS;
}

int bh_attribute_delete(struct bh_attribute_owner owner, int key)
{
    struct keyval *keyval = NULL;
    int error = check_key(owner.kind, key, &keyval);

    return error == MPI_SUCCESS ? delete_attribute(owner, *find(owner.list, keyval), never) : error;
}

int bh_attributes_copy(struct bh_attribute_owner to, struct bh_attribute_owner from)
{
    struct bh_attribute *pending = NULL;
    int error = MPI_SUCCESS;

    /* A list of its own, the oldest first, since the callbacks may change the original. */
    for (const struct bh_attribute *original = *from.list; original != NULL;
         original = original->next)
        if (is_live(original))
            push(&pending, original->keyval, NULL);
    for (; pending != NULL; pop(&pending)) {
        const struct bh_attribute *original = *find(from.list, pending->keyval);
        void *copy;
        int keep;

        if (error != MPI_SUCCESS || !is_live(original))
            continue;
        error = call_copy(from.handle, pending->keyval, original->value, &copy, &keep);
        if (error == MPI_SUCCESS && keep)
            push(to.list, pending->keyval, copy);
    }
    if (error != MPI_SUCCESS && bh_attributes_delete(to) != MPI_SUCCESS)
        bh_attributes_discard(to.list);
    return error;
}

int bh_attributes_check_idle(struct bh_attribute_owner owner)
{
    for (const struct bh_attribute *attribute = *owner.list; attribute != NULL;
         attribute = attribute->next)
        if (attribute->deleting)
            return bh_error(MPI_ERR_OTHER, "a delete callback of the object is still running");
    return MPI_SUCCESS;
}

int bh_attributes_delete_despite(struct bh_attribute_owner owner, bool (*overrules)(int error))
{
    int first = MPI_SUCCESS;

    while (*owner.list != NULL) {
        int error = bh_attributes_check_idle(owner);

        if (error != MPI_SUCCESS)
            return error;
        error = delete_attribute(owner, *owner.list, first == MPI_SUCCESS ? overrules : always);
        if (first == MPI_SUCCESS)
            first = error;
        if (first != MPI_SUCCESS && !overrules(first))
            break;
    }
    return first;
}

int bh_attributes_delete(struct bh_attribute_owner owner)
{
    return bh_attributes_delete_despite(owner, never);
}

int bh_attributes_purge(struct bh_attribute_owner owner)
{
    return bh_attributes_delete_despite(owner, always);
}

void bh_attributes_discard(struct bh_attribute **list)
{
    while (*list != NULL)
        pop(list);
}
