/* Decoding a large picture at a half or a quarter of its size, where a resize would shrink it
 * further. Draws, boxes and sizes all stay those of the full picture. */
#pragma once

#include "image/ops/op_list.h"

/* How often the input of `list` can be halved with little change to the output. Usually 0. */
int32_t rf_choose_halvings(const rf_op_list *list);

/* Changes the ops to take an input that was halved that often. They must then be traced again. */
void rf_reduce_ops(rf_op_list *list, int32_t halvings);
