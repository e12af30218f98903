#include "commands.h"

int complain(int code, const char *format, ...)
{
    struct buffer text = {0};
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(&text, format, arguments);
    va_end(arguments);
    fprintf(stderr, "stator: %s\n", buffer_string(&text));
    buffer_free(&text);
    return code;
}

int usage(int option, const char *command, const char *help)
{
    if (option != 'h')
        return complain(EXIT_USAGE, "unexpected arguments; see `stator %s --help`", command);
    fputs(help, stdout);
    return EXIT_SUCCESS;
}
