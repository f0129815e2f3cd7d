#include "comm/object/properties.h"

#include "comm/object/errhandler.h"

bool bh_properties_add_hints(struct bh_properties *properties, const struct bh_info *info)
{
    for (int i = 0; i < bh_info_count(info); i++) {
        const char *key = bh_info_key(info, i);

        if (properties->hints == NULL)
            properties->hints = bh_info_create();
        bh_info_set(properties->hints, key, bh_info_get(info, key));
    }
    return bh_info_count(info) > 0;
}

void bh_properties_destroy(struct bh_properties *properties)
{
    bh_attributes_discard(&properties->attributes);
    bh_info_destroy(properties->hints);
    if (properties->errhandler != NULL)
        bh_errhandler_release(properties->errhandler);
}
