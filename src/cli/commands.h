#pragma once

#include "weir/cli/command.h"

namespace weir::cli {

// Each is defined in its own NAME_command.cpp.

}  // namespace weir::cli
