#include <CLI/CLI.hpp>
#include <charconv>
#include <csignal>
#include <iostream>

#include "weir/cli/command.h"
#include "weir/cli/console.h"

namespace weir::cli {
namespace {

constexpr int failed = 1, bad_input = 2;

CLI::Option* bind(CLI::App& app, const Argument& argument, bool* flag) {
    return app.add_flag(argument.names, *flag, argument.help);
}

CLI::Option* bind(CLI::App& app, const Argument& argument, std::string* text) {
    return app.add_option(argument.names, *text, argument.help);
}

CLI::Option* bind(CLI::App& app, const Argument& argument, std::vector<std::string>* texts) {
    // A repeated option takes one value each time, or it would swallow the positional arguments.
    return app.add_option(argument.names, *texts, argument.help)
        ->allow_extra_args(!argument.names.starts_with('-'));
}

CLI::Option* bind(CLI::App& app, const Argument& argument, std::optional<std::uint64_t>* number) {
    const auto read = [number, name = argument.names](const std::string& text) {
        const char* end = text.data() + text.size();
        const auto [stop, error] = std::from_chars(text.data(), end, number->emplace());
        if (error != std::errc{} || stop != end) {
            throw CLI::ValidationError{name, "\"" + text + "\" is not a whole number of 0 or more"};
        }
    };
    return app.add_option_function<std::string>(argument.names, read, argument.help);
}

int parse_and_run(int argc, char** argv) {
    CLI::App app{"weir: a lossless software switch for RoCE, and a fabric simulator", "weir"};
    app.set_version_flag("--version", "weir " WEIR_VERSION);
    app.require_subcommand(0, 1);
    const std::vector<Command> commands = all_commands();
    for (const Command& command : commands) {
        CLI::App& parser = *app.add_subcommand(command.name, command.summary);
        for (const Argument& argument : command.arguments) {
            std::visit([&](auto* target) { return bind(parser, argument, target); },
                       argument.target)
                ->required(argument.required)
                ->type_name(argument.value_name);
        }
    }
    try {
        app.parse(argc, argv);
    } catch (const CLI::ParseError& error) {
        return app.exit(error) == 0 ? 0 : bad_input;
    }
    for (const Command& command : commands) {
        if (app.got_subcommand(command.name)) return command.run();
    }
    std::cerr << app.help();
    return bad_input;
}

}  // namespace

int run_command_line(int argc, char** argv) {
    // A closed pipe or a file size limit must surface as a write error, not end the process.
    std::signal(SIGPIPE, SIG_IGN);
    std::signal(SIGXFSZ, SIG_IGN);
    try {
        return parse_and_run(argc, argv);
    } catch (const InputError& error) {
        // Bare, so that editors can jump to FILE:LINE:COLUMN.
        std::cerr << error.what() << '\n';
        return bad_input;
    } catch (const std::exception& error) {
        log(Severity::error, error.what());
        return failed;
    }
}

}  // namespace weir::cli
