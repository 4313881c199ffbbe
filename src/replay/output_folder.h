#pragma once

#include <cstdio>
#include <filesystem>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "file.h"
#include "weir/base/packet.h"
#include "weir/dataplane/settings.h"

namespace weir::replay {

/// A nanosecond pcap for each port, and the report. Each is written as NAME.partial, which
/// commit() renames and the destructor removes, so a failed run leaves nothing that looks whole.
class OutputFolder {
public:
    /// Throws InputError if the folder cannot be used, or if a result would replace an input.
    OutputFolder(const std::filesystem::path& folder, const SwitchSettings& settings,
                 const std::vector<const File*>& inputs);

    // Both throw RunError.
    /// `time` is since 1970.
    void write(PortId port, const Packet& packet, Nanos time);
    void commit(std::string_view report_html);

private:
    class PartialFile {
    public:
        explicit PartialFile(std::string path);
        PartialFile(const PartialFile&) = delete;
        PartialFile& operator=(const PartialFile&) = delete;
        ~PartialFile();
        void write(const void* data, std::size_t size);
        void close();
        void rename();

    private:
        [[noreturn]] void fail() const;
        std::string path_, partial_;
        std::vector<char> buffer_;
        std::FILE* file_;
    };

    std::vector<std::unique_ptr<PartialFile>> files_;  ///< By PortId, and then the report.
};

}  // namespace weir::replay
