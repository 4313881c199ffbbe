#pragma once

#include <cstdint>

#include "weir/dataplane/settings.h"
#include "weir/wire/headers.h"

namespace weir {

/// A frame's priority. `has_ip` says that a valid IP header lies at `headers.l3`.
inline std::uint8_t priority_of(const Classifier& classifier, const std::uint8_t* frame,
                                const Headers& headers, bool has_ip) noexcept {
    if (headers.is_tagged() && (classifier.trust == Classifier::Trust::pcp || !has_ip)) {
        return classifier.pcp[headers.tag >> 13];
    }
    return has_ip ? classifier.dscp[dscp_of(frame + headers.l3)] : 0;
}

}  // namespace weir
