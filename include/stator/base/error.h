/* Functions return 0 or one of these codes. */
#pragma once

enum error {
    ERR_INVALID = -1,
    ERR_NOT_FOUND = -2,
    ERR_EXISTS = -3,
    ERR_DENIED = -4,
    ERR_IN_USE = -5,
    ERR_IO = -6,
    ERR_NO_SPACE = -7,
    ERR_CORRUPT = -8,
    ERR_VERSION = -9,
    ERR_UNREACHABLE = -10, /* Nothing was sent. */
    ERR_CLOSED = -11,
    ERR_TIMEOUT = -12,
    ERR_NOT_LEADER = -13,
    ERR_BUSY = -14,
    ERR_NO_FILES = -15,
};

const char *error_text(int code);
int error_from_errno(int number);
