// A library whose busy function is named by -DBUSY=name.
#include "spin.h"

#ifndef BUSY
#define BUSY busy
#endif

OWN_FRAME void BUSY(double seconds) {
    spin(seconds);
}
OWN_FRAME void plugin_work(double seconds) {
    BUSY(seconds);
}
