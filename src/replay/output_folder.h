#pragma once

#include <deque>
#include <filesystem>
#include <optional>
#include <string_view>
#include <vector>

#include "file.h"
#include "weir/dataplane/settings.h"
#include "weir/report/output_file.h"

namespace weir::replay {

/// A capture for each port, and the report. None has its name until commit().
class OutputFolder {
public:
    /// Throws InputError if the folder cannot be used, or if a result would replace an input.
    OutputFolder(const std::filesystem::path& folder, const SwitchSettings& settings,
                 const std::vector<const File*>& inputs);

    // Both throw RunError.
    /// `time` is since 1970.
    void write(PortId port, const Packet& packet, Nanos time) { captures_[port].add(packet, time); }
    void commit(std::string_view report_html);

private:
    std::deque<report::PcapFile> captures_;  ///< By PortId.
    std::optional<report::OutputFile> report_;
};

}  // namespace weir::replay
