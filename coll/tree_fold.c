#include "coll/tree_fold.h"

struct batch {
    int count;
    struct operand operands[IN_FLIGHT];
    const unsigned char *data[IN_FLIGHT];
};

/* Takes the fold's next operands, if it has any, and starts to fetch them. */
static bool take_batch(struct walk *walk, struct fold *fold, struct batch *batch)
{
    batch->count = fold_take(fold, batch->operands, IN_FLIGHT);
    if (!walk->locate(walk, batch->operands, batch->count, batch->data))
        return false;
    for (int i = 0; i < batch->count; i++) {
        const struct operand *operand = &batch->operands[i];
        batch->data[i] += operand->part.position - operand->slice.range.position;
        if (operand->slice.room > walk->pass.with_flag)
            fetch_ahead(batch->data[i], operand->part.bytes);
    }
    return true;
}

bool walk_fold(struct walk *walk, struct fold *fold, void *result)
{
    unsigned char *sum = result;
    const unsigned char *first = sum; /* a first value that is in one piece needs no copy */
    struct batch batch;
    while (!fold_has_ended(fold)) {
        if (!take_batch(walk, fold, &batch))
            return false;
        for (int i = 0; i < batch.count && fold->range.bytes > 0; i++) {
            const struct operand *operand = &batch.operands[i];
            const size_t at = operand->part.position - fold->range.position;
            if (operand->index > 0)
                combine(walk->pass.what->combiner, sum + at,
                        (operand->index == 1 ? first : sum) + at, batch.data[i],
                        operand->part.bytes);
            else if (operand->part.bytes == fold->range.bytes && fold->value_count > 1)
                first = batch.data[i];
            else
                copy_bytes(sum + at, batch.data[i], operand->part.bytes);
        }
    }
    return true;
}

static struct piece in_vector(const struct walk *walk, struct piece piece)
{
    return (struct piece){walk->position + piece.position, piece.bytes};
}

static void receive(struct walk *walk, int rank, struct piece range, void *scratch, size_t step)
{
    const struct reduction *what = walk->pass.what;
    struct fold fold;
    fold_for_result(&fold, &walk->pass, rank, range);
    if (fold.value_count == 1 || range.bytes == 0) {
        struct batch batch;
        while (!fold_has_ended(&fold) && take_batch(walk, &fold, &batch))
            for (int i = 0; i < batch.count; i++)
                deliver(what, in_vector(walk, batch.operands[i].part), batch.data[i]);
        return;
    }
    for (size_t done = 0; done < range.bytes; done += step) {
        fold.range = (struct piece){range.position + done, smaller(range.bytes - done, step)};
        fold.at = (struct fold_place){0};
        void *result = result_place(what, in_vector(walk, fold.range), scratch);
        if (!walk_fold(walk, &fold, result))
            return;
        deliver(what, in_vector(walk, fold.range), result);
    }
}

void walk_result(struct walk *walk, int rank, struct piece range, void *scratch, size_t step)
{
    const size_t later = pass_stagger(&walk->pass, rank, range.bytes);
    receive(walk, rank, (struct piece){range.position + later, range.bytes - later}, scratch, step);
    if (later > 0)
        receive(walk, rank, (struct piece){range.position, later}, scratch, step);
}
