/* Broken invariants stop the process, in release builds too. Bad input never comes here. */
#pragma once

__attribute__((noreturn)) void invariant_failed(const char *condition, const char *file, int line);

#define INVARIANT(condition)                      \
    (__builtin_expect(!!(condition), 1) ? (void)0 \
                                        : invariant_failed(#condition, __FILE__, __LINE__))
