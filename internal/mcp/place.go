package mcp

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"toolgate/internal/refusal"
)

// ErrBusy refuses a caller who may not have one more of a stdio server's processes, or whose turn at one has not come in time.
var ErrBusy = refusal.New(refusal.Overloaded,
	"Nothing was sent: this agent's share of the upstream's processes is busy with earlier requests. Send the same request again when some have ended.")

// idleLimit is how long a process with no request and no stream is kept.
const idleLimit = 15 * time.Minute

// place is a session's right to run one process. The pool's lock guards it.
type place struct {
	among   *places
	session *session
	// process is nil until one is started.
	process *process
	// users counts the uses under way, by caller. A place with none is idle.
	users  map[string]int
	used   time.Time
	expiry *time.Timer
	// line has those who want a turn in one of the gateway's own places. The first has it.
	line []*turn
	// A retired place takes no more calls. Its process is left to answer those that
	// were given up, whose ids are in abandoned, until lingerUntil.
	retired     bool
	abandoned   map[string]bool
	lingerUntil time.Time
}

// places shares out a fixed number of them. Only those in use count towards a
// caller's share, since an idle one is given up when another session needs it.
type places struct {
	size int
	// patience is how long a caller waits for its share to allow one more.
	patience time.Duration
	taken    []*place
	freed    broadcast
}

// use takes the place of the session that find returns, or a new one for it, until
// release is called. It calls find with the pool's lock held.
func (s *stdio) use(ctx context.Context, among *places, caller string, find func() *session) (_ *place, release func(), _ error) {
	ctx, cancel := context.WithTimeout(ctx, among.patience)
	defer cancel()
	s.mu.Lock()
	defer s.mu.Unlock()
	for {
		session := find()
		if s.closed || session.over {
			return nil, nil, errStopped
		}
		if among.allows(caller, session.place) {
			pl := among.placeFor(session)
			pl.users[caller]++
			return pl, sync.OnceFunc(func() { pl.leave(caller) }), nil
		}
		freed := among.freed.next()
		s.mu.Unlock()
		select {
		case <-freed:
			s.mu.Lock()
		case <-ctx.Done():
			s.mu.Lock()
			return nil, nil, ErrBusy
		}
	}
}

// allows reports whether a caller may use a place, or a new one if that is nil. It may
// while it then holds no more than remain free, and one that holds none may take the last.
func (ps *places) allows(caller string, wanted *place) bool {
	held, free := 0, ps.size
	for _, pl := range ps.taken {
		if pl.users[caller] > 0 {
			if pl == wanted {
				return true
			}
			held++
		}
		if len(pl.users) > 0 && pl != wanted {
			free--
		}
	}
	return free > 0 && (held == 0 || held+1 <= free-1)
}

func (ps *places) placeFor(s *session) *place {
	if s.place == nil {
		if len(ps.taken) == ps.size {
			ps.leastNeeded().vacate()
		}
		s.place = &place{among: ps, session: s, users: map[string]int{}, abandoned: map[string]bool{}}
		s.place.expiry = time.AfterFunc(idleLimit, s.place.expire)
		ps.taken = append(ps.taken, s.place)
	}
	return s.place
}

// leastNeeded returns the idle place to give up. It is one of the caller's who has
// most, so that one agent's many sessions cost no other agent its process, and if
// possible one whose process is not at work on a call that was given up.
func (ps *places) leastNeeded() *place {
	count := map[string]int{}
	var idle []*place
	for _, pl := range ps.taken {
		if count[pl.session.key.owner]++; len(pl.users) == 0 {
			if pl.process == nil || !pl.process.alive() {
				return pl
			}
			idle = append(idle, pl)
		}
	}
	return slices.MinFunc(idle, func(a, b *place) int {
		return cmp.Or(count[b.session.key.owner]-count[a.session.key.owner], len(a.abandoned)-len(b.abandoned), a.used.Compare(b.used))
	})
}

func (pl *place) leave(caller string) {
	pool := pl.session.pool
	pool.mu.Lock()
	defer pool.mu.Unlock()
	if pl.users[caller]--; pl.users[caller] == 0 {
		delete(pl.users, caller)
		pl.among.freed.send()
	}
	pl.used = time.Now()
	pl.session.used = pl.used
	pl.review()
}

func (pl *place) expire() {
	pl.session.pool.mu.Lock()
	defer pl.session.pool.mu.Unlock()
	pl.review()
}

// review vacates an idle place whose time is up, or else sets the timer for that.
func (pl *place) review() {
	var until time.Time
	switch s := pl.session; {
	case len(pl.users) > 0:
		return
	case s.pool.closed:
	case len(pl.abandoned) > 0:
		until = pl.lingerUntil
	case pl.retired || s.over:
	case s.listeners > 0:
		until = time.Now().Add(idleLimit)
	default:
		until = s.used.Add(idleLimit)
	}
	if left := time.Until(until); left > 0 {
		pl.expiry.Reset(left)
	} else {
		pl.vacate()
	}
}

// retire parts a place from its session, whose next request gets a new process.
func (pl *place) retire() {
	if pl.retired = true; pl.session.place == pl {
		pl.session.place = nil
		pl.session.pool.forgetOwn(pl.session)
	}
}

func (pl *place) vacate() {
	if !pl.retired {
		pl.session.unasked.drain() // or a thousand sessions with no process could each keep some
	}
	pl.retire()
	pl.expiry.Stop()
	pl.stopProcess()
	pl.among.taken = slices.DeleteFunc(pl.among.taken, func(other *place) bool { return other == pl })
}

func (pl *place) stopProcess() {
	p, pool := pl.process, pl.session.pool
	if p == nil {
		return
	}
	pl.process = nil
	p.watch.Stop()
	if pool.closed {
		go p.stop()
	} else {
		pool.stopping.Go(p.stop)
	}
}

// broadcast wakes all who wait for the next time that something happens. It needs a lock around it.
type broadcast struct{ c chan struct{} }

func (b *broadcast) next() <-chan struct{} {
	if b.c == nil {
		b.c = make(chan struct{})
	}
	return b.c
}

func (b *broadcast) send() {
	if b.c != nil {
		close(b.c)
		b.c = nil
	}
}
