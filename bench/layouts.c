/* The loops are the mark for the datatype engine, so they must not be slower than a programmer's:
 * element types are known to the compiler, and bounds are in locals, which no store can alias. */
#include "layouts.h"

#include <stdint.h>
#include <string.h>

static int blocks_in(size_t bytes, size_t block)
{
    return (int)((bytes + block - 1) / block);
}

static int at_most(int value, int limit)
{
    return value < limit ? value : limit;
}

/* ---- Faces of a 3-D array ---- */

/* Cells along the axis that the face cuts. It is odd, so that the face uses all cache sets. */
enum { DEPTH = 5 };

static struct layout make_face(const struct calls *mpi, size_t bytes, MPI_Datatype element,
                               size_t width, int length)
{
    struct layout face = {.instances = 1,
                          .count = blocks_in(bytes, length * width),
                          .length = length,
                          .stride = DEPTH * length};
    face.size = face.count * (length * width);
    face.span = DEPTH * face.size;
    mpi->Type_vector(face.count, length, face.stride, element, &face.type);
    return face;
}

struct two_doubles {
    double values[2];
};

struct three_doubles {
    double values[3];
};

/* The face across the contiguous axis, of cells that are `length` elements each. */
#define DEFINE_FACE(name, cell, element, length)                                                   \
    static struct layout make_##name(const struct calls *mpi, size_t bytes)                        \
    {                                                                                              \
        return make_face(mpi, bytes, element, sizeof(cell) / length, length);                      \
    }                                                                                              \
    static void pack_##name(void *to, const void *from, const struct layout *face)                 \
    {                                                                                              \
        const size_t count = face->count, stride = face->stride / length;                          \
        for (size_t i = 0; i < count; i++)                                                         \
            ((cell *)to)[i] = ((const cell *)from)[i * stride];                                    \
    }                                                                                              \
    static void unpack_##name(void *to, const void *from, const struct layout *face)               \
    {                                                                                              \
        const size_t count = face->count, stride = face->stride / length;                          \
        for (size_t i = 0; i < count; i++)                                                         \
            ((cell *)to)[i * stride] = ((const cell *)from)[i];                                    \
    }                                                                                              \
    const struct layout_kind name = {make_##name, pack_##name, unpack_##name};

DEFINE_FACE(face_1, uint8_t, MPI_UINT8_T, 1)
DEFINE_FACE(face_2, uint16_t, MPI_UINT16_T, 1)
DEFINE_FACE(face_4, float, MPI_FLOAT, 1)
DEFINE_FACE(face_8, double, MPI_DOUBLE, 1)
DEFINE_FACE(face_16, struct two_doubles, MPI_DOUBLE, 2)
DEFINE_FACE(face_24, struct three_doubles, MPI_DOUBLE, 3)

static struct layout make_face_rows(const struct calls *mpi, size_t bytes)
{
    enum { ROW = 64 };
    return make_face(mpi, bytes, MPI_DOUBLE, sizeof(double),
                     at_most(blocks_in(bytes, sizeof(double)), ROW));
}

static void pack_face_rows(void *to, const void *from, const struct layout *face)
{
    const size_t count = face->count, length = face->length, stride = face->stride;
    for (size_t i = 0; i < count; i++)
        memcpy((double *)to + i * length, (const double *)from + i * stride,
               length * sizeof(double));
}

static void unpack_face_rows(void *to, const void *from, const struct layout *face)
{
    const size_t count = face->count, length = face->length, stride = face->stride;
    for (size_t i = 0; i < count; i++)
        memcpy((double *)to + i * stride, (const double *)from + i * length,
               length * sizeof(double));
}

const struct layout_kind face_rows = {make_face_rows, pack_face_rows, unpack_face_rows};

/* ---- Subarrays of doubles, with short rows ---- */

static struct layout make_box(const struct calls *mpi, size_t bytes, struct axes corner,
                              struct axes margin)
{
    enum { ROW = 4, ROWS_IN_PLANE = 16 };
    struct axes part = {.x = at_most(blocks_in(bytes, sizeof(double)), ROW)};
    part.y = at_most(blocks_in(bytes, part.x * sizeof(double)), ROWS_IN_PLANE);
    part.z = blocks_in(bytes, part.y * part.x * sizeof(double));
    const struct axes whole = {part.z + margin.z, part.y + margin.y, part.x + margin.x};
    struct layout box = {.instances = 1,
                         .size = sizeof(double) * part.z * part.y * part.x,
                         .span = sizeof(double) * whole.z * whole.y * whole.x,
                         .part = part,
                         .whole = whole,
                         .corner = corner};
    mpi->Type_create_subarray(
        3, (int[]){whole.z, whole.y, whole.x}, (int[]){part.z, part.y, part.x},
        (int[]){corner.z, corner.y, corner.x}, MPI_ORDER_C, MPI_DOUBLE, &box.type);
    return box;
}

static struct layout make_subarray(const struct calls *mpi, size_t bytes)
{
    return make_box(mpi, bytes, (struct axes){1, 1, 2}, (struct axes){2, 2, 6});
}

struct layout make_other_subarray(const struct calls *mpi, size_t bytes)
{
    return make_box(mpi, bytes, (struct axes){0, 2, 1}, (struct axes){1, 3, 3});
}

static size_t row_at(struct axes whole, struct axes corner, size_t z, size_t y)
{
    return ((corner.z + z) * whole.y + corner.y + y) * whole.x + corner.x;
}

static void pack_subarray(void *to, const void *from, const struct layout *box)
{
    const struct axes part = box->part, whole = box->whole, corner = box->corner;
    const double *array = from;
    double *packed = to;
    for (int z = 0; z < part.z; z++)
        for (int y = 0; y < part.y; y++)
            for (int x = 0; x < part.x; x++)
                *packed++ = array[row_at(whole, corner, z, y) + x];
}

static void unpack_subarray(void *to, const void *from, const struct layout *box)
{
    const struct axes part = box->part, whole = box->whole, corner = box->corner;
    const double *packed = from;
    double *array = to;
    for (int z = 0; z < part.z; z++)
        for (int y = 0; y < part.y; y++)
            for (int x = 0; x < part.x; x++)
                array[row_at(whole, corner, z, y) + x] = *packed++;
}

void copy_subarray(void *to, const struct layout *target, const void *from,
                   const struct layout *source)
{
    const struct axes part = source->part;
    for (int z = 0; z < part.z; z++) {
        for (int y = 0; y < part.y; y++) {
            const double *row = (const double *)from + row_at(source->whole, source->corner, z, y);
            double *copy = (double *)to + row_at(target->whole, target->corner, z, y);
            for (int x = 0; x < part.x; x++)
                copy[x] = row[x];
        }
    }
}

const struct layout_kind subarray = {make_subarray, pack_subarray, unpack_subarray};

/* ---- Irregular blocks of doubles ---- */

/* From 1 to `most`, in a sequence that is the same in every run. */
static int draw(uint64_t *state, int most)
{
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    return 1 + (int)(*state >> 33) % most;
}

static struct layout draw_blocks(size_t bytes, int longest)
{
    enum { WIDEST_GAP = 4 };
    const int elements = blocks_in(bytes, sizeof(double));
    struct layout list = {.instances = 1,
                          .size = elements * sizeof(double),
                          .firsts = allocate(elements, sizeof(int)),
                          .lengths = allocate(elements, sizeof(int))};
    uint64_t state = 0;
    int end = 0;
    for (int left = elements; left > 0; list.count++) {
        const int length = at_most(draw(&state, longest), left);
        list.firsts[list.count] = end + draw(&state, WIDEST_GAP);
        list.lengths[list.count] = length;
        end = list.firsts[list.count] + length;
        left -= length;
    }
    list.span = end * sizeof(double);
    return list;
}

static struct layout make_index_list(const struct calls *mpi, size_t bytes)
{
    struct layout list = draw_blocks(bytes, 1);
    mpi->Type_create_indexed_block(list.count, 1, list.firsts, MPI_DOUBLE, &list.type);
    return list;
}

static void pack_index_list(void *to, const void *from, const struct layout *list)
{
    const int count = list->count, *indices = list->firsts;
    for (int i = 0; i < count; i++)
        ((double *)to)[i] = ((const double *)from)[indices[i]];
}

static void unpack_index_list(void *to, const void *from, const struct layout *list)
{
    const int count = list->count, *indices = list->firsts;
    for (int i = 0; i < count; i++)
        ((double *)to)[indices[i]] = ((const double *)from)[i];
}

const struct layout_kind index_list = {make_index_list, pack_index_list, unpack_index_list};

static struct layout make_indexed(const struct calls *mpi, size_t bytes)
{
    struct layout list = draw_blocks(bytes, 4);
    mpi->Type_indexed(list.count, list.lengths, list.firsts, MPI_DOUBLE, &list.type);
    return list;
}

static void pack_indexed(void *to, const void *from, const struct layout *list)
{
    const int count = list->count, *firsts = list->firsts, *lengths = list->lengths;
    const double *array = from;
    double *packed = to;
    for (int i = 0; i < count; i++)
        for (int j = 0; j < lengths[i]; j++)
            *packed++ = array[firsts[i] + j];
}

static void unpack_indexed(void *to, const void *from, const struct layout *list)
{
    const int count = list->count, *firsts = list->firsts, *lengths = list->lengths;
    const double *packed = from;
    double *array = to;
    for (int i = 0; i < count; i++)
        for (int j = 0; j < lengths[i]; j++)
            array[firsts[i] + j] = *packed++;
}

const struct layout_kind indexed = {make_indexed, pack_indexed, unpack_indexed};

/* ---- Arrays of structs, of which some fields travel ---- */

struct fields {
    int count, lengths[3];
    MPI_Aint offsets[3];
    MPI_Datatype types[3];
    size_t size, extent;
};

static struct layout make_structs(const struct calls *mpi, size_t bytes,
                                  const struct fields *fields)
{
    const int count = blocks_in(bytes, fields->size);
    struct layout array = {.instances = count,
                           .size = count * fields->size,
                           .span = count * fields->extent,
                           .count = count};
    MPI_Datatype unpadded;
    mpi->Type_create_struct(fields->count, fields->lengths, fields->offsets, fields->types,
                            &unpadded);
    mpi->Type_create_resized(unpadded, 0, (MPI_Aint)fields->extent, &array.type);
    mpi->Type_free(&unpadded);
    return array;
}

struct particle {
    struct three_doubles position;
    double charge;
    int id;
};

struct __attribute__((packed)) packed_particle {
    struct three_doubles position;
    int id;
};

static struct layout make_particles(const struct calls *mpi, size_t bytes)
{
    const struct fields fields = {
        2,
        {3, 1},
        {offsetof(struct particle, position), offsetof(struct particle, id)},
        {MPI_DOUBLE, MPI_INT},
        sizeof(struct packed_particle),
        sizeof(struct particle)};
    return make_structs(mpi, bytes, &fields);
}

static void pack_particles(void *to, const void *from, const struct layout *array)
{
    const struct particle *particles = from;
    struct packed_particle *packed = to;
    for (int i = 0, count = array->count; i < count; i++) {
        packed[i].position = particles[i].position;
        packed[i].id = particles[i].id;
    }
}

static void unpack_particles(void *to, const void *from, const struct layout *array)
{
    const struct packed_particle *packed = from;
    struct particle *particles = to;
    for (int i = 0, count = array->count; i < count; i++) {
        particles[i].position = packed[i].position;
        particles[i].id = packed[i].id;
    }
}

const struct layout_kind struct_2 = {make_particles, pack_particles, unpack_particles};

struct zone {
    double density, pressure;
    float level, error;
    int owner, id;
};

struct packed_zone {
    double density;
    float level;
    int id;
};

static struct layout make_zones(const struct calls *mpi, size_t bytes)
{
    const struct fields fields = {
        3,
        {1, 1, 1},
        {offsetof(struct zone, density), offsetof(struct zone, level), offsetof(struct zone, id)},
        {MPI_DOUBLE, MPI_FLOAT, MPI_INT},
        sizeof(struct packed_zone),
        sizeof(struct zone)};
    return make_structs(mpi, bytes, &fields);
}

static void pack_zones(void *to, const void *from, const struct layout *array)
{
    const struct zone *zones = from;
    struct packed_zone *packed = to;
    for (int i = 0, count = array->count; i < count; i++)
        packed[i] = (struct packed_zone){zones[i].density, zones[i].level, zones[i].id};
}

static void unpack_zones(void *to, const void *from, const struct layout *array)
{
    const struct packed_zone *packed = from;
    struct zone *zones = to;
    for (int i = 0, count = array->count; i < count; i++) {
        zones[i].density = packed[i].density;
        zones[i].level = packed[i].level;
        zones[i].id = packed[i].id;
    }
}

const struct layout_kind struct_3 = {make_zones, pack_zones, unpack_zones};
