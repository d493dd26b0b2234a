package share

import (
	"cmp"
	"context"
	"io"
	"net/http"
	"time"
)

const (
	// freeAnswer is how much of an answer is part of what any request costs.
	freeAnswer = 16 << 10
	// answerCopies is how many times its size an answer takes by when it is parsed and stored.
	answerCopies = 3
)

type meterKey struct{}

type meterSettings struct {
	lease    *Lease
	deadline time.Time
}

// Metering returns a context under which Meter counts answers against the lease, which may be nil.
// Deadline is that of a write, and zero for a read. A write's answer must not be lost for
// want of memory, so it waits for at most half of the time that is left, and is then read anyway.
func (l *Lease) Metering(ctx context.Context, deadline time.Time) context.Context {
	if l == nil {
		return ctx
	}
	return context.WithValue(ctx, meterKey{}, meterSettings{l, deadline})
}

// Meter is for an upstream's answer of which up to most bytes will be kept in memory. It
// makes reading the body wait for room, and meanwhile that stays in the network's buffers.
func Meter(ctx context.Context, response *http.Response, most int64) {
	settings, metered := ctx.Value(meterKey{}).(meterSettings)
	if length := response.ContentLength; metered && (length < 0 || length > freeAnswer) {
		response.Body = &meter{ReadCloser: response.Body, meterSettings: settings, ctx: ctx, length: length, most: most, covered: freeAnswer}
	}
}

type meter struct {
	io.ReadCloser
	meterSettings
	ctx context.Context
	// covered is how far reading may go on what has been counted.
	length, most, read, covered int64
}

func (m *meter) Read(p []byte) (int, error) {
	if end := min(m.most, cmp.Or(max(m.length, 0), m.most)); m.read >= m.covered && m.covered < end {
		// Where the length is known, all is taken at once: parts of many answers are no use.
		next := min(max(m.length, 4*m.covered), end)
		if err := m.cover(answerCopies * (next - m.covered)); err != nil {
			return 0, err
		}
		m.covered = next
	}
	n, err := m.ReadCloser.Read(p)
	m.read += int64(n)
	return n, err
}

func (m *meter) cover(size int64) error {
	l, readAnyway := m.lease, time.Now().Add(time.Until(m.deadline)/2)
	isWrite := !m.deadline.IsZero()
	if l.await(m.ctx, func() bool { return l.tryAdd(size) }, func(time.Time) bool { return isWrite && time.Now().After(readAnyway) }) {
		return nil
	}
	if !isWrite {
		return m.ctx.Err()
	}
	l.Count(size)
	return nil
}

// TakeToLoad counts a stored answer of this size that is about to be loaded for the
// request of a Metering context. The error is a refusal.
func TakeToLoad(ctx context.Context, size int64) error {
	if settings, metered := ctx.Value(meterKey{}).(meterSettings); metered && size > freeAnswer {
		return settings.lease.Take(answerCopies * size)
	}
	return nil
}
