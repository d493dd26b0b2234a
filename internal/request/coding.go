package request

import "net/http"

// Gzipped reports whether a message's body is gzipped, and whether its coding is one that the gateway reads at all.
func Gzipped(header http.Header) (gzipped, readable bool) {
	coding := codingOf(header)
	return coding == gzipCoding, coding != otherCoding
}

// WithReadableCoding returns a request's header, asking only for a coding that the gateway can read.
func WithReadableCoding(header http.Header) http.Header {
	switch _, asked := header["Accept-Encoding"]; {
	case !asked:
		return header
	case AcceptsGzip(header):
		return WithHeader(header, "Accept-Encoding", "gzip")
	default:
		return WithHeader(header, "Accept-Encoding", "identity")
	}
}
