/* `shmlane try`: times a job without and with the library. */
#ifndef TOOLS_TRY_H
#define TOOLS_TRY_H

struct trial {
    char **command;        /* the whole job, from mpiexec or srun on */
    int runs;              /* of each side */
    const char *directory; /* a new one for the runs' output; NULL to make up a name */
};

/* Returns the exit status, which is that of the first run that fails. */
int try_job(const struct trial *trial);

#endif
