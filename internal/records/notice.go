package records

import (
	"context"
	"crypto/sha256"
	"fmt"
	"time"

	"toolgate/config"
	"toolgate/internal/call"
	"toolgate/internal/request"
	"toolgate/internal/store"
	"toolgate/internal/txn"
)

// Notice is what is said of a call, a saga, an agent, an outage or a failed reload, as it stood
// at the time of its event. It is both stored and, as a webhook's data, published. It has
// nothing from a request but the masked summary, the saga's id, and the claims below.
type Notice struct {
	Event config.Event `cbor:"1,keyasint" json:"-"`
	At    time.Time    `cbor:"2,keyasint" json:"-"`

	Summary     string `cbor:"3,keyasint" json:"summary"`
	Agent       string `cbor:"4,keyasint" json:"agent"`
	Tenant      string `cbor:"5,keyasint,omitempty" json:"tenant,omitempty"`
	Environment string `cbor:"6,keyasint,omitempty" json:"environment,omitempty"`

	Call      call.ID    `cbor:"7,keyasint,omitempty" json:"call,omitempty"`
	Saga      string     `cbor:"8,keyasint,omitempty" json:"saga,omitempty"`
	Upstream  string     `cbor:"9,keyasint,omitempty" json:"upstream,omitempty"`
	Tool      string     `cbor:"10,keyasint,omitempty" json:"tool,omitempty"`
	Risk      string     `cbor:"11,keyasint,omitempty" json:"risk,omitempty"`
	Reasons   []string   `cbor:"12,keyasint,omitempty" json:"reasons,omitempty"`
	Cause     call.Cause `cbor:"13,keyasint,omitempty" json:"cause,omitempty"`
	ExpiresAt time.Time  `cbor:"14,keyasint,omitzero" json:"expires_at,omitzero"`
	Budget    string     `cbor:"15,keyasint,omitempty" json:"budget,omitempty"`
	// Since is when an outage began.
	Since time.Time `cbor:"16,keyasint,omitzero" json:"since,omitzero"`

	// These are only in the events for an agent's host. Session and User are the agent's claims.
	State   call.State `cbor:"17,keyasint,omitempty" json:"state,omitempty"`
	Session string     `cbor:"18,keyasint,omitempty" json:"session,omitempty"`
	User    string     `cbor:"19,keyasint,omitempty" json:"user,omitempty"`
	// Amended is the counter-offer with which a call was rejected.
	Amended call.ID `cbor:"20,keyasint,omitempty" json:"amended,omitempty"`
}

// QueuedNotice is a notice on its way to one destination. It is stored in the
// commit that it tells of, and deleted once it is delivered or given up.
type QueuedNotice struct {
	ID string `cbor:"1,keyasint"`
	// To names the destination. Its address and secret stay in the config.
	To     string `cbor:"2,keyasint"`
	Notice Notice `cbor:"3,keyasint"`
	// Attempts counts those begun, and so tells their senders apart.
	Attempts int `cbor:"4,keyasint,omitempty"`
	// DueAt is the time of the next attempt. While one is under way it is that
	// attempt's deadline, so after a crash it simply comes due again.
	DueAt time.Time `cbor:"5,keyasint"`
}

// A value in NoticeQueues is a queue's name, a due time and a notice's ID. The
// first two have these widths.
const queueNameSize, queueTimeSize = 16, 13

// pastAllDigits sorts after every character of a queue's name, a time, and a notice's or a call's ID.
const pastAllDigits = "~"

// QueueOf names the queue of a destination's notices.
func QueueOf(destination string) string {
	return request.Digest(sha256.Sum256([]byte(destination))).String()[:queueNameSize]
}

func queueTime(at time.Time) string { return fmt.Sprintf("%0*d", queueTimeSize, at.UnixMilli()) }

func noticeIndexes(q *QueuedNotice) []store.Member {
	return []store.Member{{Index: NoticeQueues, Value: QueueOf(q.To) + queueTime(q.DueAt) + q.ID}}
}

// NextQueue returns the first queue with notices in it that sorts after the
// given one, or the very first after "". It returns "" if there is none.
func NextQueue(ctx context.Context, db *txn.DB, after string) (string, error) {
	if after != "" {
		after += pastAllDigits
	}
	found, err := db.Scan(ctx, store.Range{Index: NoticeQueues, From: after, Limit: 1})
	if len(found) == 0 {
		return "", err
	}
	return found[0][:queueNameSize], nil
}

// FirstNoticeDue returns the ID of a queue's most overdue notice, or "" if none is due by then.
func FirstNoticeDue(ctx context.Context, db *txn.DB, queue string, by time.Time) (string, error) {
	found, err := db.Scan(ctx, store.Range{Index: NoticeQueues, From: queue, To: queue + queueTime(by) + pastAllDigits, Limit: 1})
	if len(found) == 0 {
		return "", err
	}
	return found[0][queueNameSize+queueTimeSize:], nil
}
