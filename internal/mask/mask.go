// Package mask hides values in what an agent receives: the fields that a config names,
// and secrets. It never changes the original, which outcomes, undos and reviewers read.
package mask

import (
	"errors"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"toolgate/internal/request"
)

// Placeholder stands for a value that the agent may not see.
const Placeholder = "[masked]"

// Why an answer cannot be masked, in words for the agent. They quote nothing of it.
var (
	ErrNotJSON   = errors.New("it is not JSON")
	errDuplicate = errors.New("its JSON has a key twice")
	ErrCutShort  = errors.New("it broke off, or is damaged")
	errTooLarge  = errors.New("it is too large")
	errEncoding  = errors.New("it has an encoding that the gateway cannot read")
	errRange     = errors.New("it is only a range of bytes")
)

// leastLimit is the size up to which JSON is searched, however low limits.body is.
const leastLimit = 16 << 20

// Masker applies one mask. It is safe for concurrent use.
type Masker struct {
	root    request.Cursor
	headers []string
	// secrets is nil unless they are masked.
	secrets *Secrets
	// limit bounds what is in memory at once: a whole answer, or one event.
	limit int64
}

// New returns nil if there is nothing to mask. Secrets may be nil.
func New(fields []request.Field, secrets *Secrets, bodyLimit int64) *Masker {
	if len(fields) == 0 && secrets == nil {
		return nil
	}
	m := &Masker{root: request.NewCursor(fields), secrets: secrets, limit: max(bodyLimit, leastLimit)}
	for _, f := range fields {
		if f.Root() == request.RootResponseHeader {
			m.headers = append(m.headers, f.Name())
		}
	}
	return m
}

// HasFields reports whether the mask names a part of the body, which must then be JSON.
func (m *Masker) HasFields() bool { return m != nil && !m.root.Astray() }

// ChangesBodies reports whether the mask is about more than headers.
func (m *Masker) ChangesBodies() bool { return m.HasFields() || m != nil && m.secrets != nil }

// Request returns the header with which to ask for an answer that can be masked.
func (m *Masker) Request(method string, header http.Header) http.Header {
	if !m.ChangesBodies() {
		return header
	}
	if m.secrets != nil {
		m.secrets.patterns() // notes the credentials that are about to be sent, in case they rotate before the answer
	}
	header = maps.Clone(request.WithReadableCoding(header))
	delete(header, "Range")
	delete(header, "If-Range")
	if m.HasFields() && (method == http.MethodGet || method == http.MethodHead) {
		// A tag is often a digest of the answer, so these would confirm a guess at a masked value.
		delete(header, "If-None-Match")
		delete(header, "If-Match")
	}
	return header
}

// Header returns a masked copy of an answer's header or trailer, without what describes the original bytes.
func (m *Masker) Header(header http.Header) http.Header {
	masked, patterns := make(http.Header, len(header)), m.patterns()
	for name, values := range header {
		switch {
		case m.ChangesBodies() && describesBytes.MatchString(name):
		case slices.Contains(m.headers, name):
			masked[name] = []string{Placeholder}
		case name == "Mcp-Session-Id": // it may look like a token, and the client must send it back
			masked[name] = values
		default:
			for _, value := range values {
				masked[name] = append(masked[name], patterns.hideIn(value))
			}
		}
	}
	return masked
}

// describesBytes finds the headers that masking makes wrong, or against which a guess at a masked value could be tested.
var describesBytes = regexp.MustCompile(`(?i)^(content-(length|encoding)|accept-ranges)$|(^|-)(etag|digest|md5|sha-?\d+|crc32c?|hash|checksum|signature)($|-)`)

// Text masks the secrets in text. JSON stays JSON, as long as they are inside its strings.
func (m *Masker) Text(text string) string { return m.patterns().hideIn(text) }

// patterns is nil unless secrets are masked.
func (m *Masker) patterns() *patternSet {
	if m.secrets == nil {
		return nil
	}
	return m.secrets.patterns()
}

// hideIn masks what the patterns find in a whole text. A nil set finds nothing.
func (set *patternSet) hideIn(text string) string {
	if set == nil {
		return text
	}
	var masked strings.Builder
	s := scanner{patterns: set}
	s.scan(&masked, []byte(text), true)
	return masked.String()
}
