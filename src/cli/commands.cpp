#include "commands.h"

namespace weir::cli {

Argument json_flag(bool& json) {
    return {"--json", &json, "Write one JSON document to standard output"};
}

Argument set_option(std::vector<std::string>& overrides) {
    return {"--set", &overrides, "Override a YAML key; repeatable", "KEY=VALUE"};
}

std::vector<Command> all_commands() { return {}; }

}  // namespace weir::cli
