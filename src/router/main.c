#include "stator/router/router.h"

int main(int argc, char **argv)
{
    return daemon_main(&router_daemon, argc, argv);
}
