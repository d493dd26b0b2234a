package breaker

import (
	"slices"
	"time"

	"toolgate/config"
	"toolgate/internal/call"
)

const (
	// MaxSuspects and maxFailing bound a Record.
	MaxSuspects = 500
	maxFailing  = 200
	// staleAfter is how long an outage may be quiet, and still explain a new unknown call.
	staleAfter = 10 * time.Minute
	// keepEnded is how long an outage is remembered after its end.
	keepEnded = 24 * time.Hour
)

// Quiet is how long after an unknown outcome another would have followed, if its circuit
// were still failing and still in use: the longest wait with time to spare, and a send.
func Quiet(up *config.Upstream) time.Duration { return 2*maxWait + up.Timeout }

// Record is what the store has on one upstream.
type Record struct {
	// Suspects are the recent unknown calls that may yet prove to be the start of an outage.
	Suspects []Suspect `cbor:"1,keyasint,omitempty"`
	// Outage is the latest one, or nil.
	Outage *Outage `cbor:"2,keyasint,omitempty"`
}

// Failure is a circuit's unknown outcome.
type Failure struct {
	Circuit Circuit   `cbor:"1,keyasint"`
	At      time.Time `cbor:"2,keyasint"`
	// QuietAt is Quiet after the circuit's latest.
	QuietAt time.Time `cbor:"3,keyasint"`
}

// answered reports whether the circuit has had an answer to trust since.
func (f Failure) answered(news News) bool {
	at, found := news.Answered[f.Circuit]
	return found && !at.Before(f.At)
}

// Suspect is an unknown call that is in no outage so far.
type Suspect struct {
	Failure Failure    `cbor:"1,keyasint"`
	Call    call.ID    `cbor:"2,keyasint"`
	Cause   call.Cause `cbor:"3,keyasint,omitempty"`
	// Untold names the destinations that would rather hear of an outage, and so have not heard of it.
	Untold []string `cbor:"4,keyasint,omitempty"`
}

// Outage lasts from when a circuit of the upstream opens until none is failing.
type Outage struct {
	// Since is when the first of its calls left. With the upstream, it tells outages apart.
	Since time.Time `cbor:"1,keyasint"`
	// Failing has the latest failure of each circuit that has opened, on any replica, and has not recovered.
	Failing []Failure `cbor:"2,keyasint,omitempty"`
	// UnhealthyAt is when the health read began to fail; zero unless it is failing.
	UnhealthyAt time.Time `cbor:"3,keyasint,omitzero"`
	// AnsweredAt is when the upstream was seen to work, on any circuit. It is zero if an open one has failed since.
	AnsweredAt time.Time `cbor:"4,keyasint,omitzero"`
	Ended      bool      `cbor:"5,keyasint,omitempty"`
	// Tenants are those of its calls, and Told the destinations that have been told that it began.
	Tenants []string `cbor:"6,keyasint,omitempty"`
	Told    []string `cbor:"7,keyasint,omitempty"`
}

// IsUnhealthy reports whether some replica has found the health read failing. It accepts nil.
func (r *Record) IsUnhealthy() bool {
	return r != nil && r.Outage != nil && !r.Outage.UnhealthyAt.IsZero()
}

// OutageOf returns the outage to which a write belongs that has just ended unknown, or nil.
// One that was already on its way when the upstream recovered starts no second outage. It accepts nil.
func (r *Record) OutageOf(sentAt time.Time, f Failure) *Outage {
	if r == nil || r.Outage == nil {
		return nil
	}
	o := r.Outage
	if o.Ended && sentAt.Before(o.AnsweredAt) && f.At.Sub(o.AnsweredAt) < f.QuietAt.Sub(f.At) || o.StopsWrites(f.At.Add(-staleAfter)) {
		return o
	}
	return nil
}

// StopsWrites reports whether the outage is known to have been turning writes away at a time, or later.
func (o *Outage) StopsWrites(at time.Time) bool {
	return !o.UnhealthyAt.IsZero() || slices.ContainsFunc(o.Failing, func(f Failure) bool { return at.Before(f.QuietAt) })
}

// Begins reports whether a write that belongs to no outage begins one. A circuit that is still open
// from an earlier outage must fail as often again, or a slow agent's every write would begin another.
func (r *Record) Begins(circuit Circuit, streak *Streak, after int) bool {
	if streak == nil || !streak.Tripped {
		return false
	}
	failures := 1
	for _, s := range r.Suspects {
		if s.Failure.Circuit == circuit {
			failures++
		}
	}
	return streak.JustTripped || failures >= after
}

// LacksOutageFor reports whether a process has stopped all writes for a failing health read
// since the latest outage ended. No more calls can then become unknown to begin one. It accepts nil.
func (r *Record) LacksOutageFor(news News) bool {
	return !news.FailingSince.IsZero() && (r == nil || r.Outage == nil || r.Outage.Ended && news.FailingSince.After(r.Outage.AnsweredAt))
}

// AddSuspect also keeps the earlier suspects of its circuit waiting.
func (r *Record) AddSuspect(s Suspect) {
	for i := range r.Suspects {
		if earlier := &r.Suspects[i].Failure; earlier.Circuit == s.Failure.Circuit {
			earlier.QuietAt = s.Failure.QuietAt
		}
	}
	r.Suspects = append(r.Suspects, s)
}

// Fail notes an unknown outcome, and reports whether that has changed the outage. It counts
// only for a circuit that has tripped, or that had before a restart or on another replica.
func (o *Outage) Fail(f Failure, tripped bool) (changed bool) {
	switch i := slices.IndexFunc(o.Failing, func(known Failure) bool { return known.Circuit == f.Circuit }); {
	case o.Ended, i < 0 && !tripped:
		return false
	case i < 0:
		o.Failing = append(o.Failing[max(0, len(o.Failing)+1-maxFailing):], f)
	case f.At.Sub(o.Failing[i].At) < firstWait/2 && o.AnsweredAt.IsZero():
		return false // many writes that fail together need not each rewrite the record
	default:
		o.Failing[i] = f
	}
	o.AnsweredAt = time.Time{}
	return true
}

// Progress is what news and the passing of time have done to a record.
type Progress struct {
	Changed bool
	// Cleared are the suspects that have turned out to be no outage.
	Cleared []Suspect
	// Ended says that the outage has just ended, and Untried that some of what failed has only gone quiet.
	Ended, Untried bool
}

// Advance brings a record up to date.
func (r *Record) Advance(news News, now time.Time) (p Progress) {
	r.Suspects = slices.DeleteFunc(r.Suspects, func(s Suspect) bool {
		cleared := s.Failure.answered(news) || !now.Before(s.Failure.QuietAt)
		if cleared {
			p.Changed, p.Cleared = true, append(p.Cleared, s)
		}
		return cleared
	})
	switch o := r.Outage; {
	case o == nil:
	case !o.Ended:
		p.Changed = o.hear(news) || p.Changed
		if at := o.endsAt(); !at.IsZero() && !now.Before(at) {
			p.Changed, p.Ended, p.Untried = true, true, len(o.Failing) > 0
			o.Ended, o.Failing, o.AnsweredAt = true, nil, news.latest(o.AnsweredAt)
		}
	case !now.Before(o.AnsweredAt.Add(keepEnded)):
		r.Outage, p.Changed = nil, true
	}
	return p
}

// latest is when the upstream was last seen to work, if that is after a time, and otherwise that time.
func (news News) latest(at time.Time) time.Time {
	for _, answered := range news.Answered {
		at = later(at, answered)
	}
	if news.Healthy {
		at = later(at, news.CheckedAt)
	}
	return at
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

func (o *Outage) hear(news News) (changed bool) {
	failing, unhealthy := len(o.Failing), !o.UnhealthyAt.IsZero()
	switch {
	case news.NoHealthRead && unhealthy:
		o.UnhealthyAt, changed = time.Time{}, true
	case news.NoHealthRead, news.CheckedAt.IsZero():
	case !news.Healthy && !unhealthy:
		o.UnhealthyAt, o.AnsweredAt, changed = news.CheckedAt, time.Time{}, true
	case news.Healthy && unhealthy && news.CheckedAt.After(o.UnhealthyAt):
		o.UnhealthyAt, o.Failing, changed = time.Time{}, nil, true
	}
	o.Failing = slices.DeleteFunc(o.Failing, func(f Failure) bool { return f.answered(news) })
	changed = changed || len(o.Failing) < failing

	at := news.latest(time.Time{})
	if o.AnsweredAt.IsZero() && !at.IsZero() && !slices.ContainsFunc(o.Failing, func(f Failure) bool { return at.Before(f.At) }) {
		o.AnsweredAt, changed = at, true
	}
	return changed
}

// endsAt is when the outage ends if nothing more fails; zero until the upstream has been seen to
// work. A circuit that has gone quiet does not keep it going, since its agent may never be back.
func (o *Outage) endsAt() time.Time {
	if o.AnsweredAt.IsZero() || !o.UnhealthyAt.IsZero() {
		return time.Time{}
	}
	at := o.AnsweredAt
	for _, f := range o.Failing {
		at = later(at, f.QuietAt)
	}
	return at
}

// DueAt is when Advance next has something to do with no news; zero if never.
func (r *Record) DueAt() (at time.Time) {
	switch o := r.Outage; {
	case o == nil:
	case o.Ended:
		at = o.AnsweredAt.Add(keepEnded)
	default:
		at = o.endsAt()
	}
	for _, s := range r.Suspects {
		at = earlier(at, s.Failure.QuietAt)
	}
	return at
}
