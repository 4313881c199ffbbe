#include "output_folder.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstdint>
#include <utility>

#include "weir/base/error.h"

namespace weir::replay {
namespace {

struct PcapFileHeader {
    std::uint32_t magic = 0xa1b23c4d;  ///< Nanosecond stamps.
    std::uint16_t major = 2, minor = 4;
    std::uint32_t unused[2] = {};
    std::uint32_t snap_length = 262'144;
    std::uint32_t link_type = 1;  ///< Ethernet.
};
struct PcapRecordHeader {
    std::uint32_t seconds, nanoseconds, captured, length;
};
static_assert(sizeof(PcapFileHeader) == 24 && sizeof(PcapRecordHeader) == 16);

/// Ports are often named like Ethernet1/1.
std::string capture_name(const std::string& port) {
    std::string name;
    for (const char letter : port) {
        name += letter == '/' ? "%2F" : letter == '%' ? "%25" : std::string{letter};
    }
    return name + ".pcap";
}

}  // namespace

OutputFolder::PartialFile::PartialFile(std::string path)
    : path_{std::move(path)},
      partial_{path_ + ".partial"},
      buffer_(1 << 16),
      file_{std::fopen(partial_.c_str(), "wbe")} {
    if (file_ == nullptr) {
        throw InputError{fmt::format("{}: cannot write it: {}", path_, system_reason())};
    }
    std::setvbuf(file_, buffer_.data(), _IOFBF, buffer_.size());
}

OutputFolder::PartialFile::~PartialFile() {
    if (file_ != nullptr) std::fclose(file_);
    std::remove(partial_.c_str());
}

void OutputFolder::PartialFile::fail() const {
    throw RunError{fmt::format("cannot write {}: {}", path_, system_reason())};
}

void OutputFolder::PartialFile::write(const void* data, std::size_t size) {
    if (fwrite_unlocked(data, 1, size, file_) != size) fail();
}

void OutputFolder::PartialFile::close() {
    if (std::fclose(std::exchange(file_, nullptr)) != 0) fail();
}

void OutputFolder::PartialFile::rename() {
    if (std::rename(partial_.c_str(), path_.c_str()) != 0) fail();
}

OutputFolder::OutputFolder(const std::filesystem::path& folder, const SwitchSettings& settings,
                           const std::vector<const File*>& inputs) {
    std::error_code error;
    std::filesystem::create_directories(folder, error);
    if (error) {
        throw InputError{
            fmt::format("{}: cannot make this folder: {}", folder.string(), error.message())};
    }
    const auto add = [&](const std::string& name) -> PartialFile& {
        const std::string path = folder / name;
        if (std::any_of(inputs.begin(), inputs.end(), [&](const File* input) {
                return input->is_same_as(path) || input->is_same_as(path + ".partial");
            })) {
            throw InputError{
                fmt::format("{}: the output would replace this input; choose another --out", path)};
        }
        return *files_.emplace_back(std::make_unique<PartialFile>(path));
    };
    const PcapFileHeader header;
    for (const PortSettings& port : settings.ports) {
        add(capture_name(port.name)).write(&header, sizeof header);
    }
    add("report.html");
}

void OutputFolder::write(PortId port, const Packet& packet, Nanos time) {
    const PcapRecordHeader header{static_cast<std::uint32_t>(time / 1s),
                                  static_cast<std::uint32_t>((time % 1s).count()), packet.captured,
                                  packet.length};
    files_[port]->write(&header, sizeof header);
    files_[port]->write(packet.data, packet.captured);
}

void OutputFolder::commit(std::string_view report_html) {
    files_.back()->write(report_html.data(), report_html.size());
    for (const auto& file : files_) file->close();
    for (const auto& file : files_) file->rename();
}

}  // namespace weir::replay
