#include "stator/autoadmin/autoadmin.h"

int main(int argc, char **argv)
{
    return daemon_main(&autoadmin_daemon, argc, argv);
}
