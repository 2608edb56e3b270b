#pragma once

// The whole program, given main's arguments. Returns its exit status.
int command_run(int argc, char **argv);
