/* An intrusive, circular, doubly linked list. A head and a link are the same type; a link that is
 * on no list points to itself. The owner of a list says which thread may touch it. */
#ifndef BH_RUNTIME_UTIL_LIST_H
#define BH_RUNTIME_UTIL_LIST_H

#include "runtime/util/util.h"

struct bh_list {
    struct bh_list *next, *previous;
};

#define BH_LIST_EMPTY(head)                                                                        \
    {                                                                                              \
        &(head), &(head)                                                                           \
    }

static inline void bh_list_init(struct bh_list *list)
{
    list->next = list->previous = list;
}

static inline bool bh_list_is_empty(const struct bh_list *list)
{
    return list->next == list;
}

static inline void bh_list_append(struct bh_list *list, struct bh_list *link)
{
    link->next = list;
    link->previous = list->previous;
    list->previous->next = link;
    list->previous = link;
}

/* Harmless on a link that is on no list. */
static inline void bh_list_remove(struct bh_list *link)
{
    link->previous->next = link->next;
    link->next->previous = link->previous;
    bh_list_init(link);
}

/* Removes and returns the first link, or NULL. */
static inline struct bh_list *bh_list_pop(struct bh_list *list)
{
    struct bh_list *link = list->next;

    if (link == list)
        return NULL;
    list->next = link->next;
    link->next->previous = list;
    bh_list_init(link);
    return link;
}

/* Moves the links of `from` to the end of `list`, in their order. */
static inline void bh_list_append_all(struct bh_list *list, struct bh_list *from)
{
    for (struct bh_list *link; (link = bh_list_pop(from)) != NULL;)
        bh_list_append(list, link);
}

#define bh_list_for_each(link, list)                                                               \
    for (struct bh_list * (link) = (list)->next; (link) != (list); (link) = (link)->next)

/* The body may remove `link`, and no other. */
#define bh_list_for_each_safe(link, list)                                                          \
    for (struct bh_list * (link) = (list)->next, *link##_after = (link)->next; (link) != (list);   \
         (link) = link##_after, link##_after = (link)->next)

#endif
