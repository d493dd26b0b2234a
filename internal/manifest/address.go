package manifest

import "slices"

// SameAddress reports whether the manifest whose JSON this is has the same environment,
// and sends an upstream's requests to the same place.
func (m *Manifest) SameAddress(otherJSON []byte, name string) bool {
	var other policy
	if decode(otherJSON, &other) != nil {
		return false
	}
	a, configured := m.policy.Upstreams[name]
	b := other.Upstreams[name]
	return configured && m.policy.Environment == other.Environment && a.URL == b.URL && a.Protocol == b.Protocol && slices.Equal(a.Command, b.Command)
}
