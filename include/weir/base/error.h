#pragma once

#include <functional>
#include <stdexcept>
#include <string_view>

namespace weir {

/// Bad arguments or input: exit status 2. The text names the place, the cause and the cure, and
/// may hold several lines.
class InputError : public std::runtime_error {
public:
    using runtime_error::runtime_error;
};

/// A failure while running: exit status 1.
class RunError : public std::runtime_error {
public:
    using runtime_error::runtime_error;
};

enum class Severity { info, warning, error };

/// How a driver tells the user something. Never called for each packet, nor from a worker.
using Log = std::function<void(Severity, std::string_view)>;

}  // namespace weir
