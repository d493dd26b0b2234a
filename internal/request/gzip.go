package request

import (
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"toolgate/internal/refusal"

	"github.com/dustin/go-humanize"
)

// coding is what a Content-Encoding header amounts to.
type coding uint8

const (
	plainCoding coding = iota
	gzipCoding
	otherCoding
)

func codingOf(h http.Header) coding {
	switch strings.ToLower(strings.TrimSpace(strings.Join(h["Content-Encoding"], ","))) {
	case "", "identity":
		return plainCoding
	case "gzip", "x-gzip":
		return gzipCoding
	}
	return otherCoding
}

var errTooLarge = errors.New("it is too large once decompressed")

// gunzip stops at the limit, however much more the data would give.
func gunzip(r *bytes.Reader, limit int64, multistream bool) ([]byte, error) {
	plain := bytes.NewBuffer(make([]byte, 0, min(statedSize(r), limit)+bytes.MinRead))
	z, err := gzip.NewReader(r)
	if err != nil {
		return nil, err
	}
	z.Multistream(multistream)
	if _, err := plain.ReadFrom(io.LimitReader(z, limit)); err != nil {
		return nil, err
	}
	switch _, err := io.ReadFull(z, make([]byte, 1)); {
	case err == nil:
		return nil, errTooLarge
	case !errors.Is(err, io.EOF):
		return nil, err
	}
	return plain.Bytes(), nil
}

// statedSize is what a gzip stream's last four bytes say that it holds, if it could hold that much.
func statedSize(r *bytes.Reader) int64 {
	const bestRatio = 1032
	var end [4]byte
	_, _ = r.ReadAt(end[:], r.Size()-4) // a shorter stream is refused anyway
	return min(int64(binary.LittleEndian.Uint32(end[:])), r.Size()*bestRatio)
}

func gunzipRequest(data []byte, limit int64) ([]byte, error) {
	r := bytes.NewReader(data)
	plain, err := gunzip(r, limit, false)
	switch {
	case errors.Is(err, errTooLarge):
		return nil, refuseSize(limit)
	case err != nil:
		return nil, refusal.New(refusal.InvalidRequest, "The body is labelled as gzip but cannot be decompressed (%v).", err)
	case r.Len() > 0:
		return nil, refusal.New(refusal.InvalidRequest,
			"The body goes on after its gzip stream ends, and only some servers read the rest. Compress it as one stream.")
	}
	return plain, nil
}

func refuseSize(limit int64) *refusal.Error {
	return refusal.New(refusal.BodyTooLarge, "The body is larger than the limit of %s, which applies after decompression too.",
		humanize.IBytes(uint64(limit)))
}

// describeBytes lists the headers that are true only of a body's bytes as they were sent.
var describeBytes = []string{"Content-Encoding", "Content-Length", "Content-Digest", "Content-Md5", "Repr-Digest", "Digest"}

// Decoded returns the answer without its Content-Encoding, or a itself if it
// has none. It fails for any encoding but gzip, and past limit decoded bytes.
func (a *Answer) Decoded(limit int64) (*Answer, error) {
	coding := codingOf(a.Header)
	if coding == plainCoding {
		return a, nil
	}
	plain := *a
	if len(a.Body) > 0 {
		if coding != gzipCoding {
			return nil, fmt.Errorf("decode answer: Content-Encoding %q is not supported", a.Header.Get("Content-Encoding"))
		}
		var err error
		if plain.Body, err = gunzip(bytes.NewReader(a.Body), limit, true); err != nil {
			return nil, fmt.Errorf("decode answer: %w", err)
		}
	}
	plain.Header = a.Header.Clone()
	for _, name := range describeBytes {
		delete(plain.Header, name)
	}
	return &plain, nil
}
