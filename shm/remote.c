#include "shm/remote.h"

#include "shm/node.h"

#include <sys/prctl.h>

static ssize_t call(int pid, enum direction direction, const struct iovec *local, int local_count,
                    const struct iovec *remote, int remote_count)
{
    return (direction == READING ? process_vm_readv : process_vm_writev)(
        pid, local, (unsigned long)local_count, remote, (unsigned long)remote_count, 0);
}

bool remote_move(int peer, enum direction direction, const struct iovec *local, int local_count,
                 const struct iovec *remote, int remote_count)
{
    size_t bytes = 0;
    for (int i = 0; i < local_count; i++)
        bytes += local[i].iov_len;
    return bytes == 0 || call(node_header(peer)->pid, direction, local, local_count, remote,
                              remote_count) == (ssize_t)bytes;
}

bool remote_copy(int peer, enum direction direction, void *local, void *remote, size_t bytes)
{
    for (size_t done = 0, part; done < bytes; done += part) {
        part = smaller(bytes - done, 1024 * MIB);
        if (!remote_move(peer, direction, &(struct iovec){(char *)local + done, part}, 1,
                         &(struct iovec){(char *)remote + done, part}, 1))
            return false;
    }
    return true;
}

bool remote_probe(int peer)
{
    struct header *header = node_header(peer);
    void *word = (void *)(uintptr_t)(header->mapped_at + node_offset(&header->probe));
    uint64_t value = 0;
    return remote_copy(peer, READING, &value, word, sizeof value) &&
           remote_copy(peer, WRITING, &value, word, sizeof value);
}

bool remote_calls_allowed(void)
{
    const int self = node_header(node.rank)->pid;
    return call(self, READING, NULL, 0, NULL, 0) == 0 && call(self, WRITING, NULL, 0, NULL, 0) == 0;
}

bool remote_self_reachable(void)
{
    return prctl(PR_GET_DUMPABLE, 0, 0, 0, 0) == 1;
}

bool remote_calls_are_filtered(void)
{
    return prctl(PR_GET_SECCOMP, 0, 0, 0, 0) > 0;
}
