#include "forms.h"

void form_open(struct trial *trial)
{
    const struct issuer *issuer = trial->method->detail;
    if (issuer->form == PERSISTENT)
        issuer->issue(trial, PERSISTENT, &trial->request);
}

void form_close(struct trial *trial)
{
    const struct issuer *issuer = trial->method->detail;
    if (issuer->form == PERSISTENT)
        trial->mpi->Request_free(&trial->request);
}

void form_run(struct trial *trial, long calls)
{
    const struct issuer issuer = *(const struct issuer *)trial->method->detail;
    for (long i = 0; i < calls; i++) {
        if (issuer.form == PERSISTENT)
            trial->mpi->Start(&trial->request);
        else
            issuer.issue(trial, issuer.form, &trial->request);
        if (issuer.form != BLOCKING)
            trial->mpi->Wait(&trial->request, MPI_STATUS_IGNORE);
    }
}
