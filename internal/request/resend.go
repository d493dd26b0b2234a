package request

import (
	"maps"
	"net/http"
	"strings"
)

// KeyHeader carries a request's idempotency key.
const KeyHeader = "Idempotency-Key"

// WithHeader returns a copy of header in which name has one value.
func WithHeader(header http.Header, name, value string) http.Header {
	out := make(http.Header, len(header)+1)
	maps.Copy(out, header)
	out[name] = []string{value}
	return out
}

// AcceptsGzip reports whether a request's sender can read a gzipped answer.
func AcceptsGzip(header http.Header) bool {
	for _, line := range header["Accept-Encoding"] {
		for coding := range strings.SplitSeq(strings.ToLower(strings.ReplaceAll(line, " ", "")), ",") {
			if name, weight, _ := strings.Cut(coding, ";q="); name == "gzip" {
				return weight == "" || strings.Trim(weight, "0.") != ""
			}
		}
	}
	return false
}

// DecodedIfPossible is Decoded, except that an answer which cannot be decoded
// is returned as it came.
func (a *Answer) DecodedIfPossible(limit int64) *Answer {
	if plain, err := a.Decoded(limit); err == nil {
		return plain
	}
	return a
}

// ForResending returns the headers with which to send a stored request when an
// identical one has just arrived. Those that count, and the key, stay as they
// were stored. Those that vary by attempt come from the live request.
func (f *HeaderFilter) ForResending(stored, live http.Header) http.Header {
	fixed := func(name string) bool { return f.Counts(name) || name == KeyHeader }
	out := make(http.Header, len(stored))
	for name, values := range stored {
		if fixed(name) {
			out[name] = values
		}
	}
	for name, values := range live {
		if !fixed(name) {
			out[name] = values
		}
	}
	return out
}
