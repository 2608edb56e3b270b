// A profile of how often the instructions of one binary ran, as a compiler wants it.
//
// naming/executions.c makes one, and formats/autofdo.c writes it. In between it is merged and split
// like any other, since all its values add up. It has two kinds of sample:
//
//     stack                    runs                 bytes                      evidence
//     instruction              of its source code   its size times its runs    samples or ranges
//     function's start, call   of the call          0                          0
//
// The call is a location without lines if it is unknown. An instruction that never ran is there
// too, if others of its function did: that tells the compiler that it is cold.
#pragma once

#define EXECUTIONS_RUNS "runs"
#define EXECUTIONS_BYTES "bytes"
#define EXECUTIONS_SAMPLES "evidence"
