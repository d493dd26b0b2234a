package mask

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"toolgate/internal/request"
	"toolgate/internal/share"
)

// This file masks an HTTP answer: whole where it can, and otherwise as it arrives.

// smallAnswer is the size up to which an answer of known length is searched for secrets before any of it leaves.
const smallAnswer = 1 << 20

var (
	jsonLines = regexp.MustCompile(`^[^;]*(ndjson|jsonl|json-?lines|stream\+json)`)
	wideText  = regexp.MustCompile(`charset\s*=\s*"?(utf-?(16|32)|ucs|unicode)`)
)

// startsWide reports whether a body starts with the byte order mark of UTF-16, in which no secret would be found.
func startsWide(body []byte) bool {
	return bytes.HasPrefix(body, []byte{0xFF, 0xFE}) || bytes.HasPrefix(body, []byte{0xFE, 0xFF})
}

// Answer returns a masked copy of a whole answer. The error says why it must be withheld.
func (m *Masker) Answer(a *request.Answer) (*request.Answer, error) {
	response, err := m.Response(context.Background(), &http.Response{
		StatusCode: a.Status, Header: a.Header, Trailer: a.Trailer, ContentLength: int64(len(a.Body)), Body: io.NopCloser(bytes.NewReader(a.Body)),
	})
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	body, err := readAtMost(response.Body, response.ContentLength, max(m.limit, 2*int64(len(a.Body)), response.ContentLength))
	if err != nil {
		return nil, err
	}
	return &request.Answer{Status: a.Status, Header: response.Header, Body: body, Trailer: response.Trailer, Partial: a.Partial}, nil
}

// Response is Answer for one whose body is still to be read. Closing the copy's body closes the
// original's, which after an error is left to the caller. Ctx is for share.Meter.
func (m *Masker) Response(ctx context.Context, original *http.Response) (*http.Response, error) {
	masked := &http.Response{StatusCode: original.StatusCode, Header: m.Header(original.Header), ContentLength: original.ContentLength}
	var body io.Reader = original.Body
	if m.ChangesBodies() {
		var err error
		if body, err = m.body(ctx, original, masked); err != nil {
			return nil, err
		}
	}
	masked.Body = &maskedBody{Reader: body, Closer: original.Body, atEnd: func() { masked.Trailer = m.Header(original.Trailer) }}
	return masked, nil
}

// body returns the masked body, and sets what describes it.
func (m *Masker) body(ctx context.Context, original, masked *http.Response) (io.Reader, error) {
	plain, err := decode(original) //nolint:bodyclose // it reads the original's body
	if err != nil {
		return nil, err
	}
	masked.ContentLength = -1
	media := strings.ToLower(original.Header.Get("Content-Type"))
	events := strings.HasPrefix(media, "text/event-stream")
	isStream := events || jsonLines.MatchString(media)
	if isStream {
		plain.ContentLength = -1 // it says nothing of the parts
	}
	if !m.HasFields() && (plain.ContentLength < 0 || plain.ContentLength > smallAnswer) {
		m.keepTag(original, masked)
		return m.withoutSecrets(plain.Body), nil
	}

	partEnded := share.MeterParts(ctx, plain, m.limit)
	switch {
	case events:
		return m.withoutSecrets(m.eventStream(plain.Body, partEnded)), nil
	case isStream:
		return m.withoutSecrets(m.valueStream(nil, bufio.NewReader(plain.Body), partEnded)), nil
	case original.ContentLength < 0:
		// It may be a stream of values under any label, so only the first is waited for.
		values := bufio.NewReader(plain.Body)
		first, err := m.firstValue(values)
		if err != nil {
			return nil, err
		}
		return m.withoutSecrets(m.valueStream(first, values, partEnded)), nil
	}
	whole, err := readAtMost(plain.Body, plain.ContentLength, m.limit)
	if err != nil {
		return nil, err
	}
	return m.wholeBody(whole, original, masked)
}

func (m *Masker) wholeBody(whole []byte, original, masked *http.Response) (_ io.Reader, err error) {
	if startsWide(whole) {
		return nil, errEncoding
	}
	body := whole
	if m.HasFields() {
		if body, err = m.Fields(body); err != nil {
			return nil, err
		}
	}
	if m.secrets != nil {
		scanned := bytes.NewBuffer(make([]byte, 0, len(body)))
		(&scanner{patterns: m.secrets.patterns()}).scan(scanned, body, true)
		body = scanned.Bytes()
	}
	// An answer with no body, as to a HEAD, describes one that has not been seen.
	seen := len(body) > 0
	if masked.ContentLength = int64(len(body)); seen {
		masked.Header.Set("Content-Length", strconv.Itoa(len(body)))
	}
	if bytes.Equal(body, whole) && (seen || !m.HasFields()) {
		m.keepTag(original, masked)
	}
	return bytes.NewReader(body), nil
}

// keepTag puts back the ETag, which clients need for conditional writes and for uploads in parts.
// A tag may be a digest, so this is not for an answer that may have a masked field, which can be guessed.
func (m *Masker) keepTag(original, masked *http.Response) {
	if tag := original.Header.Get("Etag"); tag != "" && !slices.Contains(m.headers, "Etag") {
		masked.Header.Set("Etag", m.Text(tag))
	}
}

// decode returns an answer's body and length without its coding.
func decode(r *http.Response) (*http.Response, error) {
	gzipped, readable := request.Gzipped(r.Header)
	unit := strings.ToLower(r.Header.Get("Content-Range")) // some APIs count their records in it
	switch {
	case r.ContentLength == 0, r.Body == http.NoBody:
		return &http.Response{Body: r.Body}, nil
	case !readable, wideText.MatchString(strings.ToLower(r.Header.Get("Content-Type"))):
		return nil, errEncoding
	case r.StatusCode == http.StatusPartialContent && (unit == "" || strings.HasPrefix(unit, "bytes")):
		return nil, errRange
	case gzipped:
		return &http.Response{ContentLength: -1, Body: io.NopCloser(&gunzipper{from: r.Body})}, nil
	}
	return &http.Response{ContentLength: r.ContentLength, Body: r.Body}, nil
}

// gunzipper begins only when it is read, since a stream's headers must not wait for its first event.
type gunzipper struct {
	from  io.Reader
	plain *gzip.Reader
}

func (g *gunzipper) Read(p []byte) (_ int, err error) {
	if g.plain == nil {
		if g.plain, err = gzip.NewReader(g.from); err != nil {
			return 0, err
		}
	}
	return g.plain.Read(p)
}

// readAtMost reads to the end. Length is -1 if it is not known.
func readAtMost(r io.Reader, length, limit int64) ([]byte, error) {
	if length > limit {
		return nil, errTooLarge
	}
	whole := bytes.NewBuffer(make([]byte, 0, max(length, 0)+bytes.MinRead))
	switch n, err := whole.ReadFrom(io.LimitReader(r, limit+1)); {
	case errors.Is(err, errEncoding):
		return nil, err
	case err != nil:
		return nil, ErrCutShort
	case n > limit:
		return nil, errTooLarge
	}
	return whole.Bytes(), nil
}

// maskedBody calls atEnd once the trailers have come.
type maskedBody struct {
	io.Reader
	io.Closer
	atEnd func()
}

func (b *maskedBody) Read(p []byte) (int, error) {
	n, err := b.Reader.Read(p)
	if err == io.EOF {
		b.atEnd()
	}
	return n, err
}
