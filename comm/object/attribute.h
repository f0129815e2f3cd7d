/* Attribute keys, and the attributes of communicators, datatypes and windows. Under the library
 * lock. The program's callbacks run inside these functions, without the lock, and may call them
 * again. */
#ifndef BH_COMM_OBJECT_ATTRIBUTE_H
#define BH_COMM_OBJECT_ATTRIBUTE_H

#include <mpi.h>
#include <stdbool.h>

enum bh_attribute_kind {
    BH_ATTRIBUTE_OF_COMM,
    BH_ATTRIBUTE_OF_DATATYPE,
    BH_ATTRIBUTE_OF_WIN
};

struct bh_keyval_callbacks {
    enum bh_attribute_kind kind; /* says which pair applies */
    MPI_Comm_copy_attr_function *copy_comm;
    MPI_Comm_delete_attr_function *delete_comm;
    MPI_Type_copy_attr_function *copy_type;
    MPI_Type_delete_attr_function *delete_type;
    MPI_Win_delete_attr_function *delete_win; /* a window is never copied */
    void *state;
};

/* A key lives until the program has freed it and its last attribute is gone. */
int bh_keyval_create(const struct bh_keyval_callbacks *callbacks, int *key);
int bh_keyval_free(enum bh_attribute_kind kind, int key);

struct bh_attribute;

/* An object that can carry attributes. */
struct bh_attribute_owner {
    enum bh_attribute_kind kind;
    void *handle;
    struct bh_attribute **list; /* the latest first */
};

/* All return an error class, explained, or the code that a callback returned. */
int bh_attribute_set(struct bh_attribute_owner owner, int key, void *value);
int bh_attribute_get(struct bh_attribute_owner owner, int key, void **value, int *found);
int bh_attribute_delete(struct bh_attribute_owner owner, int key);

/* If a callback fails, `to` is left without attributes. */
int bh_attributes_copy(struct bh_attribute_owner to, struct bh_attribute_owner from);

/* Refuses to let an object go while one of its delete callbacks runs. */
int bh_attributes_check_idle(struct bh_attribute_owner owner);

/* Deletes the latest first, and stops at one whose callback fails. */
int bh_attributes_delete(struct bh_attribute_owner owner);

/* The same, but all are deleted if the first error is one that `overrules` accepts, or with the
 * second function whatever it is. Both return that error. */
int bh_attributes_delete_despite(struct bh_attribute_owner owner, bool (*overrules)(int error));
int bh_attributes_purge(struct bh_attribute_owner owner);

/* Drops them without calling the program. */
void bh_attributes_discard(struct bh_attribute **list);

#endif
