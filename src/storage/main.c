#include "stator/storage/storage.h"

int main(int argc, char **argv)
{
    return daemon_main(&storage_daemon, argc, argv);
}
