package request

import (
	"cmp"
	"net/url"
	"strings"

	"toolgate/internal/refusal"
)

// Limits bound the work that reading one request may take. A zero limit takes
// its default.
type Limits struct {
	// Body bounds the body's size, before and after decompression.
	Body int64
	// Nesting bounds the depth of a JSON body, a form or a query.
	Nesting int
}

const (
	defaultBodyLimit    = 10 << 20
	defaultNestingLimit = 100
)

// Input is a request that has been read. It never changes, so goroutines may
// share it.
type Input struct {
	Request *Request

	segments []string
	query    form
	// queryRoot is where the query's fields are looked up, as body.root is for the body's.
	queryRoot node
	body      document
	nesting   int

	// sent and texts are set for an input that Decoded has made of another: that other, and the fields that were decoded.
	sent  *Input
	texts []Field
	// decodedSize is kept by the input as it was sent, and is for all that were made of it.
	decodedSize int
}

func (l Limits) withDefaults() Limits {
	return Limits{Body: cmp.Or(l.Body, defaultBodyLimit), Nesting: cmp.Or(l.Nesting, defaultNestingLimit)}
}

// Read parses a request, and refuses it if upstreams would disagree on what it
// means whichever fields the rules read. Its errors are *refusal.Error.
func Read(req *Request, limits Limits) (*Input, error) {
	limits = limits.withDefaults()
	in := &Input{Request: req, nesting: limits.Nesting}
	var err error
	if in.segments, err = splitPath(req.Path); err != nil {
		return nil, err
	}
	if in.query, err = parseForm(req.Query, limits.Nesting); err != nil {
		return nil, err
	}
	in.queryRoot = in.query.node()
	if in.body, err = readBody(req, limits); err != nil {
		return nil, err
	}
	if where := in.methodOverride(); where != "" {
		return nil, refusal.New(refusal.InvalidRequest,
			"The request overrides its method with %s, which only some servers obey. Send the real method instead.", where)
	}
	return in, nil
}

// Size is about how much memory the input takes, besides its Request.
func (in *Input) Size() int64 {
	const perName, perSegment = 400, 16
	size := perName*(in.body.form.names+in.query.names) + perSegment*len(in.segments) + in.asSent().decodedSize
	// The text is the request's own bytes, unless it has been inflated. What is parsed from it
	// points into it, apart from strings with escapes, and those can be all of it.
	if codingOf(in.Request.Header) == gzipCoding {
		size += len(in.body.text)
	}
	if in.body.format != opaqueBody && (strings.Contains(in.body.text, `\`) || in.body.format != jsonBody) {
		size += len(in.body.text)
	}
	return int64(size)
}

// Segments returns the path's segments, percent-decoded, without empty ones.
// The caller must not change them.
func (in *Input) Segments() []string { return in.segments }

func splitPath(path string) ([]string, error) {
	segments := make([]string, 0, strings.Count(path, "/"))
	for escaped := range strings.SplitSeq(path, "/") {
		segment, err := url.PathUnescape(escaped)
		if err != nil {
			return nil, refusal.New(refusal.InvalidRequest, "The path has a %% that starts no escape. Write it as %%25.")
		}
		if hasDotSegment(segment) {
			return nil, refusal.New(refusal.InvalidRequest,
				`The path has a "." or ".." segment, which servers resolve in different ways. Send the path that you mean.`)
		}
		if segment != "" {
			segments = append(segments, segment)
		}
	}
	return segments, nil
}

// hasDotSegment looks at decoded text as the laxest servers do: they split it
// again at slashes and backslashes, and drop what follows a semicolon.
func hasDotSegment(decoded string) bool {
	if !strings.Contains(decoded, ".") {
		return false
	}
	for piece := range strings.FieldsFuncSeq(decoded, func(r rune) bool { return r == '/' || r == '\\' }) {
		if piece, _, _ = strings.Cut(piece, ";"); piece == "." || piece == ".." {
			return true
		}
	}
	return false
}
