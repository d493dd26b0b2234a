package request

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"hash"
	"slices"
	"sync"
)

// Digest is an HMAC-SHA-256.
type Digest [sha256.Size]byte

// String returns the digest in hex.
func (d Digest) String() string { return hex.EncodeToString(d[:]) }

// Identity says which calls a request is the same as.
type Identity struct {
	// Fingerprint is equal for identical requests, and for no others.
	Fingerprint Digest
	// EffectDigest is equal for requests that would do the same thing: it covers only
	// the agent (anonymous callers count as one), upstream, method, path, query,
	// body and MCP tool. A call of unknown outcome blocks every request
	// with the same EffectDigest.
	EffectDigest Digest
	Parts        Parts
	// WithoutRoots is what Fingerprint would be if an MCP client's roots did not count.
	WithoutRoots Digest
}

// The parts of a fingerprint. Stored calls depend on their order and encoding.
const (
	upstreamPart = iota
	methodPart
	pathPart
	toolPart
	queryPart
	bodyPart
	headersPart
	sagaPart
	callerPart
	environmentPart
	partCount

	// These two keep the whole digests apart from those of the parts.
	fingerprintTag = 0x80
	effectTag      = 0x81
)

var partNames = [partCount]string{"upstream", "method", "path", "tool", "query", "body", "headers", "saga", "caller", "environment"}

const partSize = 4

// Parts holds the start of each part's keyed digest: enough to say where two
// requests differ, though only fingerprints can say that they do not.
type Parts [partCount * partSize]byte

// Differs names the first part that differs: "upstream", "method", "path",
// "tool", "query", "body", "headers", "saga", "caller" or "environment". It
// returns "" if none does.
func (p Parts) Differs(q Parts) string {
	for i := range p {
		if p[i] != q[i] {
			return partNames[i/partSize]
		}
	}
	return ""
}

// SameEnvironment compares only that part, which includes an MCP client's roots.
func (p Parts) SameEnvironment(q Parts) bool {
	return bytes.Equal(p[environmentPart*partSize:][:partSize], q[environmentPart*partSize:][:partSize])
}

// Hasher makes identities under one key. It is safe for concurrent use.
type Hasher struct {
	framers sync.Pool
}

// NewHasher returns a Hasher that keeps its own copy of key.
func NewHasher(key []byte) *Hasher {
	key = bytes.Clone(key)
	h := &Hasher{}
	h.framers.New = func() any { return &framer{mac: hmac.New(sha256.New, key)} }
	return h
}

// Identify returns a request's identity.
func (h *Hasher) Identify(in *Input, caller Caller, environment, saga string, counted *HeaderFilter) Identity {
	f := h.framers.Get().(*framer)
	defer h.release(f)
	req := in.Request

	var parts [partCount]Digest
	parts[upstreamPart] = f.text(req.Upstream).sum(upstreamPart)
	parts[methodPart] = f.text(req.Method).sum(methodPart)
	parts[pathPart] = f.text(req.Path).sum(pathPart)
	parts[toolPart] = f.text(req.ToolName()).sum(toolPart)
	parts[queryPart] = f.form(&in.query, req.Query).sum(queryPart)
	parts[bodyPart] = f.body(&in.body).sum(bodyPart)
	parts[headersPart] = f.headers(in, counted).sum(headersPart)
	parts[sagaPart] = f.text(saga).sum(sagaPart)
	parts[callerPart] = f.text(caller.Agent).text(caller.Tenant).text(caller.Credentials).sum(callerPart)
	if f.text(environment); req.Hook != nil {
		f.text(req.Setting())
	}
	parts[environmentPart] = f.sum(environmentPart)

	var id Identity
	id.WithoutRoots = f.whole(&parts)
	id.Fingerprint = id.WithoutRoots
	if req.Roots != "" && req.Roots != RootsNotGiven {
		parts[environmentPart] = f.text(environment).text(req.Roots).sum(environmentPart)
		id.Fingerprint = f.whole(&parts)
	}
	for i := range parts {
		copy(id.Parts[i*partSize:], parts[i][:partSize])
	}

	f.text(caller.Agent).text(req.Upstream).text(req.Method).text(req.ToolName())
	if req.Hook != nil {
		f.text(req.Hook.Folder)
	}
	f.buf = append(append(f.buf, parts[queryPart][:]...), parts[bodyPart][:]...)
	// Another spelling of the path may well reach the same thing, so the decoded segments count.
	for _, segment := range in.segments {
		f.text(segment)
	}
	id.EffectDigest = f.sum(effectTag)
	return id
}

func (h *Hasher) release(f *framer) {
	const maxKept = 64 << 10
	if cap(f.buf) > maxKept {
		f.buf = nil
	}
	h.framers.Put(f)
}

// framer gathers the input of one digest. Every text in it has its length in
// front, or else comes last, so no two requests can give the same bytes.
type framer struct {
	mac hash.Hash
	buf []byte
}

// sum ends a digest, and makes the framer ready for the next.
func (f *framer) sum(tag byte) Digest {
	f.mac.Reset()
	f.buf = append(f.buf, tag)
	f.mac.Write(f.buf)
	digest := f.mac.Sum(f.buf[:0])
	f.buf = digest[:0]
	return Digest(digest)
}

func (f *framer) text(text string) *framer {
	f.buf = append(binary.AppendUvarint(f.buf, uint64(len(text))), text...)
	return f
}

// whole makes a fingerprint of its parts.
func (f *framer) whole(parts *[partCount]Digest) Digest {
	for i := range parts {
		f.buf = append(f.buf, parts[i][:]...)
	}
	return f.sum(fingerprintTag)
}

func (f *framer) flag(set bool) *framer {
	var b byte
	if set {
		b = 1
	}
	f.buf = append(f.buf, b)
	return f
}

func (f *framer) body(doc *document) *framer {
	f.buf = append(f.buf, byte(doc.format))
	switch doc.format {
	case jsonBody:
		f.buf = appendCanonical(f.buf, doc.json)
	case formBody, multipartBody:
		f.form(&doc.form, doc.text)
	default:
		f.flag(doc.compressed).text(doc.text)
	}
	return f
}

func (f *framer) form(parsed *form, raw string) *framer {
	if f.flag(parsed.malformed); parsed.malformed {
		return f.text(raw)
	}
	for _, p := range canonicalOrder(parsed.parts) {
		f.text(p.name).flag(p.bare).text(p.value).text(p.headers)
	}
	return f
}

func (f *framer) headers(in *Input, counted *HeaderFilter) *framer {
	header := in.Request.Header
	var room [32]string
	names := room[:0]
	for name, values := range header {
		if len(values) > 0 && counted.Counts(name) && (counted.read.has(name) || !in.absorbs(name)) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	for _, name := range names {
		for _, value := range header[name] {
			// Normalise the Content-Type, unless a rule reads it or the body is
			// concealed. How the upstream parses a concealed body may depend on any
			// detail of the header, such as a multipart boundary.
			if name == "Content-Type" && !counted.read.has(name) && !in.body.concealed {
				value = canonicalType(value)
			}
			f.text(name).text(value)
		}
	}
	return f
}

// absorbs reports whether a header can be left out of the fingerprint, because the
// digest of the parsed body already covers what it means.
func (in *Input) absorbs(header string) bool {
	switch header {
	case "Content-Length":
		return true
	case "Content-Encoding":
		return !in.body.compressed
	case "Content-Type":
		return in.Request.MCP != ""
	}
	return false
}
