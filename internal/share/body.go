package share

import (
	"bytes"
	"context"
	"time"
)

// sharedBody is one copy of a body that several of a caller's requests have sent.
// It is counted once, for as long as any of them is open.
type sharedBody struct {
	name  string
	bytes []byte
	users int
}

// ShareBody returns body, or else the same bytes as another of the caller's requests
// has shared under that name, so that body can be dropped. Body must have been counted.
func (l *Lease) ShareBody(name string, body []byte) []byte {
	m, c, size := l.memory, l.caller, int64(cap(body))
	m.mu.Lock()
	defer m.mu.Unlock()
	shared := c.bodies[name]
	switch {
	case l.shared != nil:
		return body
	case shared == nil:
		if c.bodies == nil {
			c.bodies = map[string]*sharedBody{}
		}
		shared = &sharedBody{name: name, bytes: body}
		c.bodies[name] = shared
		l.addToCaller(size)
	case !bytes.Equal(shared.bytes, body):
		return body
	}
	shared.users++
	l.shared = shared
	l.add(-size)
	return shared.bytes
}

func (l *Lease) leaveBody() {
	if l.shared == nil {
		return
	}
	if l.shared.users--; l.shared.users == 0 {
		delete(l.caller.bodies, l.shared.name)
		l.addToCaller(-int64(cap(l.shared.bytes)))
	}
}

// AwaitRoomToRead waits until a large body of an announced size would fit into its caller's
// share, beside the others that are arriving. Meanwhile it stays in the network's buffers,
// which costs less than reading most of it and then refusing it. An announcement takes
// nothing from other callers. Unless there is an error, call arrived once reading has ended.
func (l *Lease) AwaitRoomToRead(ctx context.Context, size int64) (arrived func(), err error) {
	m, c := l.memory, l.caller
	err = l.awaitRoom(ctx, time.Now(), func() bool {
		// The part of those that has come is counted twice, which leaves room to parse them.
		fits := l.fitsShare(c.announced+size) || c.announced == 0 && l.mayGoBeyond()
		if fits {
			c.announced += size
		}
		return fits
	})
	return func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		c.announced -= size
	}, err
}
