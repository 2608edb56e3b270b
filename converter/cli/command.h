// The command line: everything between main() and convert().
//
//     options   what is asked for: `arguments` parses by the table in `flags`, which `help` prints
//     batch     converts the inputs in parallel, and concludes them in their order (`sequence`)
//     delivery  takes a profile to its file: `output_names` names it, `destination` decides whether
//               it may be written, and `output` makes it appear whole or not at all
//     outcome   what became of an input, for the `console`, the `report_file` and the exit status
//
// One input is a batch of one. What is particular to a format is in formats/.
#pragma once

// The whole program, given main's arguments. Returns its exit status.
int command_run(int argc, char **argv);
