/* The flight recorder for the MPICH ABI, which writes its call sites itself: a call into the
 * library would cost each entry point the saving of its arguments. */
#ifndef BH_COMM_OPS_RECORDER_EXPORT_H
#define BH_COMM_OPS_RECORDER_EXPORT_H

#include "comm/ops/recorder.h"

__attribute__((visibility("default"))) struct bh_recorder *bulkhead_recorder(void);

#endif
