/* Speed-ups as SVG: a panel of lines for each group of sized operations, and one of bars for the
 * operations without a size. Axes are logarithmic. Rows without a meaningful ratio are left out. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "results.h"

static const char *const colours[] = {"#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00",
                                      "#56b4e9", "#6f42c1", "#8c564b", "#333333", "#8a9a00"};

enum {
    COLUMNS = 2,
    PANEL_WIDTH = 500,
    PANEL_HEIGHT = 290,
    HEADING = 62,
    FOOTING = 26,
    TOP = 32, /* the edges of a panel's drawing area */
    BOTTOM = 255,
    LEFT = 56,
    RIGHT = 325,
    BARS_LEFT = 215,
    BARS_RIGHT = 440,
    LINE_HEIGHT = 14,
    MOST_BARS = (BOTTOM - TOP) / LINE_HEIGHT,
    MOST_SERIES = LENGTH(colours),
};

/* A run of the sorted rows. */
struct panel {
    const struct row *rows;
    size_t count;
};

struct axis {
    double least, most; /* values */
    double from, to;    /* pixels */
};

static double position(const struct axis *axis, double value)
{
    double part = log(value / axis->least) / log(axis->most / axis->least);
    return axis->from + part * (axis->to - axis->from);
}

static void write_escaped(FILE *out, const char *text)
{
    for (; *text; text++) {
        if (strchr("<>&", *text))
            fprintf(out, "&#%d;", *text);
        else
            fputc(*text, out);
    }
}

static void write_text(FILE *out, double x, double y, const char *anchor, const char *colour,
                       const char *text)
{
    fprintf(out, "<text x='%.1f' y='%.1f' text-anchor='%s' fill='%s'>%s</text>\n", x, y, anchor,
            colour, text);
}

static void write_line(FILE *out, double x1, double y1, double x2, double y2, const char *colour)
{
    fprintf(out, "<path d='M%.1f %.1fL%.1f %.1f' stroke='%s'/>\n", x1, y1, x2, y2, colour);
}

static size_t group_length(const struct row *row)
{
    return strcspn(row->operation, ".");
}

static const char *short_name(const struct row *row)
{
    const char *dot = strchr(row->operation, '.');
    return dot ? dot + 1 : row->operation;
}

static void write_title(FILE *out, const struct row *row)
{
    static const char *const titles[][2] = {{"rma.", "One-sided operations"},
                                            {"coll.", "Collectives"},
                                            {"type.", "Datatypes"},
                                            {"nbc.", "Nonblocking and persistent collectives"}};
    const char *title = row->bytes ? NULL : "Operations without a size";
    for (size_t i = 0; i < LENGTH(titles) && !title; i++)
        if (strncmp(row->operation, titles[i][0], strlen(titles[i][0])) == 0)
            title = titles[i][1];
    fprintf(out, "<text x='20' y='16' font-size='13' font-weight='bold'>%.*s</text>\n",
            (int)(title ? strlen(title) : group_length(row)), title ? title : row->operation);
}

/* Covers the panel's speed-ups and the line of no change. */
static struct axis speedup_axis(struct panel panel, double from, double to)
{
    struct axis axis = {1, 2, from, to};
    for (size_t i = 0; i < panel.count; i++) {
        axis.least = fmin(axis.least, row_speedup(&panel.rows[i]));
        axis.most = fmax(axis.most, row_speedup(&panel.rows[i]));
    }
    axis.least /= 1.15;
    axis.most *= 1.15;
    return axis;
}

static void draw_speedup_grid(FILE *out, const struct axis *axis, bool upright)
{
    static const double steps[] = {1, 2, 5};
    size_t used = axis->most / axis->least > (upright ? 2000 : 100) ? 1 : LENGTH(steps);
    for (int power = (int)floor(log10(axis->least)); pow(10, power) <= axis->most; power++) {
        for (size_t i = 0; i < used; i++) {
            double value = steps[i] * pow(10, power);
            if (value < axis->least || value > axis->most)
                continue;
            const char *colour = power == 0 && i == 0 ? "#555" : "#e4e4e4";
            double at = position(axis, value);
            struct label label;
            snprintf(label.text, sizeof label.text, "%g&#215;", value);
            if (upright) {
                write_line(out, LEFT, at, RIGHT, at, colour);
                write_text(out, LEFT - 6, at + 4, "end", "#555", label.text);
            } else {
                write_line(out, at, TOP, at, BOTTOM, colour);
                write_text(out, at, BOTTOM + 16, "middle", "#555", label.text);
            }
        }
    }
}

static struct axis draw_size_axis(FILE *out, struct panel panel)
{
    struct axis axis = {INFINITY, 0, LEFT, RIGHT};
    for (size_t i = 0; i < panel.count; i++) {
        axis.least = fmin(axis.least, (double)panel.rows[i].bytes / 1.5);
        axis.most = fmax(axis.most, (double)panel.rows[i].bytes * 1.5);
    }
    int first = (int)fmax(0, ceil(log2(axis.least)));
    int last = (int)floor(log2(axis.most));
    for (int power = last; power >= first; power -= (last - first) / 5 + 1) {
        double x = position(&axis, exp2(power));
        write_line(out, x, TOP, x, BOTTOM, "#e4e4e4");
        write_text(out, x, BOTTOM + 16, "middle", "#555", format_bytes((size_t)1 << power).text);
    }
    return axis;
}

struct legend {
    const char *name, *colour;
    double x, y; /* the line's end */
};

static int by_height(const void *one, const void *other)
{
    double difference = ((const struct legend *)one)->y - ((const struct legend *)other)->y;
    return (difference > 0) - (difference < 0);
}

/* Each name stands as near to its line's end as its neighbours allow. */
static void draw_legends(FILE *out, struct legend *legends, size_t count)
{
    qsort(legends, count, sizeof *legends, by_height);
    double y = TOP - LINE_HEIGHT;
    for (size_t i = 0; i < count; i++) {
        y = fmin(fmax(legends[i].y, y + LINE_HEIGHT),
                 BOTTOM - (double)(count - 1 - i) * LINE_HEIGHT);
        fprintf(out, "<path d='M%.1f %.1fL%d %.1f' stroke='%s' stroke-dasharray='1 2'/>\n",
                legends[i].x, legends[i].y, RIGHT + 10, y, legends[i].colour);
        write_text(out, RIGHT + 13, y + 4, "start", legends[i].colour, legends[i].name);
    }
}

static bool starts_series(const struct row *rows, size_t i)
{
    return i == 0 || strcmp(rows[i].operation, rows[i - 1].operation) != 0;
}

static void draw_lines(FILE *out, struct panel panel)
{
    struct axis sizes = draw_size_axis(out, panel);
    struct axis speedups = speedup_axis(panel, BOTTOM, TOP);
    draw_speedup_grid(out, &speedups, true);
    struct legend legends[MOST_SERIES];
    size_t series = 0;
    for (size_t i = 0; i < panel.count; i++) {
        const struct row *row = &panel.rows[i];
        double x = position(&sizes, (double)row->bytes);
        double y = position(&speedups, row_speedup(row));
        if (starts_series(panel.rows, i)) {
            legends[series] = (struct legend){short_name(row), colours[series], x, y};
            series++;
        }
        struct legend *end = &legends[series - 1];
        fprintf(out, "<path d='M%.1f %.1fL%.1f %.1f' stroke='%s' stroke-width='1.8'/>\n", end->x,
                end->y, x, y, end->colour);
        fprintf(out,
                "<circle cx='%.1f' cy='%.1f' r='3' stroke='%s' fill='%s'>"
                "<title>%s %s: %s</title></circle>\n",
                x, y, end->colour, row->path == PATH_SERVED ? end->colour : "white", row->operation,
                format_bytes(row->bytes).text, format_ratio(row_speedup(row)).text);
        end->x = x;
        end->y = y;
    }
    draw_legends(out, legends, series);
}

static void draw_bars(FILE *out, struct panel panel)
{
    struct axis axis = speedup_axis(panel, BARS_LEFT, BARS_RIGHT);
    draw_speedup_grid(out, &axis, false);
    double pitch = (double)(BOTTOM - TOP) / (double)panel.count;
    double height = fmin(0.7 * pitch, 18);
    for (size_t i = 0; i < panel.count; i++) {
        const struct row *row = &panel.rows[i];
        double y = TOP + ((double)i + 0.5) * pitch;
        double start = position(&axis, fmin(1, row_speedup(row)));
        double end = position(&axis, fmax(1, row_speedup(row)));
        fprintf(out, "<rect x='%.1f' y='%.1f' width='%.1f' height='%.1f' stroke='%s' fill='%s'/>\n",
                start, y - height / 2, end - start, height, colours[0],
                row->path == PATH_SERVED ? colours[0] : "white");
        write_text(out, BARS_LEFT - 6, y + 4, "end", "#222", row->operation);
        write_text(out, end + 5, y + 4, "start", "#222", format_ratio(row_speedup(row)).text);
    }
}

static int in_plot_order(const void *first, const void *second)
{
    const struct row *one = first;
    const struct row *other = second;
    if (!one->bytes != !other->bytes)
        return one->bytes ? -1 : 1;
    int order = strcmp(one->operation, other->operation);
    return order ? order : (one->bytes > other->bytes) - (one->bytes < other->bytes);
}

/* The longest run at the head of `rows` that fits one panel. */
static struct panel take_panel(const struct row *rows, size_t count)
{
    size_t series = 1;
    size_t taken = 1;
    for (; taken < count && !rows[taken].bytes == !rows->bytes; taken++) {
        series += starts_series(rows, taken);
        if (series > (rows->bytes ? MOST_SERIES : MOST_BARS))
            break;
        if (rows->bytes &&
            strncmp(rows[taken].operation, rows->operation, group_length(rows) + 1) != 0)
            break;
    }
    return (struct panel){rows, taken};
}

static void write_heading(FILE *out, const struct results *results, size_t width, size_t height)
{
    fprintf(out,
            "<svg xmlns='http://www.w3.org/2000/svg' width='%zu' height='%zu' viewBox='0 0 %zu %zu'"
            " font-family='Helvetica, Arial, sans-serif' font-size='11'>\n"
            "<rect width='100%%' height='100%%' fill='white'/>\n"
            "<text x='20' y='28' font-size='17' font-weight='bold'>Speed-up with shmlane</text>\n"
            "<text x='20' y='46' fill='#555'>",
            width, height, width, height);
    write_escaped(out, results->host);
    fprintf(out, "; %d rank%s; ", results->ranks, results->ranks == 1 ? "" : "s");
    write_escaped(out, results->processor);
    fprintf(out, ", %d CPUs</text>\n", results->cpus);
}

void write_plot(FILE *out, const struct results *results)
{
    struct row *rows = allocate(results->count, sizeof *rows);
    size_t count = 0;
    for (size_t i = 0; i < results->count; i++) {
        const struct row *row = &results->rows[i];
        if (row_speedup(row) > 0 && row->path != PATH_FORWARDED && !row->timings[BASELINE].stalled)
            rows[count++] = *row;
    }
    qsort(rows, count, sizeof *rows, in_plot_order);

    size_t panels = 0;
    for (size_t done = 0; done < count; panels++)
        done += take_panel(rows + done, count - done).count;
    size_t height = HEADING + (panels + COLUMNS - 1) / COLUMNS * PANEL_HEIGHT + FOOTING;
    write_heading(out, results, (size_t)PANEL_WIDTH * (panels > 1 ? COLUMNS : 1), height);
    for (size_t done = 0, i = 0; done < count; i++) {
        struct panel panel = take_panel(rows + done, count - done);
        fprintf(out, "<g transform='translate(%zu %zu)'>\n", i % COLUMNS * PANEL_WIDTH,
                HEADING + i / COLUMNS * PANEL_HEIGHT);
        write_title(out, panel.rows);
        (panel.rows->bytes ? draw_lines : draw_bars)(out, panel);
        fputs("</g>\n", out);
        done += panel.count;
    }
    write_text(out, 20, (double)height - 12, "start", "#555",
               count ? "Ratios of medians; higher is better. Hollow marks were left to the host."
                     : "No row has a speed-up to show.");
    fputs("</svg>\n", out);
    free(rows);
}
