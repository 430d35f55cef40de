/* One timed run of a job, for `shmlane try`. */
#ifndef TOOLS_RUN_H
#define TOOLS_RUN_H

struct run {
    char *const *command;
    const char *library; /* NULL to run without it */
    int input;           /* the descriptor of its standard input */
    const char *log;     /* the file that takes both its output streams */
    const char *title;   /* shown with the time so far, if standard error is a terminal */
};

/* Returns the exit status, in the way of a shell. A signal that would end us is passed on to the
 * job, and then makes the run a failure. */
int run_timed(const struct run *run, double *seconds);

#endif
