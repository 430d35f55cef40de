/* Has no MPI of its own. Loads a module and its MPI privately, as interpreters do, and runs it. */
#include <dlfcn.h>
#include <stdio.h>

int main(int argc, char **argv)
{
    if (argc < 2) {
        fprintf(stderr, "usage: %s MODULE\n", argv[0]);
        return 2;
    }
    if (dlsym(RTLD_DEFAULT, "MPI_Get_processor_name")) {
        fputs("MPI was loaded before the module\n", stderr);
        return 1;
    }
    void *module = dlopen(argv[1], RTLD_NOW | RTLD_LOCAL);
    int (*module_main)(int, char **) = module ? (int (*)(int, char **))dlsym(module, "main") : NULL;
    if (!module_main) {
        fprintf(stderr, "%s\n", dlerror());
        return 1;
    }
    return module_main(argc - 1, argv + 1);
}
