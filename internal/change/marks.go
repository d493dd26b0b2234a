package change

import (
	"context"
	"slices"
	"strings"

	"toolgate/config"
	"toolgate/internal/active"
	"toolgate/internal/mark"
	"toolgate/internal/records"
	"toolgate/internal/request"
	"toolgate/internal/txn"
	"toolgate/ledger"
)

// sessionOverhead is about what a session with marks takes in the store.
const sessionOverhead = 1 << 10

// Session is whose marks a call sees and leaves.
type Session struct {
	caller request.Caller
	// name is empty for a call that names none.
	name string
}

// SessionOf returns the session of a call that claims this one, which may be "".
func SessionOf(setup *active.Setup, caller request.Caller, claimed string) Session {
	if setup.Config.Sessions.Per == config.PerAgent {
		claimed = ""
	}
	caller.Credentials = "" // one anonymous agent signs in to each upstream differently, so they all count as one
	return Session{caller, claimed}
}

// state gathers a session's records with a function for each table. One that is missing is nil.
func (s Session) state(digests *records.Digester, agent func(id string) *mark.Agent, session func(id string) *mark.Session) mark.State {
	state := mark.State{Named: s.name != ""}
	a := agent(digests.MarksID(s.caller))
	if a == nil { // it lasts as long as any of its sessions
		return state
	}
	if state.Agent = *a; state.Named {
		if own := session(digests.SessionKey(s.caller, s.name)); own != nil {
			state.Session = *own
		}
	}
	return state
}

// ReadMarks reads a session's marks outside a transaction. It sees all that were committed before it began, on any replica.
func (db *DB) ReadMarks(ctx context.Context, s Session) (state mark.State, err error) {
	state = s.state(db.Digests, func(id string) (a *mark.Agent) {
		a, err = records.AgentMarks.ReadOne(ctx, db.Records, id)
		return a
	}, func(id string) (own *mark.Session) {
		own, err = records.SessionMarks.ReadOne(ctx, db.Records, id)
		return own
	})
	return state, err
}

// LeaveMarks is Tx.LeaveMarks in a commit of its own. It spares that commit if known, an
// earlier reading of the session, shows that nothing would change: until a session ends, it only gains.
func (db *DB) LeaveMarks(ctx context.Context, s Session, known mark.State, left mark.Set) error {
	if _, change := known.After(left, txn.Now(), db.Config().Sessions.Idle, func() bool { return true }); change == (mark.Change{}) {
		return nil
	}
	return db.Update(ctx, func(tx *Tx) error {
		tx.UseReserve() // a full store takes no new session, and what is left is bounded
		tx.LeaveMarks(ctx, s, left)
		return nil
	})
}

func (tx *Tx) markState(s Session) mark.State {
	return s.state(tx.Digests,
		func(id string) *mark.Agent { return records.AgentMarks.Get(tx.Tx, id) },
		func(id string) *mark.Session { return records.SessionMarks.Get(tx.Tx, id) })
}

// Marks returns those that a call in the session sees now.
func (tx *Tx) Marks(s Session) mark.Set { return tx.markState(s).Seen(tx.Now) }

// LeaveMarks renews a session, and leaves the marks of one call on it, which may be none.
func (tx *Tx) LeaveMarks(ctx context.Context, s Session, left mark.Set) {
	was := tx.markState(s)
	now, change := was.After(left, tx.Now, tx.Setup.Config.Sessions.Idle, func() bool { return tx.TakeSpace(ctx, s.caller.Name(), sessionOverhead) })
	if change.Agent {
		records.AgentMarks.Put(tx.Tx, tx.Digests.MarksID(s.caller), &now.Agent)
	}
	if change.Session {
		records.SessionMarks.Put(tx.Tx, tx.Digests.SessionKey(s.caller, s.name), &now.Session)
	}

	had := was.Session.At(tx.Now).Marks.With(was.Agent.Shared.At(tx.Now).Marks).Names()
	var added []string
	for _, m := range left {
		if !slices.Contains(had, m.Name) {
			added = append(added, string(m.Name))
		}
	}
	if added != nil {
		source, event := left[0].Sources[0], ledger.AgentMarked
		if change.Session {
			event = ledger.SessionMarked
		}
		tx.Record(ledger.Entry{
			Event: event, Agent: s.caller.Name(), Tenant: s.caller.Tenant,
			Call: source.Call, Upstream: source.Upstream, Tool: source.Tool, Note: strings.Join(added, ", "),
		})
	}
}
