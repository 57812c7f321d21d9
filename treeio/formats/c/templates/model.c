/* Written by treeio. C99, using only the standard library; link with -lm.
 *
 * To call it from another file, define ${PREFIX}_DECLARATIONS_ONLY there and include this one.
 * It allocates nothing and keeps no state, so any number of threads may call it. */
#ifndef ${PREFIX}_DECLARED
#define ${PREFIX}_DECLARED
#include <stddef.h>
#ifdef __cplusplus
extern "C" {
#endif

#define ${PREFIX}_FEATURES ${features}
#define ${PREFIX}_RESULTS ${results}

/* Reads ${PREFIX}_FEATURES values for each row, and writes ${PREFIX}_RESULTS.
 * NAN is a missing value, and a category is given by its code. */
void ${prefix}_predict(const double *rows, size_t n_rows, double *results);

/* The code of a category's UTF-8 label, or NAN if the model does not know it. */
double ${prefix}_code(size_t feature, const char *label);

extern const char *const ${prefix}_feature_names[${PREFIX}_FEATURES];

#ifdef __cplusplus
}
#endif
#endif

#ifndef ${PREFIX}_DECLARATIONS_ONLY
#include <math.h>
#include <stdint.h>
#include <string.h>

#if defined(__FINITE_MATH_ONLY__) && __FINITE_MATH_ONLY__
#error "Missing values are NaN: compile this file without -ffast-math and -ffinite-math-only."
#endif

${settings}

/* The precisions in which the model's own library compares and adds. */
typedef ${input} input_t;
typedef ${sum} sum_t;

enum { MISSING_LEFT = 1, ZERO_IS_MISSING = 2, CATEGORICAL = 4 };

const char *const ${prefix}_feature_names[${PREFIX}_FEATURES] = {
${names}
};
${tables}

/* Left out where the model's file does not say whose its labels are. Convert with --labels to have it. */
#if KNOWS_LABELS
static const char *const labels[] = {
${labels}
};
${label_start}

double ${prefix}_code(size_t feature, const char *label) {
    if (feature < ${PREFIX}_FEATURES && label)
        for (long i = label_start[feature]; i < label_start[feature + 1]; i++)
            if (strcmp(labels[i], label) == 0) return (double)(i - label_start[feature]);
    return NAN;
}
#endif

static input_t value_of(const double *row, long feature) {
    input_t x = (input_t)row[feature];
#ifdef MISSING
    if (x == (input_t)MISSING) return NAN;
#endif
    return x;
}

#if LINEAR_MODEL
static void add_margins(const double *row, sum_t *margins) {
    for (long k = 0; k < MARGINS; k++) margins[k] += coefficients[${PREFIX}_FEATURES * MARGINS + k];
    for (long feature = 0; feature < ${PREFIX}_FEATURES; feature++) {
        input_t x = value_of(row, feature);
        if (isnan(x)) continue;
        for (long k = 0; k < MARGINS; k++) margins[k] += (sum_t)x * coefficients[feature * MARGINS + k];
    }
}
#else
static int is_listed(long test, input_t x) {
    long low = category_start[test], end = category_start[test + 1], high = end, code;
    if (!(IS_CATEGORY(x) && x < 2147483648.0)) return 0;
    code = (long)x;
    while (low < high) {
        long middle = low + (high - low) / 2;
        if (categories[middle] < code) low = middle + 1;
        else high = middle;
    }
    return low < end && categories[low] == code;
}

static int goes_left(long test, const double *row) {
    input_t x = value_of(row, test_feature[test]);
    int flags = test_flags[test];
    if (isnan(x) || ((flags & ZERO_IS_MISSING) && fabs(x) <= ZERO_BAND)) return flags & MISSING_LEFT;
    if (flags & CATEGORICAL) return is_listed(test, x) == LISTED_GO_LEFT;
    return x <= test_cut[test];
}

/* A child counts from its tree's first split, or if negative, from its first leaf. */
static long find_leaf(long tree, const double *row) {
    long first = first_split[tree], at = first < first_split[tree + 1] ? 0 : -1;
    while (at >= 0) at = children[2 * (first + at) + !goes_left(split_test[first + at], row)];
    return first + tree - at - 1;
}

#if LINEAR_LEAVES
static sum_t linear_value(long tree, long leaf, const double *row) {
    double value = leaf_constant[leaf];
    for (long term = term_start[leaf]; term < term_start[leaf + 1]; term++) {
        input_t x = value_of(row, term_feature[term]);
        if (isnan(x)) return leaf_values[leaf];
        value += term_coefficient[term] * (fabs(x) <= ZERO_BAND ? 0 : x);
    }
    return (sum_t)(value * tree_weight[tree]);
}
#endif

static void add_margins(const double *row, sum_t *margins) {
    for (long tree = 0; tree < TREES; tree++) {
        long leaf = find_leaf(tree, row);
#if LINEAR_LEAVES
        margins[tree_output[tree]] += linear_value(tree, leaf, row);
#else
        for (long k = 0; k < LEAF_WIDTH; k++) margins[tree_output[tree] + k] += leaf_values[leaf * LEAF_WIDTH + k];
#endif
    }
}
#endif

static void apply_link(double *m) {
${link}
}

void ${prefix}_predict(const double *rows, size_t n_rows, double *results) {
    for (size_t i = 0; i < n_rows; i++) {
        sum_t margins[MARGINS];
        double linked[MARGINS];
        memcpy(margins, base_margins, sizeof margins);
        add_margins(rows + i * ${PREFIX}_FEATURES, margins);
        for (long k = 0; k < MARGINS; k++) linked[k] = margins[k] / (sum_t)DIVISOR;
        apply_link(linked);
        for (long k = 0; k < ${PREFIX}_RESULTS; k++) *results++ = (sum_t)linked[k];
    }
}
#endif
