package proxy

import (
	"errors"
	"io"
	"net/http"
	"os"
	"time"

	"github.com/dustin/go-humanize"

	"toolgate/internal/refusal"
)

const (
	// firstBuffer is the most memory that a request gets for a body it has only announced.
	firstBuffer = 4 << 10
	// largeBody is the size above which a body is not begun until there is room for all of it.
	largeBody = 256 << 10
	// lingerForBody is how long the body of a request that there is no room for may go on arriving.
	lingerForBody = 100 * time.Millisecond
)

// readBody reads the whole body, within the limits on its size, on its time,
// and on its caller's share of memory.
func (x *exchange) readBody() ([]byte, error) {
	r, limits := x.r, x.config.Limits
	if r.ContentLength == 0 {
		return nil, nil
	}
	limit := int64(limits.Body)
	tooLarge := func() error {
		return refusal.New(refusal.BodyTooLarge, "The body is larger than the gateway's limit of %s.", humanize.IBytes(uint64(limit)))
	}
	// One byte more than is expected leaves room to see the end, or the excess.
	want := limit + 1
	if r.ContentLength > limit {
		return nil, tooLarge()
	} else if r.ContentLength > 0 {
		want = r.ContentLength + 1
	}
	// Over HTTP/2, a body that is left unread would hold up all others on its connection.
	if r.ContentLength > largeBody && r.ProtoMajor == 1 {
		arrived, err := x.in.Lease.AwaitRoomToRead(r.Context(), want)
		if err != nil {
			return nil, err
		}
		defer arrived()
	}
	var body []byte
	for {
		if len(body) == cap(body) {
			size := min(want, max(firstBuffer, 4*int64(cap(body))))
			if err := x.in.Lease.Take(size - int64(cap(body))); err != nil {
				return nil, err
			}
			if len(body) > largeBody {
				// Bodies that arrive side by side would otherwise all be copied at the same moment.
				x.in.Lease.PaceReading(len(body))
			}
			body = append(make([]byte, 0, size), body...)
		}
		n, err := r.Body.Read(body[len(body):min(cap(body), len(body)+largeBody)])
		if body = body[:len(body)+n]; len(body) > largeBody {
			x.in.Lease.PaceReading(n)
		}
		switch {
		case int64(len(body)) > limit:
			return nil, tooLarge()
		case err == io.EOF:
			_ = x.control.SetReadDeadline(time.Time{}) // a hold may outlast it
			x.bodyRead = true
			return body, nil
		case errors.Is(err, os.ErrDeadlineExceeded):
			return nil, refusal.New(refusal.InvalidRequest, "The body took longer than the gateway's limit of %s to arrive.", limits.BodyTimeout)
		case err != nil:
			return nil, refusal.New(refusal.InvalidRequest, "The body broke off before its end.")
		}
	}
}

// pacedBody gives the agent a limited time to take each part of an answer, but
// the upstream any time to produce the next.
type pacedBody struct {
	io.ReadCloser
	control *http.ResponseController
	timeout time.Duration
}

func (b pacedBody) Read(p []byte) (int, error) {
	_ = b.control.SetWriteDeadline(time.Time{})
	n, err := b.ReadCloser.Read(p)
	_ = b.control.SetWriteDeadline(time.Now().Add(b.timeout))
	return n, err
}
