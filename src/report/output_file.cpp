#include "weir/report/output_file.h"

#include <fmt/core.h>

#include <cerrno>
#include <utility>

#include "weir/base/error.h"

namespace weir::report {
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

std::string errno_text() { return std::generic_category().message(errno); }

}  // namespace

void make_folder(const std::filesystem::path& folder) {
    std::error_code error;
    std::filesystem::create_directories(folder, error);
    if (!error) return;
    throw InputError{
        fmt::format("{}: cannot make this folder: {}", folder.string(), error.message())};
}

OutputFile::OutputFile(std::string path)
    : path_{std::move(path)},
      partial_{path_ + ".partial"},
      file_{std::fopen(partial_.c_str(), "wbe")} {
    if (file_ == nullptr)
        throw InputError{fmt::format("{}: cannot write it: {}", path_, errno_text())};
    std::setvbuf(file_, buffer_.data(), _IOFBF, buffer_.size());
}

OutputFile::~OutputFile() {
    if (file_ != nullptr) std::fclose(file_);
    std::remove(partial_.c_str());
}

void OutputFile::fail() const {
    throw RunError{fmt::format("cannot write {}: {}", path_, errno_text())};
}

void OutputFile::write(const void* data, std::size_t size) {
    if (fwrite_unlocked(data, 1, size, file_) != size) fail();
}

void OutputFile::close() {
    if (file_ != nullptr && std::fclose(std::exchange(file_, nullptr)) != 0) fail();
}

void OutputFile::commit() {
    close();
    if (std::rename(partial_.c_str(), path_.c_str()) != 0) fail();
}

PcapFile::PcapFile(std::string path) : OutputFile{std::move(path)} {
    const PcapFileHeader header;
    write(&header, sizeof header);
}

void PcapFile::add(const Packet& packet, Nanos time) {
    const PcapRecordHeader header{static_cast<std::uint32_t>(time / 1s),
                                  static_cast<std::uint32_t>((time % 1s).count()), packet.captured,
                                  packet.length};
    write(&header, sizeof header);
    write(packet.data, packet.captured);
}

}  // namespace weir::report
