/* The forms of a collective call. */
#ifndef TESTS_FORMS_H
#define TESTS_FORMS_H

enum form { BLOCKING, NONBLOCKING, PERSISTENT, FORMS };

/* Call a collective as `call->form` and `call->large_counts` say, with `request` at hand. */
#define IN_FORM(blocking, nonblocking, persistent, ...)                                            \
    (call->form == BLOCKING      ? blocking(__VA_ARGS__)                                           \
     : call->form == NONBLOCKING ? nonblocking(__VA_ARGS__, request)                               \
                                 : persistent(__VA_ARGS__, MPI_INFO_NULL, request))
#define WITH_INT(Name, name, ...) IN_FORM(MPI_##Name, MPI_I##name, MPI_##Name##_init, __VA_ARGS__)
#define WITH_COUNT(Name, name, ...)                                                                \
    IN_FORM(MPI_##Name##_c, MPI_I##name##_c, MPI_##Name##_init_c, __VA_ARGS__)
#define WITH_EITHER(...) (call->large_counts ? WITH_COUNT(__VA_ARGS__) : WITH_INT(__VA_ARGS__))

#endif
