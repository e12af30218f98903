#include "stator/metadata/metadata.h"

int main(int argc, char **argv)
{
    return daemon_main(&metadata_daemon, argc, argv);
}
