// A profile of how often the instructions of one binary ran, as a compiler wants it.
//
// naming/executions.c makes one, and formats/autofdo.c writes it. In between it is merged and split
// like any other, since all its values add up. It has two kinds of sample:
//
//     stack                    runs                    instructions     samples
//     instruction              of its source code      its own runs     that it rests on
//     function's start, call   of the call             0                0
//
// The call is a location without lines if it is unknown. An instruction that never ran is there
// too, if others of its function did: that tells the compiler that it is cold.
#pragma once

#define EXECUTIONS_RUNS "runs"
#define EXECUTIONS_INSTRUCTIONS "instructions"
#define EXECUTIONS_SAMPLES "evidence"
