#include "stator/base/error.h"

#include <errno.h>

#include "stator/base/invariant.h"
#include "stator/base/macros.h"

const char *error_text(int code)
{
    static const char *const texts[] = {
        [0] = "no error",
        [-ERR_INVALID] = "invalid",
        [-ERR_NOT_FOUND] = "not found",
        [-ERR_EXISTS] = "already exists",
        [-ERR_DENIED] = "permission denied",
        [-ERR_IN_USE] = "already in use",
        [-ERR_IO] = "input/output error",
        [-ERR_NO_SPACE] = "no space left",
        [-ERR_CORRUPT] = "damaged data",
        [-ERR_VERSION] = "written in a newer format",
        [-ERR_UNREACHABLE] = "unreachable",
        [-ERR_CLOSED] = "connection closed",
        [-ERR_TIMEOUT] = "timed out",
        [-ERR_NOT_LEADER] = "not the leader",
        [-ERR_BUSY] = "busy",
        [-ERR_NO_FILES] = "too many open files",
    };
    INVARIANT(code <= 0 && -code < (int)COUNT_OF(texts));
    return texts[-code];
}

int error_from_errno(int number)
{
    switch (number) {
    case ENOENT:
        return ERR_NOT_FOUND;
    case EEXIST:
        return ERR_EXISTS;
    case EACCES:
    case EPERM:
    case EROFS:
        return ERR_DENIED;
    case EADDRINUSE:
    case EWOULDBLOCK:
        return ERR_IN_USE;
    case ENOSPC:
    case EDQUOT:
        return ERR_NO_SPACE;
    case EMFILE:
    case ENFILE:
        return ERR_NO_FILES;
    case EINVAL:
    case ENOTDIR:
    case ENAMETOOLONG:
    case EADDRNOTAVAIL:
        return ERR_INVALID;
    default:
        return ERR_IO;
    }
}
